// Turns a view into weights, from which the graph, the lanes and the tables are all drawn. Each step keeps its last
// results, so a click pays only for what it changed.
import { search } from "./names.js";
import { amount, growth, percent } from "./numbers.js";
import { endingWith, passingThrough, shapeOf, startingWith } from "./shape.js";

/** @import { Profile } from "./profile.js" */
/** @import { View } from "./view.js" */

/**
 * @typedef {object} Weights
 * @property {Float64Array} own Of the stacks that end at each node.
 * @property {Float64Array} total Of those that pass through it.
 */

export class Memory {
  /** @type {Map<string, {key: string, value: unknown}>} */
  #last = new Map();

  /**
   * @template T
   * @param {string} step
   * @param {unknown[]} inputs All that the result depends on.
   * @param {() => T} compute
   * @returns {T}
   */
  recall(step, inputs, compute) {
    const key = JSON.stringify(inputs);
    if (this.#last.get(step)?.key !== key) this.#last.set(step, { key, value: compute() });
    return /** @type {T} */ (this.#last.get(step)?.value);
  }
}

/**
 * @param {(Uint8Array | false | undefined)[]} masks
 * @returns {Uint8Array | undefined} 1 where all that there are have it.
 */
function intersection(masks) {
  const [first, ...others] = masks.filter((mask) => mask instanceof Uint8Array);
  const common = others.length ? first.slice() : first;
  for (const other of others) for (let i = 0; i < common.length; i++) common[i] &= other[i];
  return common;
}

export class Selection {
  /**
   * @param {Profile} profile
   * @param {View} view
   * @param {Memory} memory The profile's own.
   */
  constructor(profile, view, memory) {
    const { measures, time_step: step, relative } = profile.data;
    this.profile = profile;
    this.view = view;
    this.memory = memory;
    this.measureNumber = measures[view.measure - 1] ? view.measure : measures.findIndex((m) => !m.is_baseline) + 1;
    this.measure = measures[this.measureNumber - 1];
    this.isRelative = view.shares ? view.shares === "selection" : Boolean(relative);
    const isTimed = step && view.time.length === 2;
    /** The first slice, and one past the last. */
    this.slices = isTimed ? view.time.map((seconds) => Math.round((seconds * 1e9) / step)) : [0, profile.sliceCount];

    this.shapeKey = [view.hide, view.prune, view.collapse];
    this.shape = memory.recall("shape", this.shapeKey, () => shapeOf(profile, view));
    this.matches = memory.recall("matches", [view.search], () => this.findMatches());
    this.filterKey = [view.focus, view.ignore];
    this.filtered = memory.recall("filtered", this.filterKey, () => this.applyFilters());
    const isPointed = view.search || view.zoom.length || view.zoomUp.length;
    this.wantedKey = [this.filterKey, isPointed && [this.shapeKey, view.search, view.zoom, view.zoomUp]];
    /** 1 for each node whose samples are selected; nothing if all are. */
    this.wanted = memory.recall("wanted", this.wantedKey, () => this.applySearchAndZoom());

    this.weights = this.weigh("weights", this.measureNumber);
    /** In a diff, the other recording's. */
    this.others = this.measure.against ? this.weigh("others", this.measure.against) : undefined;
    /** What shares are of. As in `xperf report`, a time narrows it and nothing else does. */
    this.whole = this.isRelative ? this.weights.total[0] : this.weightOfAll();
  }

  // An exact name means that function, and the other names that hold it are only offered.
  findMatches() {
    const { search: query } = this.view;
    const found = query ? search(query, this.profile.names) : [];
    const exact = this.profile.byName.get(query);
    return { chosen: exact ?? found, found };
  }

  applyFilters() {
    const { focus, ignore } = this.view;
    return intersection([
      focus.length > 0 && passingThrough(this.profile, focus),
      ignore.length > 0 && passingThrough(this.profile, ignore).map((mark) => 1 - mark),
    ]);
  }

  /**
   * A zoom outlasts changes of shape, so it loses the frames that are no longer shown.
   * @param {boolean} upwards
   */
  zoomPath(upwards) {
    const { zoom, zoomUp, hide, prune, collapse } = this.view;
    const path = upwards ? zoomUp.toReversed() : zoom;
    const cut = path.findIndex((number) => prune.includes(number));
    const kept = path.slice(0, cut < 0 ? undefined : cut + 1)
      .filter((number) => number < this.profile.names.length && !hide.includes(number))
      .filter((number, index, all) => !collapse || number !== all[index - 1]);
    return upwards ? kept.reverse() : kept;
  }

  applySearchAndZoom() {
    const { profile, shape } = this;
    const down = this.zoomPath(false);
    const up = this.zoomPath(true);
    return intersection([
      this.filtered,
      this.view.search !== "" && passingThrough(profile, this.matches.chosen, shape),
      down.length > 0 && startingWith(profile, shape, down),
      up.length > 0 && endingWith(profile, shape, up),
    ]);
  }

  /** @param {TrackData} track */
  hasThread({ thread }) {
    return !this.view.threads.length || !thread || this.view.threads.includes(thread.id);
  }

  /** @param {TrackData} track */
  hasState({ state }) {
    return !this.view.states.length || !state || this.view.states.includes(state);
  }

  /**
   * Calls `take` with the cells of some tracks that lie in the selected time: the first, and one past the last.
   * @param {(track: TrackData) => boolean} isWanted
   * @param {(first: number, end: number) => void} take
   */
  eachRangeOfCells(isWanted, take) {
    const { firstCells, slices, data } = this.profile;
    data.tracks.forEach((track, index) => {
      if (!isWanted(track)) return;
      let first = firstCells[index];
      let end = firstCells[index + 1];
      while (first < end && slices[first] < this.slices[0]) first++;
      while (first < end && slices[end - 1] >= this.slices[1]) end--;
      take(first, end);
    });
  }

  weightOfAll() {
    let weight = 0;
    this.eachRangeOfCells((track) => track.measure === this.measureNumber, (first, end) => {
      for (let cell = first; cell < end; cell++) weight += this.profile.cellWeights[cell];
    });
    return weight;
  }

  /**
   * What ends at each node in the selected threads, states and time.
   * @param {string} step
   * @param {number} measure
   * @param {{state?: string, samples?: boolean}} options Only one state; counts of samples instead of weights.
   */
  sumRows(step, measure, { state, samples } = {}) {
    const { firstRows, rowNodes, rowWeights, rowSamples, nodeCount } = this.profile;
    return this.memory.recall(`${step} by node`, [measure, this.view.threads, this.view.states, this.slices], () => {
      const own = new Float64Array(nodeCount);
      /** @param {TrackData} track */
      const isWanted = (track) => track.measure === measure && !track.is_rest && this.hasThread(track)
        && this.hasState(track) && (!state || track.state === state);
      this.eachRangeOfCells(isWanted, (first, end) => {
        const endRow = firstRows[end];
        if (samples) for (let row = firstRows[first]; row < endRow; row++) own[rowNodes[row]] += rowSamples[row];
        else for (let row = firstRows[first]; row < endRow; row++) own[rowNodes[row]] += rowWeights[row];
      });
      return own;
    });
  }

  /**
   * @param {string} step
   * @param {number} measure
   * @param {{state?: string, samples?: boolean, everywhere?: boolean}} options The last leaves out search and zoom.
   * @returns {Weights}
   */
  weigh(step, measure, options = {}) {
    const { everywhere } = options;
    if (everywhere && this.wanted === this.filtered) return this.weigh(step, measure);
    const wanted = everywhere ? this.filtered : this.wanted;
    const inputs = [measure, this.view.threads, this.view.states, this.slices];
    const name = everywhere ? `${step} everywhere` : step;
    return this.memory.recall(name, [inputs, everywhere ? this.filterKey : this.wantedKey], () => {
      let own = this.sumRows(step, measure, options);
      if (wanted) {
        own = own.slice();
        for (let node = 0; node < own.length; node++) own[node] *= wanted[node];
      }
      return { own, total: this.profile.sumUp(own.slice()) };
    });
  }

  /**
   * @param {number} weight
   * @param {number} other
   * @returns {[number, number]}
   */
  beforeAndAfter(weight, other) {
    return this.measure.is_baseline ? [weight, other] : [other, weight];
  }

  /**
   * A weight with its share, or in a diff with its change.
   * @param {number} weight
   * @param {number} other
   * @param {number} whole
   */
  describe(weight, other, whole = this.whole) {
    const { unit, against } = this.measure;
    if (!against) return `${amount(weight, unit)} (${percent(weight, whole)})`;
    const [before, after] = this.beforeAndAfter(weight, other);
    return `${amount(before, unit)} → ${amount(after, unit)} (${growth(before, after)})`;
  }
}

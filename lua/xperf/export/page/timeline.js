// A lane for each thread, with what the selected stacks weighed over time, by state. Dragging picks a time, and a
// click on a name picks that thread.
import { element, faint, fill, surface, swatch, themed } from "./dom.js";
import { amount, percent, ticks } from "./numbers.js";
import { Palette } from "./palette.js";

/** @import { Selection } from "./selection.js" */
/** @import { Navigation } from "./view.js" */

/**
 * @typedef {object} Lane
 * @property {string[]} threads
 * @property {number[]} tracks
 * @property {HTMLButtonElement} button
 * @property {HTMLElement} share
 */

const LANE = 20;
const AXIS = 18;
const LANES_IN_SIGHT = 7;
const MOST_LANES = 1000;
const NARROWEST_BAR = 3;

/**
 * What the selected stacks weigh in each cell, whatever its thread and time.
 * @param {Selection} selection
 */
function weightsByCell({ profile, wanted, wantedKey, memory, measureNumber }) {
  const { firstCells, firstRows, rowNodes, rowWeights, cellWeights, data } = profile;
  if (!wanted) return cellWeights;
  return memory.recall("cells", [wantedKey, measureNumber], () => {
    const weights = new Float64Array(cellWeights.length);
    data.tracks.forEach((track, index) => {
      if (track.measure !== measureNumber) return;
      for (let cell = firstCells[index]; cell < firstCells[index + 1]; cell++) {
        let sum = 0;
        for (let row = firstRows[cell], end = firstRows[cell + 1]; row < end; row++) {
          sum += rowWeights[row] * wanted[rowNodes[row]];
        }
        weights[cell] = sum;
      }
    });
    return weights;
  });
}

export class Timeline {
  /** @type {Lane[]} */
  lanes = [];
  /** @type {Float64Array} */
  weights = new Float64Array();
  measureNumber = 0;

  /**
   * @param {Navigation} navigation
   * @param {Selection} selection
   */
  constructor(navigation, selection) {
    this.navigation = navigation;
    this.selection = selection;
    this.step = (selection.profile.data.time_step ?? 1) / 1e9;
    this.names = element("div", { className: "lanes", role: "group", ariaLabel: "Threads" });
    this.names.onkeydown = (event) => this.moveBetweenLanes(event);
    this.canvas = element("canvas", { role: "img", ariaLabel: "Each thread's cost over time" });
    this.canvas.title = "Drag to pick a time";
    this.canvas.onpointerdown = (event) => this.drag(event);
    this.scroller = element("div", { className: "timeline", tabIndex: -1, onscroll: () => this.draw() },
      this.names, element("div", {}, this.canvas));
    this.scroller.style.maxHeight = `${AXIS + LANES_IN_SIGHT * LANE}px`;
    this.bounds = ["From", "To"].map((word) => element("input", {
      type: "number", min: "0", step: String(this.step), ariaLabel: `${word}, in seconds`, onchange: () => this.typed(),
    }));
    this.states = element("span", { className: "states", role: "group", ariaLabel: "States" });
    const range = element("span", { className: "range faint" }, "From", this.bounds[0], "to", this.bounds[1], "s");
    this.element = element("div", {}, this.scroller, element("div", { className: "bar under" }, this.states, range));
  }

  /** @param {number} slice */
  secondsAt(slice) {
    return Number((slice * this.step).toPrecision(12));
  }

  /** @param {number[]} slices The first, and one past the last. */
  pickTime(slices) {
    const isAll = !slices.length || (slices[0] === 0 && slices[1] === this.selection.profile.sliceCount);
    this.navigation.go({ time: isAll ? [] : slices.map((slice) => this.secondsAt(slice)) });
    this.show(this.selection); // even if nothing changed, a drag's shade has to go
  }

  typed() {
    const last = this.selection.profile.sliceCount;
    const [from, to] = this.bounds.map((input) => Math.round(input.valueAsNumber / this.step));
    const first = Math.min(Math.max(from || 0, 0), last - 1);
    this.pickTime([first, Math.min(Math.max(Number.isNaN(to) ? last : to, first + 1), last)]);
  }

  // The heaviest threads come first, so the last lane can take all the light ones.
  makeLanes() {
    const { tracks, weights } = this.selection.profile.data;
    /** @type {Map<string, {thread: NonNullable<TrackData["thread"]>, tracks: number[], weight: number}>} */
    const byId = new Map();
    tracks.forEach(({ measure, thread }, index) => {
      if (measure !== this.measureNumber || !thread) return;
      const entry = byId.get(thread.id) ?? { thread, tracks: [], weight: 0 };
      entry.tracks.push(index);
      entry.weight += weights[index];
      byId.set(thread.id, entry);
    });
    const threads = [...byId.values()].sort((a, b) => b.weight - a.weight);
    const groups = threads.slice(0, MOST_LANES).map((one) => [one]);
    if (threads.length > MOST_LANES) groups.push(threads.slice(MOST_LANES));
    this.lanes = groups.map((group, index) => {
      const name = group[1] ? `${group.length} other threads` : group[0].thread.name;
      const share = faint("");
      const button = element("button", { title: `${name}; Ctrl or Shift adds it`, tabIndex: index ? -1 : 0 },
        element("span", {}, name), !group[1] && faint(String(group[0].thread.tid)), share);
      const ids = group.map(({ thread }) => thread.id);
      button.onclick = (event) => this.pickThreads(ids, event.ctrlKey || event.metaKey || event.shiftKey);
      return { threads: ids, tracks: group.flatMap((one) => one.tracks), button, share };
    });
    fill(this.names, ...this.lanes.map((lane) => lane.button));
  }

  /**
   * @param {string[]} ids
   * @param {boolean} adds
   */
  pickThreads(ids, adds) {
    const before = this.navigation.view.threads;
    const others = before.filter((id) => !ids.includes(id));
    const wasPicked = others.length < before.length;
    if (adds) this.navigation.go({ threads: wasPicked ? others : [...others, ...ids] });
    else this.navigation.go({ threads: wasPicked && !others.length ? [] : ids });
  }

  /**
   * The lanes are one stop for Tab, however many they are.
   * @param {KeyboardEvent} event
   */
  moveBetweenLanes(event) {
    const index = this.lanes.findIndex((lane) => lane.button === event.target);
    const next = { ArrowUp: index - 1, ArrowDown: index + 1, Home: 0, End: this.lanes.length - 1 }[event.key];
    if (next === undefined || !this.lanes[next]) return;
    event.preventDefault();
    this.lanes.forEach((lane, other) => (lane.button.tabIndex = other === next ? 0 : -1));
    this.lanes[next].button.focus();
  }

  /** @param {Selection} selection */
  show(selection) {
    const { profile, view } = selection;
    this.selection = selection;
    this.weights = weightsByCell(selection);
    if (this.measureNumber !== selection.measureNumber) {
      this.measureNumber = selection.measureNumber;
      this.makeLanes();
    }
    const picked = new Set(view.threads);
    for (const lane of this.lanes) {
      const isPicked = picked.has(lane.threads[0]);
      const counts = isPicked || !picked.size || !selection.isRelative;
      const share = counts ? percent(this.weightOf(lane.tracks), selection.whole) : "";
      if (lane.share.textContent !== share) lane.share.textContent = share;
      if (lane.button.ariaPressed !== String(isPicked)) lane.button.ariaPressed = String(isPicked);
    }
    this.bounds.forEach((input, index) => (input.value = String(this.secondsAt(selection.slices[index]))));
    this.showStates(profile.data.tracks);
    this.draw();
  }

  /**
   * @param {number[]} tracks
   * @param {boolean} inAnyState
   */
  weightOf(tracks, inAnyState = false) {
    const { firstCells, slices, data } = this.selection.profile;
    const [from, to] = this.selection.slices;
    let weight = 0;
    for (const track of tracks) {
      if (!inAnyState && !this.selection.hasState(data.tracks[track])) continue;
      for (let cell = firstCells[track]; cell < firstCells[track + 1]; cell++) {
        if (slices[cell] >= from && slices[cell] < to) weight += this.weights[cell];
      }
    }
    return weight;
  }

  /** @param {TrackData[]} tracks */
  showStates(tracks) {
    const { selection } = this;
    const palette = new Palette();
    fill(this.states, ...selection.profile.states.map((state) => {
      const own = [...tracks.keys()].filter((index) => tracks[index].state === state
        && tracks[index].measure === this.measureNumber && selection.hasThread(tracks[index]));
      const ariaPressed = String(selection.view.states.includes(state));
      const onclick = () => this.navigation.toggle("states", state);
      return own.length > 0 && element("button", { ariaPressed, onclick },
        swatch(palette.ofLane(state)), `${state} `, faint(amount(this.weightOf(own, true), selection.measure.unit)));
    }));
  }

  /** @param {PointerEvent} start */
  drag(start) {
    const { canvas } = this;
    const count = this.selection.profile.sliceCount;
    /** @param {PointerEvent} event */
    const sliceAt = ({ offsetX }) => {
      const slice = Math.floor((offsetX / canvas.clientWidth) * count);
      return Math.max(0, Math.min(count - 1, slice));
    };
    /** @param {PointerEvent} event */
    const slicesTo = (event) => (Math.abs(event.offsetX - start.offsetX) < 3 ? [0, count]
      : [Math.min(sliceAt(start), sliceAt(event)), Math.max(sliceAt(start), sliceAt(event)) + 1]);
    canvas.setPointerCapture(start.pointerId);
    canvas.onpointermove = (event) => this.draw(slicesTo(event));
    canvas.onpointerup = (event) => this.pickTime(slicesTo(event));
    canvas.onlostpointercapture = () => (canvas.onpointermove = canvas.onpointerup = null);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} height
   */
  drawAxis(context, height) {
    const width = this.canvas.clientWidth;
    const duration = this.selection.profile.sliceCount * this.step * 1e9;
    context.clearRect(0, 0, width, AXIS);
    for (const time of ticks(duration, Math.max(2, width / 110))) {
      const x = Math.round((time / duration) * width);
      const label = time ? amount(time, "nanoseconds") : "0";
      context.fillStyle = themed("line");
      context.globalCompositeOperation = "destination-over";
      context.fillRect(x, 2, 1, height);
      context.globalCompositeOperation = "source-over";
      context.fillStyle = themed("faint");
      if (x + context.measureText(label).width + 4 < width) context.fillText(label, x + 4, 8);
    }
  }

  /**
   * A lane's bars for each of its states.
   * @param {Lane} lane
   * @param {number} merged How many slices make one bar.
   */
  barsOf(lane, merged) {
    const { firstCells, slices, sliceCount, data } = this.selection.profile;
    /** @type {Map<string, Float64Array>} */
    const byState = new Map();
    for (const track of lane.tracks.filter((index) => this.selection.hasState(data.tracks[index]))) {
      const state = data.tracks[track].state ?? "running";
      const bars = byState.get(state) ?? new Float64Array(Math.ceil(sliceCount / merged));
      for (let cell = firstCells[track]; cell < firstCells[track + 1]; cell++) {
        bars[Math.floor(slices[cell] / merged)] += this.weights[cell];
      }
      byState.set(state, bars);
    }
    return [...byState].sort(([a], [b]) => a.localeCompare(b));
  }

  /** @param {number[]} slices Those to show as picked. */
  draw(slices = this.selection.slices) {
    const { sliceCount } = this.selection.profile;
    const height = AXIS + Math.min(this.lanes.length, LANES_IN_SIGHT) * LANE;
    const context = surface(this.canvas, height);
    const scale = this.canvas.clientWidth / sliceCount;
    if (!scale) return;
    const merged = Math.ceil(NARROWEST_BAR / scale);
    const first = Math.floor(this.scroller.scrollTop / LANE);
    const inSight = this.lanes.slice(first, first + LANES_IN_SIGHT + 1);
    const layers = inSight.map((lane) => this.barsOf(lane, merged));
    const sums = layers.map((lane) => (lane[0]?.[1] ?? new Float64Array())
      .map((_, bar) => lane.reduce((sum, [, bars]) => sum + bars[bar], 0)));
    const hasStates = inSight.some((lane) => this.selection.profile.data.tracks[lane.tracks[0]].state);
    const tallest = hasStates ? merged * this.step * 1e9 : Math.max(...sums.map((bars) => Math.max(0, ...bars)));
    const { threads } = this.selection.view;
    const palette = new Palette();
    inSight.forEach((lane, index) => {
      const base = AXIS + (first + index + 1) * LANE - 2 - this.scroller.scrollTop;
      const tops = new Float64Array(Math.ceil(sliceCount / merged)).fill(base);
      context.globalAlpha = threads.length && !threads.includes(lane.threads[0]) ? 0.25 : 0.9;
      for (const [state, bars] of layers[index]) {
        context.fillStyle = palette.ofLane(state);
        bars.forEach((weight, bar) => {
          if (!weight) return;
          const size = Math.max(0.7, (weight / Math.max(tallest, sums[index][bar])) * (LANE - 4));
          const x = Math.round(bar * merged * scale);
          tops[bar] -= size;
          context.fillRect(x, tops[bar], Math.round((bar + 1) * merged * scale) - x, size);
        });
      }
    });
    context.globalAlpha = 1;
    this.drawAxis(context, height);
    if (slices[0] === 0 && slices[1] >= sliceCount) return;
    context.globalAlpha = 0.22;
    context.fillStyle = themed("pick");
    context.fillRect(slices[0] * scale, 0, (slices[1] - slices[0]) * scale, height);
  }
}

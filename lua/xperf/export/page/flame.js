// The flame graph of the selected samples. Only the rows in sight are laid out and drawn.
import { boxesOf } from "./boxes.js";
import { addTips, announce, element, fill, showTip, surface, swatch, themed } from "./dom.js";
import { shorten } from "./names.js";
import { percent } from "./numbers.js";
import { Palette } from "./palette.js";
import { KINDS, LABEL } from "./profile.js";

/** @import { Box } from "./boxes.js" */
/** @import { Selection, Weights } from "./selection.js" */
/** @import { Navigation } from "./view.js" */
/** @typedef {{box: Box, x: number, width: number}} Placed */

const ROW = 18;
const NARROWEST = 0.7;
const ROWS_AHEAD = 6;
const KEYS_HELP = "Arrow keys move between frames, and Enter zooms. F focuses on the function, I ignores it, "
  + "H hides it and P prunes below it. Escape undoes a step.";
/** @type {Record<string, "focus" | "ignore" | "hide" | "prune">} */
const SHAPE_KEYS = { f: "focus", i: "ignore", h: "hide", p: "prune" };

/**
 * The ways in which a selection's frames can be coloured, the best first.
 * @param {Selection} selection
 */
export function colourings({ profile, measure, measureNumber }) {
  if (measure.against) return ["change"];
  const hasStates = profile.data.tracks.some((track) => track.measure === measureNumber && track.state);
  const hasLanguages = profile.languages.some((language) => language !== "native" && language !== "kernel");
  return [...(hasStates ? ["state"] : []), ...(hasLanguages ? ["language"] : []), "kind"];
}

export class FlameGraph {
  /** @type {Placed[][]} */
  rows = [];
  /** @type {Box | undefined} Where the keyboard is. */
  cursor;
  /** @type {[string, Weights][]} */
  byState = [];
  colouring = "kind";
  palette = new Palette();
  zoomDepth = 0;

  /**
   * @param {Navigation} navigation
   * @param {Selection} selection
   */
  constructor(navigation, selection) {
    this.navigation = navigation;
    this.selection = selection;
    this.canvas = element("canvas", { tabIndex: 0, role: "application", ariaLabel: `Flame graph. ${KEYS_HELP}` });
    this.canvas.onclick = (event) => this.zoom(this.placeAt(event.offsetX, event.offsetY)?.box);
    this.canvas.onkeydown = (event) => this.press(event);
    this.canvas.onfocus = () => this.canvas.matches(":focus-visible") && this.moveCursor(this.cursor);
    this.canvas.onblur = () => {
      showTip(undefined);
      this.draw();
    };
    addTips(this.canvas, (x, y) => this.describe(this.placeAt(x, y)?.box));
    this.spacer = element("div", {}, this.canvas);
    this.element = element("div", { className: "graph", tabIndex: -1, onscroll: () => this.draw() }, this.spacer);
    this.legend = element("span", { className: "legend" });
    this.help = element("p", { className: "keys faint" }, KEYS_HELP);
  }

  /** @param {Selection} selection */
  show(selection) {
    const { view, profile, measureNumber } = selection;
    const choices = colourings(selection);
    const turned = view.invert !== this.selection.view.invert;
    this.selection = selection;
    this.palette = new Palette();
    this.colouring = choices.includes(view.colour) ? view.colour : choices[0];
    this.byState = (this.colouring === "state" ? profile.states : [])
      .map((state) => [state, selection.weigh(`state ${state}`, measureNumber, { state })]);
    const root = boxesOf(selection);
    this.rows = [[{ box: root, x: 0, width: this.canvas.clientWidth }]];

    const zoomPath = selection.zoomPath(view.invert);
    this.cursor = root;
    for (const number of zoomPath) {
      this.cursor = this.cursor.children.find((box) => box.function === number) ?? this.cursor;
    }
    if (turned || zoomPath.length !== this.zoomDepth) this.scrollTo(zoomPath.length);
    this.zoomDepth = zoomPath.length;
    this.draw();
    this.showLegend();
  }

  showLegend() {
    const { profile, view } = this.selection;
    /** @type {Record<string, string[]>} */
    const categories = {
      change: ["costs less", "costs more"],
      state: [], // the timeline has them, as buttons
      language: profile.languages,
      kind: KINDS.filter((_, kind) => kind !== LABEL && profile.data.frames.kinds.includes(kind)),
    };
    const names = [...categories[this.colouring], ...(view.search ? ["match"] : [])];
    fill(this.legend, ...names.map((name) => element("span", {}, swatch(this.palette.of(name)), name)));
  }

  get mostHeight() {
    return Math.max(12, Math.floor((0.62 * innerHeight) / ROW)) * ROW;
  }

  /** @param {number} depth Of the last row to lay out. */
  layOut(depth) {
    const scale = this.rows[0][0].width / this.rows[0][0].box.weight;
    while (this.rows.length <= depth) {
      /** @type {Placed[]} */
      const row = [];
      for (const above of this.rows[this.rows.length - 1]) {
        let { x } = above;
        for (const box of above.box.children) {
          const width = box.weight * scale;
          if (width >= NARROWEST) row.push({ box, x, width });
          x += width;
        }
      }
      if (!row.length) break;
      this.rows.push(row);
    }
    this.element.style.maxHeight = `${this.mostHeight}px`;
    this.spacer.style.height = `${this.rows.length * ROW}px`;
  }

  /**
   * Brings a row near the top, unless it is there already.
   * @param {number} depth
   */
  scrollTo(depth) {
    const top = depth * ROW - this.element.scrollTop;
    this.layOut(depth + this.mostHeight / ROW);
    if (top < 0 || top > this.mostHeight / 2) this.element.scrollTop = Math.max(0, depth - 3) * ROW;
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  placeAt(x, y) {
    const row = this.rows[Math.floor((y + this.element.scrollTop) / ROW)];
    return row?.find((place) => x >= place.x && x < place.x + place.width);
  }

  /** @param {Box} box */
  nameOf(box) {
    return box.parent ? this.selection.profile.names[box.function] : "all";
  }

  /**
   * @param {Box} box
   * @param {Weights | undefined} weights
   */
  weightIn(box, weights) {
    return weights ? box.sum(this.selection.view.invert ? weights.own : weights.total) : 0;
  }

  /** @param {Box | undefined} box */
  describe(box) {
    if (!box) return undefined;
    const { selection } = this;
    const { profile, others, view } = selection;
    const lines = [this.nameOf(box)];
    const kind = profile.kinds[box.node];
    const language = profile.data.classes[profile.classOf(box.node) - 1]?.language;
    const category = this.colouring === "language" && language ? language : KINDS[kind];
    if (kind !== LABEL) lines.push(`${profile.objectOf(box.function)}, ${category}`);

    const cost = selection.describe(box.weight, this.weightIn(box, others));
    if (!view.invert || !box.parent) {
      lines.push(`Total ${cost}`);
      const own = box.children.reduce((rest, child) => rest - child.weight, box.weight);
      if (own > 0 && !others) lines.push(`Self ${selection.describe(own, 0)}`);
    } else if (box.depth === 1) {
      lines.push(`Self ${cost}`);
    } else {
      lines.push(`Self of ${shorten(profile.names[box.path[0]], 60)} when called from here ${cost}`);
    }
    const states = this.byState.map(([state, weights]) => ({ state, weight: this.weightIn(box, weights) }))
      .filter(({ weight }) => weight).map(({ state, weight }) => `${state} ${percent(weight, box.weight)}`);
    return states.length ? [...lines, states.join(", ")] : lines;
  }

  /** @param {Box | undefined} box */
  zoom(box) {
    if (!box) return;
    showTip(undefined);
    const isCode = box.parent && this.selection.profile.kinds[box.node] !== LABEL;
    const path = this.selection.view.invert ? { zoomUp: box.path } : { zoom: box.path };
    this.navigation.go({ ...path, function: isCode ? [box.function] : [] });
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { cursor } = this;
    if (!cursor || event.ctrlKey || event.metaKey || event.altKey) return;
    const row = this.rows[cursor.depth] ?? [];
    const index = row.findIndex(({ box }) => box === cursor);
    const heaviest = cursor.children.reduce((most, box) => (box.weight > most.weight ? box : most), cursor.children[0]);
    /** @type {Record<string, Box | undefined>} */
    const neighbours = {
      ArrowUp: cursor.parent, ArrowDown: heaviest, ArrowLeft: row[index - 1]?.box, ArrowRight: row[index + 1]?.box,
    };
    const action = SHAPE_KEYS[event.key.toLowerCase()];
    if (Object.hasOwn(neighbours, event.key)) this.moveCursor(neighbours[event.key] ?? cursor);
    else if (event.key === "Enter" || event.key === " ") this.zoom(cursor);
    else if (action && cursor.parent) this.navigation.toggle(action, cursor.function);
    else return;
    event.preventDefault();
  }

  /** @param {Box | undefined} box */
  moveCursor(box) {
    if (!box) return;
    this.cursor = box;
    this.layOut(box.depth + 1);
    const y = box.depth * ROW;
    this.element.scrollTop = Math.min(y, Math.max(this.element.scrollTop, y + ROW - this.mostHeight));
    this.draw();
    const { left, top } = this.canvas.getBoundingClientRect();
    const x = this.rows[box.depth]?.find((place) => place.box === box)?.x ?? 0;
    const lines = this.describe(box);
    showTip(lines, left + x, top + y - this.element.scrollTop + ROW / 2);
    announce(lines?.join(". ") ?? "");
  }

  /**
   * The colours of a box from left to right, each with its part of the width.
   * @param {Box} box
   * @param {Uint8Array} matches By function.
   * @returns {[string, number][]}
   */
  coloursOf(box, matches) {
    const { palette, selection } = this;
    const { profile } = selection;
    const name = this.nameOf(box);
    if (matches[box.function]) return [[palette.of("match"), 1]];
    if (this.colouring === "change") {
      return [[palette.ofChange(...selection.beforeAndAfter(box.weight, this.weightIn(box, selection.others))), 1]];
    }
    if (this.colouring === "state") {
      return this.byState.map(([state, weights]) => [palette.of(state), this.weightIn(box, weights) / box.weight]);
    }
    const kind = profile.kinds[box.node];
    if (kind === LABEL) return [[palette.plain, 1]];
    const language = this.colouring === "language" && profile.data.classes[profile.classOf(box.node) - 1]?.language;
    return [[palette.of(language || KINDS[kind], name), 1]];
  }

  draw() {
    if (!this.rows.length) return;
    this.layOut(Math.ceil((this.element.scrollTop + this.mostHeight) / ROW) + ROWS_AHEAD);
    const top = this.element.scrollTop;
    const context = surface(this.canvas, Math.min(this.mostHeight, this.rows.length * ROW));
    const matches = this.selection.profile.flags(this.selection.matches.chosen);
    const ink = themed("ink");
    context.font = `11px ${themed("mono")}`;
    const letter = context.measureText("m").width;
    const inSight = this.rows.slice(Math.floor(top / ROW), Math.ceil((top + this.mostHeight) / ROW)).flat();
    for (const { box, x, width } of inSight) {
      const y = box.depth * ROW - top;
      const inner = width > 2 ? width - 1 : width;
      context.globalAlpha = box.depth < this.zoomDepth ? 0.55 : 1;
      let left = x;
      for (const [colour, part] of this.coloursOf(box, matches)) {
        context.fillStyle = colour;
        context.fillRect(left, y, inner * part, ROW - 1);
        left += inner * part;
      }
      const room = Math.floor((width - 7) / letter);
      context.fillStyle = ink;
      if (room >= 3) context.fillText(shorten(this.nameOf(box), room), x + 3, y + ROW / 2, width - 5);
    }
    const cursor = this.canvas.matches(":focus-visible") && inSight.find(({ box }) => box === this.cursor);
    if (!cursor) return;
    Object.assign(context, { globalAlpha: 1, lineWidth: 2, strokeStyle: ink });
    context.strokeRect(cursor.x + 1, cursor.box.depth * ROW - top + 1, Math.max(cursor.width - 3, 1), ROW - 3);
  }
}

// One function: its cost over all its stacks and threads, its merged callers and callees, and its hot lines. It follows
// the selection but for search and zoom, which pick some of the ways to the function.
import { detailsOf } from "./costs.js";
import { button, element, faint, fill, toolbar } from "./dom.js";
import { shorten } from "./names.js";
import { percent } from "./numbers.js";
import { KINDS } from "./profile.js";

/** @import { Selection } from "./selection.js" */
/** @import { Navigation } from "./view.js" */
/** @typedef {ReturnType<typeof detailsOf>} Details */

const FIRST_ENTRIES = 8;
const NAME_ROOM = 64;
const CONTEXT_LINES = 2;
/** @type {["focus" | "ignore" | "hide" | "prune", string, string][]} */
const ACTIONS = [
  ["focus", "Focus", "Only stacks that pass through this function"],
  ["ignore", "Ignore", "Leave out stacks that pass through this function"],
  ["hide", "Hide", "Remove its frames, so that their cost goes to the caller"],
  ["prune", "Prune", "Remove all that it calls, so that the cost goes to it"],
];

export class FunctionPanel {
  /** @type {Set<string>} The lists that show all their entries. */
  opened = new Set();
  number = -1;
  whole = 0;

  /**
   * @param {Navigation} navigation
   * @param {Selection} selection
   */
  constructor(navigation, selection) {
    this.navigation = navigation;
    this.selection = selection;
    this.element = element("section", { className: "panel", ariaLabel: "Function", tabIndex: -1, hidden: true });
  }

  /**
   * @param {number} weight
   * @param {number} other
   */
  costCell(weight, other) {
    if (this.selection.others) return element("td", { className: "numeric" }, this.selection.describe(weight, other));
    const cell = element("td", { className: "numeric share" }, weight ? percent(weight, this.whole) : "");
    cell.style.setProperty("--share", `${(100 * weight) / this.whole}%`);
    return cell;
  }

  /**
   * @param {string} title
   * @param {string[]} headings
   * @param {HTMLElement[]} rows
   * @param {number} left How many entries they leave out.
   */
  makeList(title, headings, rows, left) {
    const open = () => {
      this.opened.add(title);
      this.show(this.selection);
    };
    const head = element("tr", {}, ...headings.map((text, index) => element("th", {
      scope: "col", className: index < headings.length - 1 ? "numeric" : "",
    }, text)));
    return element("div", { className: title.toLowerCase() },
      element("table", { ariaLabel: title }, element("thead", {}, head), element("tbody", {}, ...rows)),
      !rows.length && element("p", { className: "faint" }, "None"),
      left > 0 && button(`Show ${left} more`, open, { className: "more" }));
  }

  /**
   * @param {"callers" | "callees"} name
   * @param {Details} details
   * @param {Details | undefined} others
   */
  makeCalls(name, details, others) {
    const { profile } = this.selection;
    const title = name === "callers" ? "Callers" : "Callees";
    const all = [...new Set([...details[name].entries.keys(), ...(others?.[name].entries.keys() ?? [])])]
      .sort((a, b) => details[name].of(b) - details[name].of(a) || a - b);
    const shown = this.opened.has(title) ? all : all.slice(0, FIRST_ENTRIES);
    const rows = shown.map((number) => element("tr", {},
      this.costCell(details[name].of(number), others?.[name].of(number) ?? 0),
      element("td", { className: "wide" }, button(shorten(profile.names[number], NAME_ROOM),
        () => this.navigation.go({ function: [number] }), { className: "link", title: profile.names[number] }))));
    return this.makeList(title, ["Total", title], rows, all.length - shown.length);
  }

  /**
   * The function's lines, costliest first. An inlined and a called frame of one line are one.
   * @param {Details} details
   */
  linesOf(details) {
    const { frames, strings } = this.selection.profile.data;
    /** @type {Map<string, {file: string, line: number, total: number, own: number}>} */
    const lines = new Map();
    for (const [frame, { weight }] of details.lines.entries) {
      const file = strings[frames.files[frame]];
      const line = frames.lines[frame];
      const entry = lines.get(`${file}:${line}`) ?? { file, line, total: 0, own: 0 };
      entry.total = Math.min(entry.total + weight, details.total);
      entry.own += details.ownLines.of(frame);
      if (file && line) lines.set(`${file}:${line}`, entry);
    }
    return [...lines.values()].sort((a, b) => b.total - a.total || a.line - b.line);
  }

  /**
   * With source text, lines are in the file's order and have their neighbours around them.
   * @param {Details} details
   */
  makeLines(details) {
    const all = this.linesOf(details);
    const { sources } = this.selection.profile.data;
    if (!all.length || this.selection.others) return undefined;
    const hottest = this.opened.has("Lines") ? all : all.slice(0, FIRST_ENTRIES);
    const byPlace = new Map(all.map((entry) => [`${entry.file}:${entry.line}`, entry]));
    const shown = new Set(hottest);
    for (const { file, line } of sources ? hottest : []) {
      for (let near = line - CONTEXT_LINES; near <= line + CONTEXT_LINES; near++) {
        if (sources?.[file]?.[near] === undefined) continue;
        const entry = byPlace.get(`${file}:${near}`) ?? { file, line: near, total: 0, own: 0 };
        byPlace.set(`${file}:${near}`, entry);
        shown.add(entry);
      }
    }
    const ordered = sources ? [...shown].sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line) : hottest;
    const rows = ordered.map(({ file, line, total, own }) => element("tr", {},
      this.costCell(total, 0), this.costCell(own, 0),
      element("td", { className: "wide", title: file },
        element("span", { className: sources ? "faint" : "" }, `${file.slice(file.lastIndexOf("/") + 1)}:${line}`),
        sources?.[file]?.[line] && element("code", {}, sources[file][line]))));
    const left = all.filter((entry) => !shown.has(entry)).length;
    const list = this.makeList("Lines", ["Total", "Self", "Lines"], rows, left);
    list.classList.toggle("with-source", Boolean(sources));
    return list;
  }

  /**
   * @param {Details} details
   * @param {Details | undefined} others
   */
  makeSummary(details, others) {
    /** @param {"total" | "own" | "innermost"} name */
    const cost = (name) => this.selection.describe(details[name], others?.[name] ?? 0, this.whole);
    const { threads, time, states } = this.selection.view;
    const scope = threads.length || time.length || states.length ? "In the selection" : "Over all threads";
    return element("p", { className: "summary" },
      element("b", {}, `Total ${cost("total")}`), element("b", {}, `Self ${cost("own")}`),
      details.innermost !== details.own && element("span", {}, `As the innermost frame ${cost("innermost")}`),
      faint(`${scope}, from all its callers`));
  }

  /** @param {Selection} selection */
  show(selection) {
    const { profile, shape, view, measure, measureNumber } = selection;
    const [number] = view.function;
    this.selection = selection;
    this.element.hidden = profile.names[number] === undefined;
    if (number !== this.number) this.opened.clear();
    this.number = number;
    if (this.element.hidden) return;

    const weights = selection.weigh("weights", measureNumber, { everywhere: true });
    const details = detailsOf(profile, shape, weights, number);
    const others = measure.against
      ? detailsOf(profile, shape, selection.weigh("others", measure.against, { everywhere: true }), number) : undefined;
    this.whole = selection.isRelative ? weights.total[0] : selection.whole;
    const actions = ACTIONS.map(([action, label, title]) => button(label, () => this.navigation.toggle(action, number),
      { title, ariaPressed: String(view[action].includes(number)) }));
    fill(this.element,
      toolbar(element("h2", {}, element("code", {}, profile.names[number]), " ",
        faint(`${profile.objectOf(number)}, ${KINDS[profile.functionKinds[number]]}`)),
      ...actions, button("Close", () => this.navigation.go({ function: [] }))),
      this.makeSummary(details, others),
      element("div", { className: "lists" },
        this.makeCalls("callers", details, others), this.makeCalls("callees", details, others),
        this.makeLines(details)));
  }
}

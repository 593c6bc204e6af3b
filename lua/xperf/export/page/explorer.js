// All that shows one profile: its controls, the selection in words, the timeline, graph, function and table.
import { functionContents, layoutContents } from "./contents.js";
import { costsByFunction } from "./costs.js";
import { announce, button, element, faint, fill, menu, toolbar } from "./dom.js";
import { colourings, FlameGraph } from "./flame.js";
import { shorten } from "./names.js";
import { amount, percent } from "./numbers.js";
import { FunctionPanel } from "./panel.js";
import { partsOf } from "./parts.js";
import { LABEL, Profile } from "./profile.js";
import { Memory, Selection } from "./selection.js";
import { Table } from "./table.js";
import { Timeline } from "./timeline.js";
import { WHOLE_VIEW } from "./view.js";

/** @import { Part } from "./parts.js" */
/** @import { Navigation, View } from "./view.js" */

const LISTED_MATCHES = 8;
const MATCH_ROOM = 36;

export class Explorer {
  /** @type {Part[]} */
  parts = [];

  /**
   * @param {Navigation} navigation
   * @param {ProfileData[]} profiles All of the page's.
   * @param {number} index Which one it shows.
   */
  constructor(navigation, profiles, index) {
    const data = profiles[index];
    this.navigation = navigation;
    this.profile = new Profile(data);
    this.memory = new Memory();
    this.selection = new Selection(this.profile, navigation.view, this.memory);
    this.timeline = data.time_step ? new Timeline(navigation, this.selection) : undefined;
    this.flame = new FlameGraph(navigation, this.selection);
    this.panel = new FunctionPanel(navigation, this.selection);
    /** @type {Table<any>} */
    this.table = new Table(navigation, "main");

    /** @type {[string, string][]} */
    const measures = profiles.flatMap((each, number) => each.measures.map(({ name }, measure) => (
      /** @type {[string, string]} */ ([`${number} ${measure + 1}`, profiles[1] ? `${each.title}: ${name}` : name]))));
    this.measures = menu("Weigh by", measures, (value) => this.pickMeasure(value));
    this.query = element("input", { type: "search", placeholder: "Search functions", ariaLabel: "Search functions" });
    this.query.oninput = () => navigation.go({ search: this.query.value }, "search");
    this.query.onkeydown = ({ key }) => {
      if (key === "Enter") this.matches.querySelector("button")?.click();
    };
    this.invert = button("Invert", () => navigation.go({ invert: !navigation.view.invert }),
      { title: "Start from where the samples fell" });
    this.collapse = button("Collapse recursion", () => navigation.go({ collapse: !navigation.view.collapse }));
    this.reset = button("Reset",
      () => navigation.go({ ...WHOLE_VIEW, profile: index, measure: navigation.view.measure }));
    this.colours = menu("Colour by", [], (colour) => navigation.go({ colour }));
    this.shares = menu("Shares are of", [["all", ""], ["selection", "Shares of the selection"]],
      (shares) => navigation.go({ shares }));
    this.words = element("div", { className: "bar selection", role: "group", ariaLabel: "Selection" });
    this.matches = element("div", { className: "bar matches", role: "group", ariaLabel: "Matching functions" });
    this.weight = element("b", { className: "weight" });

    const title = data.title ?? (this.selection.others ? "Differential flame graph" : "Flame graph");
    this.element = element("div", {},
      element("section", { className: "flame", ariaLabel: title },
        toolbar(element("h2", {}, title), measures[1] ? this.measures : faint(measures[0][1]), this.query, this.invert,
          this.collapse, this.reset),
        this.timeline?.element, this.words, this.matches,
        element("div", { className: "bar status" }, this.weight, this.flame.legend, this.colours, this.shares),
        this.flame.element, this.flame.help),
      this.panel.element, this.table.element);
  }

  /**
   * Another measure keeps the selection. Another profile has other functions and threads, so it cannot.
   * @param {string} value
   */
  pickMeasure(value) {
    const [profile, measure] = value.split(" ").map(Number);
    this.navigation.go(profile === this.navigation.view.profile ? { measure } : { ...WHOLE_VIEW, profile, measure });
  }

  showControls() {
    const { view, measureNumber, measure, isRelative, others } = this.selection;
    this.measures.value = `${view.profile} ${measureNumber}`;
    if (this.query.value !== view.search) this.query.value = view.search;
    this.invert.ariaPressed = String(view.invert);
    this.collapse.ariaPressed = String(view.collapse);
    const choices = colourings(this.selection);
    this.colours.replaceChildren(...choices.map((name) => new Option(`Colour by ${name}`, name)));
    this.colours.value = this.flame.colouring;
    this.colours.hidden = choices.length < 2;
    const all = amount(this.selection.weightOfAll(), measure.unit);
    this.shares.options[0].text = `Shares of all ${all}${view.time.length ? " in that time" : ""}`;
    this.shares.value = isRelative ? "selection" : "all";
    this.shares.hidden = Boolean(others);
  }

  showWords() {
    const { selection, parts } = this;
    const chips = parts.map(({ text, without, flag }) => button(text, () => this.navigation.go(without), {
      className: "chip", ariaLabel: `${text}: remove`, title: flag ? `Remove. In xperf report: ${flag}` : "Remove",
    }));
    fill(this.words, faint(parts.length ? "Selected:" : "Everything is selected."), ...chips);
    const cost = selection.describe(selection.weights.total[0], selection.others?.total[0] ?? 0);
    this.weight.textContent = `${selection.measure.name}: ${cost}`;
    announce([...parts.map(({ text }) => text), this.weight.textContent].join(". "));
  }

  showMatches() {
    const { selection, profile } = this;
    const { view, matches, shape, measureNumber } = selection;
    this.matches.hidden = !view.search;
    if (!view.search) return;
    const weights = selection.weigh("weights", measureNumber, { everywhere: true });
    const { total } = costsByFunction(profile, shape, weights);
    const whole = selection.isRelative ? weights.total[0] : selection.whole;
    /** @param {number} number */
    const rank = (number) => (profile.names[number] === view.search ? Infinity : total[number]);
    const found = matches.found.filter((number) => total[number] && profile.functionKinds[number] !== LABEL)
      .sort((a, b) => rank(b) - rank(a) || total[b] - total[a]);
    const links = found.slice(0, LISTED_MATCHES).map((number) => element("button", {
      title: `${profile.names[number]} in ${profile.objectOf(number)}`,
      onclick: () => this.navigation.go({ function: [number], search: profile.names[number] }),
    }, element("code", {}, shorten(profile.names[number], MATCH_ROOM)), " ", faint(percent(total[number], whole))));
    fill(this.matches, faint(found.length ? "Functions:" : "No function matches."), ...links,
      found.length > links.length && faint(`and ${found.length - links.length} more`));
  }

  /** @param {View} view */
  show(view) {
    const previous = this.selection.view;
    const selection = new Selection(this.profile, view, this.memory);
    const { table } = this.profile.data;
    this.selection = selection;
    this.parts = partsOf(selection);
    this.showWords();
    this.showMatches();
    this.panel.show(selection);
    const contents = this.memory.recall("table", [selection.measureNumber, view.threads, view.states, selection.slices,
      selection.wantedKey, selection.shapeKey, selection.whole],
    () => (table ? layoutContents(selection, table) : functionContents(selection)));
    this.table.show({ ...contents, remark: this.parts.length ? "Of the selection" : undefined });
    this.timeline?.show(selection);
    this.flame.show(selection);
    this.showControls();

    // A click on a frame leaves the graph in sight. From anywhere else, the reader goes to the function.
    const isNewFunction = view.function.length > 0 && view.function[0] !== previous.function[0];
    if (isNewFunction && document.activeElement !== this.flame.canvas) {
      this.panel.element.focus({ preventScroll: true });
      this.panel.element.scrollIntoView({ block: "nearest" });
    }
  }
}

// Builds the page from its data, and shows whatever the address asks for.
import { fixedContents } from "./contents.js";
import { announcer, element, fill, showTip, tip } from "./dom.js";
import { Explorer } from "./explorer.js";
import { Plot } from "./plots.js";
import { Table } from "./table.js";
import { Navigation } from "./view.js";

/** @import { View } from "./view.js" */

/** @type {ReportData} */
const report = JSON.parse(document.getElementById("data")?.textContent ?? "");
const navigation = new Navigation(showView);
const plots = report.plots.map((plot) => new Plot(plot));
const stage = element("div");
/** @type {Table<number>[]} */
const tables = report.tables.map((_, index) => new Table(navigation, String(index)));
/** @type {Explorer[]} Each is made when its profile is first shown. */
const explorers = [];
/** @type {Explorer | undefined} */
let explorer;

/** @param {View} view */
function showView(view) {
  const index = report.profiles[view.profile] ? view.profile : 0;
  if (report.profiles.length) {
    explorers[index] ??= new Explorer(navigation, report.profiles, index);
    explorer = explorers[index];
    if (!explorer.element.isConnected) fill(stage, explorer.element);
    explorer.show(view);
  }
  const isNarrowed = Boolean(explorer?.parts.length);
  tables.forEach((table, number) => table.show(fixedContents(report.tables[number], explorer?.selection, isNarrowed)));
}

function redraw() {
  showView(navigation.view);
  plots.forEach((plot) => plot.draw());
}

/** @param {KeyboardEvent} event */
function pressAnywhere(event) {
  const input = event.target instanceof HTMLInputElement ? event.target : undefined;
  if (event.key === "Escape" && !(input?.type === "search" && input.value)) {
    showTip(undefined);
    navigation.undo(navigation.view.function.length ? { function: [] } : explorer?.parts.at(-1)?.without);
  } else if (event.key === "/" && !input && explorer) {
    event.preventDefault();
    explorer.query.focus();
  }
}

document.title = report.title ? `${report.title} · xperf` : "xperf";
document.body.append(
  element("header", {}, element("b", {}, "xperf"), element("h1", {}, report.title),
    element("dl", {}, ...report.facts.map(([label, text]) => (
      element("div", {}, element("dt", {}, label), element("dd", {}, text)))))),
  element("main", {},
    report.notes.length > 0 && element("ul", { className: "notes", ariaLabel: "Notes" },
      ...report.notes.map((note) => element("li", {}, note))),
    stage, element("div", { className: "plots" }, ...plots.map((plot) => plot.element)),
    ...tables.map((table) => table.element)),
  tip, announcer,
);
history.scrollRestoration = "manual"; // undoing a step should not move the page
redraw();
addEventListener("keydown", pressAnywhere);
addEventListener("resize", redraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);

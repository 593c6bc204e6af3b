const report = JSON.parse(document.getElementById("data").textContent);
const flames = report.flames.filter(({ nodes }) => nodes.length).map((flame) => new FlameGraph(flame));
const plots = report.plots.map((plot) => new Plot(plot));

document.title = report.title ? `${report.title} · xperf` : "xperf";
document.body.append(
  element("header", {}, element("b", {}, "xperf"), element("h1", {}, report.title),
    report.duration ? faint(`${amount(report.duration, "nanoseconds")} recorded`) : null),
  element("ul", { className: "notes", hidden: !report.notes.length }, ...report.notes.map((note) => element("li", {}, note))),
  ...flames.map((flame) => flame.element),
  element("div", { className: "plots" }, ...plots.map((plot) => plot.element)),
  ...report.tables.map((table) => new Table(table).element),
  tip,
);
flames.forEach((flame) => flame.start());
plots.forEach((plot) => plot.redraw());
whenLooksChange(() => [...flames, ...plots].forEach((picture) => picture.redraw()));

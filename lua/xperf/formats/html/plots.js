const PLOT = { height: 160, left: 52, right: 10, top: 8, bottom: 20, named: 12 };
const seriesColour = (index) => `hsl(${(24 + index * 187.5) % 360} 68% 52%)`;

// One quantity over time, with a line for each scope.
class Plot {
  constructor({ title, unit, series }) {
    this.series = series;
    const fold = (pick, name) => series.reduce((most, line) => line[name].reduce((a, b) => pick(a, b), most), 0);
    this.end = fold(Math.max, "times") || 1;
    this.low = fold(Math.min, "values");
    this.span = (fold(Math.max, "values") - this.low) * 1.05 || 1;
    this.canvas = element("canvas", { role: "img", ariaLabel: title });
    addTips(this.canvas, (x) => this.describe(x));
    const names = series.slice(0, PLOT.named).map(({ name }, index) => name && legendItem(seriesColour(index), name));
    if (series.length > PLOT.named) names.push(faint(`and ${series.length - PLOT.named} more`));
    this.element = element("section", { className: "plot" }, toolbar(element("h2", {}, title), faint(unit ?? "")),
      this.canvas, element("div", { className: "legend" }, ...names));
  }

  x(time) {
    return PLOT.left + (time / this.end) * (this.canvas.clientWidth - PLOT.left - PLOT.right);
  }

  y(value) {
    return PLOT.top + (1 - (value - this.low) / this.span) * (PLOT.height - PLOT.top - PLOT.bottom);
  }

  describe(x) {
    const nearer = (a, b) => (Math.abs(this.x(a) - x) <= Math.abs(this.x(b) - x) ? a : b);
    const time = this.series.map(({ times }) => times.reduce(nearer)).reduce(nearer);
    const points = this.series.map(({ name, times, values }) => ({ name, value: values[times.indexOf(time)] }));
    const largest = points.filter(({ value }) => value !== undefined && value !== null).sort((a, b) => b.value - a.value);
    return [`${time.toFixed(3)} s`,
      ...largest.slice(0, PLOT.named).map(({ name, value }) => (name && `${name}: `) + amount(value))];
  }

  drawAxes(context) {
    context.font = "11px system-ui, sans-serif";
    context.textAlign = "right";
    for (const value of ticks(this.span, 5).map((tick) => this.low + tick)) {
      context.fillStyle = themed("line");
      context.fillRect(PLOT.left, Math.round(this.y(value)), this.x(this.end) - PLOT.left, 1);
      context.fillStyle = themed("faint");
      context.fillText(amount(value), PLOT.left - 6, this.y(value));
    }
    for (const time of ticks(this.end, 6)) context.fillText(`${amount(time)} s`, this.x(time) + 8, PLOT.height - 7);
  }

  redraw() {
    const context = surface(this.canvas, PLOT.height);
    this.drawAxes(context);
    Object.assign(context, { lineJoin: "round", lineCap: "round" });
    this.series.forEach(({ times, values }, index) => {
      context.strokeStyle = seriesColour(index);
      context.lineWidth = times.length > 1 ? 1.6 : 5;
      context.beginPath();
      times.forEach((time, i) => {
        if (values[i] === null) return; // a gap
        if (i === 0 || values[i - 1] === null) context.moveTo(this.x(time) - 0.01, this.y(values[i]));
        context.lineTo(this.x(time), this.y(values[i]));
      });
      context.stroke();
    });
  }
}


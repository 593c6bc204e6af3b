// One quantity over time, with a line for each scope. A value is drawn level across its own interval, and an interval
// with no value is a gap.
import { addTips, announce, element, faint, showTip, surface, swatch, themed, toolbar } from "./dom.js";
import { amount, ticks } from "./numbers.js";

const PLOT = { height: 160, left: 52, right: 10, top: 8, bottom: 20, named: 12 };

/** @param {number} index */
const seriesColour = (index) => `hsl(${(24 + index * 187.5) % 360} 68% 52%)`;

export class Plot {
  /** @param {PlotData} data */
  constructor({ title, unit, series }) {
    this.series = series;
    const values = series.flatMap((line) => line.values.filter((value) => value !== null));
    const ends = [...new Set(series.flatMap((line) => line.times))].sort((a, b) => a - b);
    /** The bounds of the intervals. The first is taken to be as long as the second. */
    this.times = [ends.length > 1 ? Math.max(0, 2 * ends[0] - ends[1]) : 0, ...ends];
    this.starts = new Map(ends.map((end, index) => [end, this.times[index]]));
    this.end = this.times.at(-1) || 1;
    this.low = values.reduce((least, value) => Math.min(least, value), 0);
    this.span = (values.reduce((most, value) => Math.max(most, value), 0) - this.low) * 1.05 || 1;
    this.cursor = 0;
    this.canvas = element("canvas", {
      tabIndex: 0, role: "application", ariaLabel: `${title} over time. Arrow keys move between intervals.`,
      onkeydown: (event) => this.press(event), onblur: () => showTip(undefined),
    });
    addTips(this.canvas, (x) => this.describe(((x - PLOT.left) / (this.x(this.end) - PLOT.left)) * this.end));
    const names = series.slice(0, PLOT.named)
      .map(({ name }, index) => name !== "" && element("span", {}, swatch(seriesColour(index)), name));
    this.element = element("section", { className: "plot", ariaLabel: title },
      toolbar(element("h2", {}, title), faint(unit ?? "")), this.canvas,
      element("div", { className: "legend" }, ...names,
        series.length > PLOT.named && `and ${series.length - PLOT.named} more`));
  }

  /** @param {number} time */
  x(time) {
    return PLOT.left + (time / this.end) * (this.canvas.clientWidth - PLOT.left - PLOT.right);
  }

  /** @param {number} value */
  y(value) {
    return PLOT.top + (1 - (value - this.low) / this.span) * (PLOT.height - PLOT.top - PLOT.bottom);
  }

  /** @param {number} time */
  describe(time) {
    const end = this.times.find((each, index) => index > 0 && each >= time) ?? this.end;
    const points = this.series.flatMap(({ name, times, values }) => {
      const value = values[times.indexOf(end)];
      return typeof value === "number" ? [{ name, value }] : [];
    });
    const largest = points.sort((a, b) => b.value - a.value).slice(0, PLOT.named);
    const lines = largest.map(({ name, value }) => (name && `${name}: `) + amount(value));
    return [`${end.toFixed(3)} s`, ...(lines.length ? lines : ["Nothing was counted"])];
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    this.cursor = Math.max(1, Math.min(this.times.length - 1, this.cursor + step));
    const lines = this.describe(this.times[this.cursor]);
    const { left, top } = this.canvas.getBoundingClientRect();
    showTip(lines, left + this.x(this.times[this.cursor]), top);
    announce(lines.join(". "));
  }

  /** @param {CanvasRenderingContext2D} context */
  drawAxes(context) {
    context.textAlign = "right";
    for (const value of ticks(this.span, 5).map((tick) => this.low + tick)) {
      context.fillStyle = themed("line");
      context.fillRect(PLOT.left, Math.round(this.y(value)), this.x(this.end) - PLOT.left, 1);
      context.fillStyle = themed("faint");
      context.fillText(amount(value), PLOT.left - 6, this.y(value));
    }
    for (const time of ticks(this.end, 6)) context.fillText(`${amount(time)} s`, this.x(time) + 8, PLOT.height - 7);
  }

  draw() {
    const context = surface(this.canvas, PLOT.height);
    this.drawAxes(context);
    Object.assign(context, { lineJoin: "round", lineCap: "round", lineWidth: 1.6 });
    this.series.forEach(({ times, values }, index) => {
      context.strokeStyle = seriesColour(index);
      context.beginPath();
      values.forEach((value, i) => {
        if (value === null) return;
        const start = this.starts.get(times[i]) ?? 0;
        const follows = start === times[i - 1] && values[i - 1] !== null;
        context[follows ? "lineTo" : "moveTo"](this.x(start), this.y(value));
        context.lineTo(this.x(times[i]), this.y(value));
      });
      context.stroke();
    });
  }
}

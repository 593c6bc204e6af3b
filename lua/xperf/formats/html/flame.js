const ROW = 18, MOST_ROWS = 800, NARROWEST = 0.7;
// By the engine's number for the kind of a frame: its name and hue.
const KINDS = [null, ["user", 32], ["kernel", 205], ["JIT", 130], ["inlined", 52]];
const HOTTER = 4, COLDER = 216, MATCH = 300;

class Palette {
  constructor() {
    this.saturation = Number(themed("frame-saturation"));
    this.lightness = Number(themed("frame-lightness"));
    this.plain = this.of(0, 0, 0.55);
  }

  // `fade` goes from 0 to 1, towards the page's own lightness.
  of(hue, strength = 1, fade = 0) {
    const lightness = this.lightness + fade * ((this.lightness > 50 ? 96 : 18) - this.lightness);
    return `hsl(${hue} ${this.saturation * strength}% ${lightness}%)`;
  }

  // A function keeps its shade wherever it appears.
  ofFrame(name, kind) {
    if (!kind) return this.plain;
    let hash = 0;
    for (let i = 0; i < name.length && i < 64; i++) hash = (hash * 31 + name.charCodeAt(i)) % 9973;
    return this.of(KINDS[kind][1] + (hash % 21) - 10, 1, (hash % 7) / 22);
  }

  ofChange(before, after) {
    const change = (after - before) / Math.max(before, after), strength = Math.min(1, Math.abs(change) * 2);
    return this.of(change > 0 ? HOTTER : COLDER, strength, 0.55 * (1 - strength));
  }
}

class FlameGraph {
  constructor(data) {
    Object.assign(this, { data, stacks: new Stacks(data), selection: {}, inverted: false });
    this.measureNumber = data.measures.findIndex((measure) => !measure.is_baseline) + 1;
    this.canvas = element("canvas", { role: "img", ariaLabel: "Flame graph" });
    this.canvas.onclick = (event) => this.zoom(this.boxAt(event.offsetX, event.offsetY) ?? this.focus);
    addTips(this.canvas, (x, y) => this.describe(this.boxAt(x, y)));
    this.scroller = element("div", { className: "graph" }, this.canvas);
    this.focusText = element("span", { className: "focus" });
    this.matchText = element("span", { className: "matched" });
    this.legend = element("span", { className: "legend" });
    this.timeline = data.timeStep ? new Timeline(data, (selection) => this.select(selection)) : null;
    this.element = element("section", { className: "flame" }, this.makeToolbar(), this.timeline?.element,
      element("div", { className: "bar status" }, this.focusText, this.matchText, this.legend), this.scroller);
  }

  get measure() {
    return this.data.measures[this.measureNumber - 1];
  }

  makeToolbar() {
    const { measures, title } = this.data;
    const choice = element("select", { ariaLabel: "Weigh by" }, ...measures.map(({ name }) => new Option(name)));
    choice.selectedIndex = this.measureNumber - 1;
    choice.onchange = () => {
      this.measureNumber = choice.selectedIndex + 1;
      this.start();
    };
    const invert = element("button", { ariaPressed: "false", title: "Start from where the samples fell" }, "Invert");
    invert.onclick = () => {
      invert.ariaPressed = this.inverted = !this.inverted;
      this.select(this.selection);
    };
    const query = element("input", { type: "search", placeholder: "Search functions", ariaLabel: "Search functions" });
    query.oninput = () => {
      this.matches = query.value ? search(query.value, this.data.names) : null;
      this.draw();
    };
    this.reset = element("button", { onclick: () => this.start(), title: "Esc" }, "Reset");
    addEventListener("keydown", ({ key, target }) => key === "Escape" && target.tagName !== "INPUT" && this.start());
    const heading = title ?? (this.measure.against ? "Differential flame graph" : "Flame graph");
    return toolbar(element("h2", {}, heading), measures[1] ? choice : faint(measures[0].name), query, invert, this.reset);
  }

  start() {
    this.timeline?.show(this.measureNumber);
    this.select({});
  }

  select(selection) {
    this.selection = selection;
    this.weights = this.stacks.weigh(this.measureNumber, selection);
    const other = this.measure.against && this.stacks.weigh(this.measure.against, selection);
    this.root = this.inverted ? this.stacks.callers(this.weights, other) : this.stacks.callees(this.weights, other);
    this.zoom(this.root);
  }

  zoom(box) {
    this.focus = box;
    this.reset.disabled = box === this.root && !this.selection.tracks && this.selection.to === undefined;
    this.draw();
    if (box.depth * ROW < this.scroller.scrollTop) this.scroller.scrollTop = box.depth * ROW;
  }

  nameOf(box) {
    return box.frame === null ? "all" : this.data.names[box.frame];
  }

  share(weight) {
    return `${amount(weight, this.measure.unit)} (${percent(weight, this.root.total)})`;
  }

  beforeAndAfter(box) {
    return this.measure.is_baseline ? [box.total, box.other] : [box.other, box.total];
  }

  describe(box) {
    if (!box) return null;
    const lines = [this.nameOf(box)], { unit, against } = this.measure;
    const object = this.data.objects[box.frame], kind = KINDS[this.data.kinds[box.frame]];
    if (kind) lines.push(faint(`${object}, ${kind[0]}`));
    if (against) {
      const [before, after] = this.beforeAndAfter(box);
      const change = !before ? "new" : !after ? "gone" : (after >= before ? "+" : "") + percent(after - before, before);
      return [...lines, `${amount(before, unit)} → ${amount(after, unit)} (${change})`];
    }
    return [...lines, `Total ${this.share(box.total)}`, ...(box.own ? [`Self ${this.share(box.own)}`] : [])];
  }

  boxAt(x, y) {
    return this.rows[Math.floor(y / ROW)]?.find((place) => x >= place.x && x < place.x + place.width)?.box;
  }

  // Where the boxes that are wide enough to see go, by row.
  layOut(width) {
    const rows = [], scale = width / this.focus.total;
    for (let box = this.focus; box; box = box.parent) rows[box.depth] = [{ box, x: 0, width }];
    for (let depth = this.focus.depth; depth < MOST_ROWS; depth++) {
      const row = [];
      for (let { box: parent, x } of rows[depth])
        for (const box of parent.children) {
          if (box.total * scale >= NARROWEST) row.push({ box, x, width: box.total * scale });
          x += box.total * scale;
        }
      if (!row.length) break;
      rows.push(row);
    }
    return rows;
  }

  colourOf(box, palette) {
    if (this.matches) return this.matches[box.frame] ? palette.of(MATCH) : palette.plain;
    if (this.measure.against) return palette.ofChange(...this.beforeAndAfter(box));
    return palette.ofFrame(this.nameOf(box), this.data.kinds[box.frame]);
  }

  draw() {
    this.rows = this.layOut(this.canvas.clientWidth);
    const context = surface(this.canvas, this.rows.length * ROW), palette = new Palette(), ink = themed("ink");
    context.font = `11px ${themed("mono")}`;
    const letter = context.measureText("m").width;
    for (const { box, x, width } of this.rows.flat()) {
      context.globalAlpha = box.depth < this.focus.depth ? 0.55 : 1;
      context.fillStyle = this.colourOf(box, palette);
      context.fillRect(x, box.depth * ROW, width > 2 ? width - 1 : width, ROW - 1);
      const name = this.nameOf(box), room = Math.floor((width - 7) / letter);
      if (room < 3) continue;
      context.fillStyle = ink;
      context.fillText(name.length > room ? `${name.slice(0, room - 1)}…` : name, x + 3, box.depth * ROW + 9, width - 5);
    }
    this.showStatus(palette);
  }

  showStatus(palette) {
    this.focusText.textContent = `${this.nameOf(this.focus)}: ${this.share(this.focus.total)}`;
    this.matchText.textContent =
      this.matches ? `Matched ${this.share(this.stacks.matchingWeight(this.matches, this.weights))}` : "";
    const keys = this.measure.against ? [["costs less", COLDER], ["costs more", HOTTER]]
      : KINDS.filter((kind, number) => kind && this.data.kinds.includes(number));
    this.legend.replaceChildren(...keys.map(([name, hue]) => legendItem(palette.of(hue), name)));
  }

  redraw() {
    this.timeline?.draw();
    this.draw();
  }
}


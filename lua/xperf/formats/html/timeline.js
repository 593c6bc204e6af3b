const LANE = 20, AXIS = 18, MOST_LANES = 100, NARROWEST_BIN = 3;

// What each thread weighed over time. Dragging picks a time, and a click on a name picks that thread.
class Timeline {
  constructor(data, onSelect) {
    Object.assign(this, { data, onSelect });
    this.slices = data.times.reduce((most, time) => Math.max(most, time), 0) + 1;
    this.names = element("div", { className: "lanes" });
    this.canvas = element("canvas", { role: "img", ariaLabel: "Timeline", title: "Drag to pick a time" });
    this.canvas.onpointerdown = (event) => this.drag(event);
    this.element = element("div", { className: "timeline" }, this.names, element("div", {}, this.canvas));
  }

  // Tracks come heaviest first, so the last lane can take all the light ones.
  show(measure) {
    const { tracks, starts, times, weights } = this.data;
    this.lanes = [];
    this.selection = {};
    tracks.forEach((track, index) => {
      if (track.measure !== measure) return;
      if (this.lanes.length < MOST_LANES) this.lanes.push({ ...track, tracks: new Set(), total: 0, bins: new Map() });
      const lane = this.lanes.at(-1);
      lane.tracks.add(index);
      for (let row = starts[index]; row < starts[index + 1]; row++) {
        lane.bins.set(times[row], (lane.bins.get(times[row]) ?? 0) + weights[row]);
        lane.total += weights[row];
      }
    });
    const whole = this.lanes.reduce((sum, lane) => sum + lane.total, 0);
    this.names.replaceChildren(...this.lanes.map((lane) => this.makeButton(lane, whole)));
    this.draw();
  }

  makeButton(lane, whole) {
    const many = lane.tracks.size > 1, name = many ? `${lane.tracks.size} other threads` : lane.name;
    const onclick = () => this.pick({ tracks: this.selection.tracks === lane.tracks ? undefined : lane.tracks });
    return (lane.button = element("button", { onclick, title: name },
      element("span", {}, name), many ? null : faint(lane.tid), faint(percent(lane.total, whole))));
  }

  pick(change) {
    this.selection = { ...this.selection, ...change };
    this.draw();
    this.onSelect(this.selection);
  }

  drag(start) {
    const { canvas, slices } = this;
    const sliceAt = ({ offsetX }) => Math.max(0, Math.min(slices - 1, Math.floor((offsetX / canvas.clientWidth) * slices)));
    const range = (event) => Math.abs(event.offsetX - start.offsetX) < 3 ? { from: undefined, to: undefined }
      : { from: Math.min(sliceAt(start), sliceAt(event)), to: Math.max(sliceAt(start), sliceAt(event)) + 1 };
    canvas.setPointerCapture(start.pointerId);
    canvas.onpointermove = (event) => this.draw({ ...this.selection, ...range(event) });
    canvas.onpointerup = (event) => this.pick(range(event));
    canvas.onlostpointercapture = () => (canvas.onpointermove = canvas.onpointerup = null);
  }

  drawAxis(context, width, height) {
    const duration = this.slices * this.data.timeStep;
    context.font = "11px system-ui, sans-serif";
    for (const time of ticks(duration, Math.max(2, width / 110))) {
      const x = Math.round((time / duration) * width), label = time ? amount(time, "nanoseconds") : "0";
      context.fillStyle = themed("line");
      context.fillRect(x, 2, 1, height);
      context.fillStyle = themed("faint");
      if (x + context.measureText(label).width + 4 < width) context.fillText(label, x + 4, 8);
    }
  }

  draw({ tracks, from, to } = this.selection) {
    const height = AXIS + this.lanes.length * LANE, context = surface(this.canvas, height);
    const width = this.canvas.clientWidth, scale = width / this.slices, merged = Math.ceil(NARROWEST_BIN / scale);
    if (!width) return;
    this.drawAxis(context, width, height);
    const bars = this.lanes.map(({ bins }) => {
      const sums = new Float64Array(Math.ceil(this.slices / merged));
      bins.forEach((weight, slice) => (sums[Math.floor(slice / merged)] += weight));
      return sums;
    });
    const tallest = Math.max(...bars.map((sums) => Math.max(...sums)));
    context.fillStyle = themed("accent");
    this.lanes.forEach((lane, index) => {
      lane.button.ariaPressed = tracks === lane.tracks;
      context.globalAlpha = tracks && tracks !== lane.tracks ? 0.25 : 0.8;
      bars[index].forEach((weight, bin) => {
        const size = weight && Math.max(1, (weight / tallest) * (LANE - 4)), x = Math.round(bin * merged * scale);
        context.fillRect(x, AXIS + (index + 1) * LANE - 2 - size, Math.round((bin + 1) * merged * scale) - x, size);
      });
    });
    if (to === undefined) return;
    context.globalAlpha = 0.25;
    context.fillStyle = themed("pick");
    context.fillRect(from * scale, 0, (to - from) * scale, height);
  }
}


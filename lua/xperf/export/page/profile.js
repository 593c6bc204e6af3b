// One call tree and its samples, unpacked into typed arrays. A page may hold millions of both.
//
// Node 0 is above all stacks, and each node comes just before its callees. A row is what one node weighed in one cell,
// and a cell is one slice of time on one track.

/** By the engine's numbers. */
export const KINDS = ["label", "user", "kernel", "JIT", "inlined"];
export const LABEL = 0;
export const KERNEL = 2;
export const INLINED = 4;

/** Reads numbers of seven bits a byte, lowest first, in which the top bit says that more follow. */
class PackedNumbers {
  /** @param {string} base64 */
  constructor(base64) {
    const native = /** @type {{fromBase64?: (text: string) => Uint8Array}} */ (Uint8Array).fromBase64;
    this.bytes = native ? native(base64) : PackedNumbers.bytesOf(atob(base64));
    this.at = 0;
  }

  /** @param {string} text */
  static bytesOf(text) {
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    return bytes;
  }

  next() {
    let byte = this.bytes[this.at++];
    let value = byte & 127;
    for (let scale = 128; byte > 127; scale *= 128) {
      byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
    }
    return value;
  }
}

/** Rows by cell and cells by track, in the order in which they are added. */
class Rows {
  trackCount = 0;
  cellCount = 0;
  rowCount = 0;

  /**
   * @param {number} tracks
   * @param {{cells: number, rows: number}} room
   */
  constructor(tracks, { cells, rows }) {
    this.firstCells = new Int32Array(tracks + 1);
    this.slices = new Int32Array(cells);
    this.cellWeights = new Float64Array(cells);
    this.firstRows = new Int32Array(cells + 1);
    this.nodes = new Int32Array(rows);
    this.samples = new Uint32Array(rows);
    this.weights = new Float64Array(rows);
  }

  /**
   * @param {number} node
   * @param {number} samples
   * @param {number} weight
   */
  add(node, samples, weight) {
    this.nodes[this.rowCount] = node;
    this.samples[this.rowCount] = samples;
    this.weights[this.rowCount++] = weight;
    this.cellWeights[this.cellCount] += weight;
  }

  /** @param {number} slice */
  endCell(slice) {
    this.slices[this.cellCount++] = slice;
    this.firstRows[this.cellCount] = this.rowCount;
  }

  endTrack() {
    this.firstCells[++this.trackCount] = this.cellCount;
  }
}

/**
 * For each cell of a track: its number of rows, and its slice. A track ends in a 0. For each row: how far on its node
 * is, then twice its samples, plus 1 if its weight follows. Otherwise a sample weighs what one of the last row did.
 * @param {ProfileData} data
 */
function unpackRows(data) {
  const rows = new Rows(data.tracks.length, data.counts);
  const packed = new PackedNumbers(data.rows);
  for (let period = 0; rows.trackCount < data.tracks.length; rows.endTrack()) {
    for (let count = packed.next(); count; count = packed.next()) {
      const slice = packed.next();
      for (let node = 0; count; count--) {
        node += packed.next();
        const code = packed.next();
        const samples = Math.floor(code / 2);
        const weight = code & 1 ? packed.next() : samples * period;
        if (code & 1) period = Math.floor(weight / samples);
        rows.add(node, samples, weight);
      }
      rows.endCell(slice);
    }
  }
  return rows;
}

/**
 * A wait is sampled as it ends. This gives each slice that it lasted through a part of its weight.
 * @param {ProfileData} data
 * @param {Rows} from
 */
function spreadWaits({ tracks, time_step: step = 1 }, from) {
  // Only one wait of a cell can have begun before it, and not before the track's last cell.
  const longest = new Int32Array(from.cellCount);
  const reaches = new Int32Array(from.cellCount);
  tracks.forEach(({ state }, track) => {
    for (let cell = from.firstCells[track], last = 0; state && cell < from.firstCells[track + 1]; cell++) {
      longest[cell] = from.firstRows[cell];
      for (let row = longest[cell]; row < from.firstRows[cell + 1]; row++) {
        if (from.weights[row] > from.weights[longest[cell]]) longest[cell] = row;
      }
      reaches[cell] = Math.min(Math.floor(from.weights[longest[cell]] / step), from.slices[cell] - last);
      last = from.slices[cell];
    }
  });
  const added = reaches.reduce((sum, reach) => sum + reach, 0);
  const rows = new Rows(tracks.length, { cells: from.cellCount + added, rows: from.rowCount + added });
  for (let cell = 0; rows.trackCount < tracks.length; rows.endTrack()) {
    for (; cell < from.firstCells[rows.trackCount + 1]; cell++) {
      for (let back = reaches[cell]; back > 0; back--) {
        rows.add(from.nodes[longest[cell]], 0, step);
        rows.endCell(from.slices[cell] - back);
      }
      for (let row = from.firstRows[cell]; row < from.firstRows[cell + 1]; row++) {
        const moved = row === longest[cell] ? reaches[cell] * step : 0;
        rows.add(from.nodes[row], from.samples[row], from.weights[row] - moved);
      }
      rows.endCell(from.slices[cell]);
    }
  }
  return rows;
}

export class Profile {
  /** @param {ProfileData} data */
  constructor(data) {
    const { nodes } = data.counts;
    this.data = data;
    this.names = data.functions.names;
    this.nodeCount = nodes;
    this.parents = new Int32Array(nodes);
    this.frames = new Int32Array(nodes);
    this.functions = new Int32Array(nodes);
    this.kinds = new Uint8Array(nodes);
    /** One past each node's last callee. */
    this.ends = new Int32Array(nodes);
    this.unpackTree();

    const unpacked = unpackRows(data);
    const rows = data.tracks.some((track) => track.state) ? spreadWaits(data, unpacked) : unpacked;
    this.firstCells = rows.firstCells;
    this.slices = rows.slices;
    this.cellWeights = rows.cellWeights;
    this.firstRows = rows.firstRows;
    this.rowNodes = rows.nodes;
    this.rowSamples = rows.samples;
    this.rowWeights = rows.weights;
    this.sliceCount = this.slices.reduce((most, slice) => Math.max(most, slice), 0) + 1;

    /** A function that is inlined in one place and called in another counts as called. */
    this.functionKinds = new Uint8Array(this.names.length).fill(INLINED);
    data.frames.functions.forEach((number, frame) => {
      this.functionKinds[number] = Math.min(this.functionKinds[number], data.frames.kinds[frame]);
    });
    this.states = [...new Set(data.tracks.flatMap((track) => track.state ?? []))];
    this.languages = [...new Set(data.classes.flatMap((each) => each.language ?? []))].sort();
    /** @type {Map<string, number[]>} */
    this.byName = new Map();
    this.names.forEach((name, number) => this.byName.set(name, [...(this.byName.get(name) ?? []), number]));
  }

  // For each node but the first: how far back its parent is, and its frame.
  unpackTree() {
    const { parents, frames, functions, kinds, ends, nodeCount } = this;
    const packed = new PackedNumbers(this.data.tree);
    functions[0] = -1;
    for (let node = 1; node < nodeCount; node++) {
      parents[node] = node - packed.next();
      frames[node] = packed.next();
      functions[node] = this.data.frames.functions[frames[node]];
      kinds[node] = this.data.frames.kinds[frames[node]];
    }
    for (let node = nodeCount - 1; node >= 0; node--) {
      ends[node] ||= node + 1;
      ends[parents[node]] ||= ends[node];
    }
  }

  /** @param {number} number A function's. */
  objectOf(number) {
    return this.data.strings[this.data.functions.objects[number]];
  }

  /** @param {number} node */
  classOf(node) {
    return this.data.frames.classes[this.frames[node]];
  }

  /**
   * The function that a table's cell names.
   * @param {string} text
   * @param {string[]} row All the cells beside it, one of which may be its object.
   */
  functionIn(text, row) {
    const label = text.replace(/^\s*\[.\] /, "").replace(/ \(inlined\)$/, "");
    const unnamed = label === "[unknown]" && row.map((object) => `[${object}]`).find((each) => this.byName.has(each));
    const name = unnamed || label;
    const namesakes = (this.byName.get(name) ?? []).filter((number) => this.functionKinds[number] !== LABEL);
    return namesakes.find((number) => row.includes(this.objectOf(number))) ?? namesakes.at(0);
  }

  /**
   * @param {Iterable<number>} numbers Of functions.
   * @returns {Uint8Array} 1 for each of them.
   */
  flags(numbers) {
    const flags = new Uint8Array(this.names.length);
    for (const number of numbers) flags[number] = 1;
    return flags;
  }

  /**
   * Adds each node's amount to its callers', in place.
   * @param {Float64Array} amounts
   */
  sumUp(amounts) {
    const { parents } = this;
    for (let node = this.nodeCount - 1; node > 0; node--) amounts[parents[node]] += amounts[node];
    return amounts;
  }
}

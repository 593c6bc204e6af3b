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

export class Profile {
  /** @param {ProfileData} data */
  constructor(data) {
    const { nodes, cells, rows } = data.counts;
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

    this.firstCells = new Int32Array(data.tracks.length + 1);
    this.slices = new Int32Array(cells);
    this.cellWeights = new Float64Array(cells);
    this.firstRows = new Int32Array(cells + 1);
    this.rowNodes = new Int32Array(rows);
    this.rowSamples = new Uint32Array(rows);
    this.rowWeights = new Float64Array(rows);
    this.unpackRows();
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

  // For each cell of a track: its number of rows, and its slice. A track ends in a 0. For each row: how far on its node
  // is, then twice its samples, plus 1 if its weight follows. Otherwise a sample weighs what one of the last row did.
  unpackRows() {
    const { rowNodes, rowSamples, rowWeights } = this;
    const packed = new PackedNumbers(this.data.rows);
    let cell = 0;
    let row = 0;
    let period = 0;
    for (let track = 0; track < this.data.tracks.length; track++) {
      for (let count = packed.next(); count; count = packed.next()) {
        this.slices[cell] = packed.next();
        let sum = 0;
        for (let node = 0, end = row + count; row < end; row++) {
          node += packed.next();
          const code = packed.next();
          const samples = Math.floor(code / 2);
          const weight = code & 1 ? packed.next() : samples * period;
          if (code & 1) period = Math.floor(weight / samples);
          rowNodes[row] = node;
          rowSamples[row] = samples;
          rowWeights[row] = weight;
          sum += weight;
        }
        this.cellWeights[cell++] = sum;
        this.firstRows[cell] = row;
      }
      this.firstCells[track + 1] = cell;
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

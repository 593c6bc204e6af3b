// The boxes of a flame graph. A box stands for all the nodes that the same functions lead to, whatever their lines and
// whatever is hidden between them. Only those that get drawn are made.

/** @import { Selection } from "./selection.js" */

export class Box {
  /** @type {Box[] | undefined} */
  #children;

  /**
   * @param {number} number Its function; -1 for the root.
   * @param {Box | undefined} parent
   * @param {(box: Box) => Box[]} expand
   */
  constructor(number, parent, expand) {
    this.function = number;
    this.parent = parent;
    this.expand = expand;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** One of the frames that it shows. */
    this.node = 0;
    /** @type {number[]} Going down, the nodes that it shows. Going up, those at which its stacks end. */
    this.nodes = [];
    /** @type {number[]} Going up, how far each of those stacks has been followed. */
    this.reached = [];
    this.weight = 0;
  }

  get children() {
    this.#children ??= this.expand(this);
    return this.#children;
  }

  /** @returns {number[]} The functions from the root to it. */
  get path() {
    return this.parent ? [...this.parent.path, this.function] : [];
  }

  /** @param {Float64Array} amounts By node. */
  sum(amounts) {
    return this.nodes.reduce((total, node) => total + amounts[node], 0);
  }
}

/**
 * @param {Map<number, Box>} boxes By function.
 * @param {Box} parent
 * @param {number} number
 * @param {number} node
 */
function childFor(boxes, parent, number, node) {
  let box = boxes.get(number);
  if (!box) {
    box = new Box(number, parent, parent.expand);
    box.node = node;
    boxes.set(number, box);
  }
  return box;
}

/**
 * From the outermost frames to their callees, in the order of their names.
 * @param {Selection} selection
 */
function calleeBoxes({ profile, shape, weights, others }) {
  const { functions, ends } = profile;
  const root = new Box(-1, undefined, (parent) => {
    /** @type {Map<number, Box>} */
    const boxes = new Map();
    for (const above of parent.nodes) {
      for (let node = above + 1; node < ends[above];) {
        const counts = weights.total[node] || others?.total[node];
        const isShown = shape.shown[node] === node;
        if (counts && isShown) {
          const box = childFor(boxes, parent, functions[node], node);
          box.nodes.push(node);
          box.weight += weights.total[node];
        }
        node = counts && !isShown ? node + 1 : ends[node];
      }
    }
    return [...boxes.values()].sort((a, b) => a.function - b.function);
  });
  root.nodes = [0];
  return root;
}

/**
 * From where the samples fell to the callers, heaviest first.
 * @param {Selection} selection
 */
function callerBoxes({ profile, shape, weights, others }) {
  const { functions, parents, nodeCount } = profile;
  const root = new Box(-1, undefined, (parent) => {
    /** @type {Map<number, Box>} */
    const boxes = new Map();
    const { nodes, reached } = parent;
    /** @type {Box | undefined} */
    let box;
    for (let i = 0; i < nodes.length; i++) {
      const at = reached[i];
      if (!at) continue;
      if (box?.function !== functions[at]) box = childFor(boxes, parent, functions[at], at);
      box.nodes.push(nodes[i]);
      box.reached.push(shape.shown[parents[at]]);
      box.weight += weights.own[nodes[i]];
    }
    return [...boxes.values()].sort((a, b) => b.weight - a.weight || a.function - b.function);
  });
  for (let node = 1; node < nodeCount; node++) {
    if (!weights.own[node] && !others?.own[node]) continue;
    root.nodes.push(node);
    root.reached.push(shape.shown[node]);
  }
  return root;
}

/** @param {Selection} selection */
export function boxesOf(selection) {
  const root = selection.view.invert ? callerBoxes(selection) : calleeBoxes(selection);
  root.weight = selection.weights.total[0];
  return root;
}

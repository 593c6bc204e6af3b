// Which frames are shown, and which stacks are wanted. Each function here is one pass over the tree, from the top.
import { INLINED, LABEL } from "./profile.js";

/** @import { Profile } from "./profile.js" */
/** @import { View } from "./view.js" */

/**
 * @typedef {object} Shape
 * @property {Int32Array} shown For each node, the nearest one that is shown: itself or a caller.
 * @property {Int32Array} billed Whose own cost a sample there is: inlined code belongs to the function that holds it.
 */

/**
 * Hides, prunes and collapses as the stack flags do.
 * @param {Profile} profile
 * @param {Pick<View, "hide" | "prune" | "collapse">} view
 * @returns {Shape}
 */
export function shapeOf(profile, { hide, prune, collapse }) {
  const { parents, functions, kinds, ends, nodeCount } = profile;
  const hidden = profile.flags(hide);
  const pruned = profile.flags(prune);
  const shown = new Int32Array(nodeCount);
  const billed = new Int32Array(nodeCount);
  const hasHolder = new Uint8Array(nodeCount);
  for (let node = 1; node < nodeCount; node++) {
    const parent = parents[node];
    const own = functions[node];
    const repeats = collapse && own === functions[shown[parent]] && kinds[node] !== LABEL;
    const isHeld = kinds[node] === INLINED && hasHolder[parent];
    shown[node] = hidden[own] || repeats ? shown[parent] : node;
    billed[node] = hidden[own] || isHeld ? billed[parent] : node;
    hasHolder[node] = isHeld || !hidden[own] ? 1 : 0;
    if (pruned[own]) {
      shown.fill(shown[node], node, ends[node]);
      billed.fill(billed[node], node, ends[node]);
      node = ends[node] - 1;
    }
  }
  return { shown, billed };
}

/**
 * @param {Profile} profile
 * @param {Iterable<number>} numbers Of functions.
 * @param {Shape} [shape] Frames that it does not show are then passed over.
 * @returns {Uint8Array} 1 for each node whose stack passes through one of them.
 */
export function passingThrough(profile, numbers, shape) {
  const { functions, ends, nodeCount } = profile;
  const wanted = profile.flags(numbers);
  const marks = new Uint8Array(nodeCount);
  for (let node = 1; node < nodeCount; node++) {
    if (!wanted[functions[node]] || (shape && shape.shown[node] !== node)) continue;
    marks.fill(1, node, ends[node]);
    node = ends[node] - 1;
  }
  return marks;
}

/**
 * @param {Profile} profile
 * @param {Shape} shape
 * @param {number[]} path Functions, outermost first.
 * @returns {Uint8Array} 1 for each node whose stack starts so.
 */
export function startingWith(profile, { shown }, path) {
  const { parents, functions, ends, nodeCount } = profile;
  const marks = new Uint8Array(nodeCount);
  const matched = new Int32Array(nodeCount);
  for (let node = 1; node < nodeCount; node++) {
    const before = matched[parents[node]];
    const isShown = shown[node] === node;
    const strays = isShown && functions[node] !== path[before];
    matched[node] = isShown ? before + 1 : before;
    if (!strays && matched[node] < path.length) continue;
    if (!strays) marks.fill(1, node, ends[node]);
    node = ends[node] - 1;
  }
  return marks;
}

/**
 * @param {Profile} profile
 * @param {Shape} shape
 * @param {number[]} path Functions, innermost first.
 * @returns {Uint8Array} 1 for each node whose stack ends so.
 */
export function endingWith(profile, { shown }, path) {
  const { parents, functions, nodeCount } = profile;
  const marks = new Uint8Array(nodeCount);
  for (let node = 1; node < nodeCount; node++) {
    let matched = 0;
    for (let at = shown[node]; at && functions[at] === path[matched]; at = shown[parents[at]]) matched++;
    marks[node] = matched === path.length ? 1 : 0;
  }
  return marks;
}

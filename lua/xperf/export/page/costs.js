// Sums the selected stacks by function, caller, line or row of a table. Recursion counts once in every total: a frame
// is passed over while another of its class is among its callers.
import { LABEL } from "./profile.js";

/** @import { Profile } from "./profile.js" */
/** @import { Weights } from "./selection.js" */
/** @import { Shape } from "./shape.js" */

/** Totals and own costs by class, for some of the tree at a time. */
export class Costs {
  /** @type {number[]} The classes that have a cost. */
  used = [];

  /**
   * @param {Profile} profile
   * @param {Shape} shape
   * @param {Int32Array} classes By node; -1 for frames that are of none.
   * @param {number} classCount
   */
  constructor(profile, shape, classes, classCount) {
    this.profile = profile;
    this.shape = shape;
    this.classes = classes;
    this.total = new Float64Array(classCount);
    this.own = new Float64Array(classCount);
    this.countedUntil = new Int32Array(classCount);
  }

  /**
   * Adds the stacks below a node.
   * @param {number} top
   * @param {Weights} weights
   */
  add(top, weights) {
    const { classes, total, own, countedUntil } = this;
    const { ends } = this.profile;
    const { shown, billed } = this.shape;
    for (let node = top + 1, end = ends[top]; node < end; node++) {
      if (!weights.total[node]) {
        node = ends[node] - 1;
        continue;
      }
      const number = classes[node];
      if (number >= 0 && shown[node] === node && countedUntil[number] <= node) {
        if (!countedUntil[number]) this.used.push(number);
        countedUntil[number] = ends[node];
        total[number] += weights.total[node];
      }
      if (weights.own[node] && classes[billed[node]] >= 0) own[classes[billed[node]]] += weights.own[node];
    }
    return this;
  }

  clear() {
    for (const number of this.used) this.total[number] = this.own[number] = this.countedUntil[number] = 0;
    this.used = [];
  }
}

/**
 * @param {Profile} profile
 * @param {Shape} shape
 * @param {Weights} weights
 */
export function costsByFunction(profile, shape, weights) {
  return new Costs(profile, shape, profile.functions, profile.names.length).add(0, weights);
}

/** Weights by some number, in which a stack counts once for each. */
class Tally {
  /** @type {Map<number, {weight: number, until: number}>} */
  entries = new Map();

  /**
   * @param {number} key
   * @param {number} weight
   * @param {number} node
   * @param {number} end
   */
  add(key, weight, node, end) {
    const entry = this.entries.get(key) ?? { weight: 0, until: 0 };
    if (entry.until > node) return;
    entry.weight += weight;
    entry.until = end;
    this.entries.set(key, entry);
  }

  /** @param {number} key */
  of(key) {
    return this.entries.get(key)?.weight ?? 0;
  }
}

/**
 * One function's costs, with all its calls merged. Callers and callees go by function, and lines by frame.
 * @param {Profile} profile
 * @param {Shape} shape
 * @param {Weights} weights
 * @param {number} number
 */
export function detailsOf(profile, { shown, billed }, weights, number) {
  const { functions, parents, frames, kinds, ends, nodeCount } = profile;
  const details = {
    total: 0, own: 0, innermost: 0,
    callers: new Tally(), callees: new Tally(), lines: new Tally(), ownLines: new Tally(),
  };
  for (let top = 1; top < nodeCount; top++) {
    if (functions[top] !== number || shown[top] !== top) continue;
    details.total += weights.total[top];
    for (let node = top; node < ends[top]; node++) {
      const total = weights.total[node];
      if (!total) {
        node = ends[node] - 1;
        continue;
      }
      const own = weights.own[node];
      if (own) {
        const isBilled = functions[billed[node]] === number;
        const isInnermost = functions[shown[node]] === number;
        if (isBilled) details.own += own;
        if (isInnermost) details.innermost += own;
        if (isBilled || isInnermost) details.ownLines.add(frames[(isBilled ? billed : shown)[node]], own, node, node);
      }
      if (functions[node] === number) details.lines.add(frames[node], total, node, ends[node]);
      if (shown[node] !== node) continue;
      const caller = shown[parents[node]];
      if (functions[caller] === number) details.callees.add(functions[node], total, node, ends[node]);
      if (functions[node] === number && kinds[caller] !== LABEL) {
        details.callers.add(functions[caller], total, node, ends[node]);
      }
    }
    top = ends[top] - 1;
  }
  return details;
}

// What the reader has chosen. It lives in the address, so that a reload or a link restores it and Back undoes a step.

/**
 * Functions are given by their numbers, which never change within one page.
 * @typedef {object} View
 * @property {number} profile
 * @property {number} measure From 1; 0 for the profile's first.
 * @property {string[]} threads
 * @property {string[]} states
 * @property {number[]} time Nothing, or its start and end in seconds.
 * @property {string} search
 * @property {number[]} zoom The functions that stacks have to start with.
 * @property {number[]} zoomUp Those that they have to end with, from the innermost.
 * @property {number[]} focus
 * @property {number[]} ignore
 * @property {number[]} hide
 * @property {number[]} prune
 * @property {boolean} collapse
 * @property {boolean} invert
 * @property {number[]} function Nothing, or the one whose details are shown.
 * @property {string} colour
 * @property {string} shares
 * @property {string[]} sort For each table that has been sorted: "TABLE:COLUMN", with a minus sign for largest first.
 * @property {string[]} filter For each table whose rows are filtered: "TABLE:TEXT".
 */

/** @type {Readonly<View>} */
export const WHOLE_VIEW = {
  profile: 0, measure: 0, threads: [], states: [], time: [], search: "", zoom: [], zoomUp: [], focus: [], ignore: [],
  hide: [], prune: [], collapse: false, invert: false, function: [], colour: "", shares: "", sort: [], filter: [],
};
const LISTS_OF_TEXT = ["threads", "states", "sort", "filter"];

/** @param {string} text */
const numbersIn = (text) => text.split("_").map(Number).filter((number) => number >= 0 && number < Infinity);

/** @returns {View} */
function viewInAddress() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(WHOLE_VIEW).map(([name, usual]) => {
    const text = parameters.get(name);
    if (text === null || text === "") return [name, usual];
    if (LISTS_OF_TEXT.includes(name)) return [name, parameters.getAll(name)];
    if (Array.isArray(usual)) return [name, numbersIn(text)];
    if (typeof usual === "number") return [name, numbersIn(text)[0] ?? usual];
    return [name, typeof usual === "boolean" ? true : text];
  });
  return Object.fromEntries(entries);
}

/** @param {View} view */
function addressOf(view) {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(view)) {
    if (!Array.isArray(value)) {
      if (value) parameters.set(name, String(value));
    } else if (LISTS_OF_TEXT.includes(name)) {
      value.forEach((text) => parameters.append(name, String(text)));
    } else if (value.length) {
      parameters.set(name, value.join("_"));
    }
  }
  return `#${parameters}`;
}

export class Navigation {
  /** @param {(view: View) => void} show Is called after each change. */
  constructor(show) {
    this.show = show;
    this.view = viewInAddress();
    addEventListener("popstate", () => {
      this.view = viewInAddress();
      show(this.view);
    });
  }

  /**
   * @param {Partial<View>} change
   * @param {string} [typing] Names the field being typed in. A run of changes from one field is one step.
   */
  go(change, typing) {
    const view = { ...this.view, ...change };
    if (addressOf(view) === addressOf(this.view)) return;
    this.view = view;
    const steps = history.state?.steps ?? 0;
    if (typing && history.state?.typing === typing) history.replaceState(history.state, "", addressOf(view));
    else history.pushState({ steps: steps + 1, typing }, "", addressOf(view));
    this.show(view);
  }

  /**
   * Adds a value to one of the view's lists, or takes it out if it is there.
   * @template {"threads" | "states" | "focus" | "ignore" | "hide" | "prune"} Name
   * @param {Name} name
   * @param {View[Name][number]} value
   */
  toggle(name, value) {
    const values = /** @type {(string | number)[]} */ (this.view[name]);
    this.go({ [name]: values.includes(value) ? values.filter((other) => other !== value) : [...values, value] });
  }

  /**
   * Undoes the last step. A view that came from a link has no steps before it, and loses one part instead.
   * @param {Partial<View>} [lastPart]
   */
  undo(lastPart) {
    if (history.state?.steps) {
      history.back();
    } else if (lastPart) {
      this.view = { ...this.view, ...lastPart };
      history.replaceState(null, "", addressOf(this.view));
      this.show(this.view);
    }
  }
}

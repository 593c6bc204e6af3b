// The colours of frames and lanes, in the light or the dark theme.
import { themed } from "./dom.js";

/** @type {Record<string, number>} */
const HUES = {
  user: 32, native: 32, kernel: 205, JIT: 130, inlined: 52,
  running: 32, runnable: 352, sleeping: 205, io: 275,
  "costs more": 4, "costs less": 216, match: 300,
  python: 130, java: 265, node: 88, javascript: 88,
};

/** @param {string} text */
function hashOf(text) {
  let hash = 0;
  for (let i = 0; i < text.length && i < 64; i++) hash = (hash * 31 + text.charCodeAt(i)) % 9973;
  return hash;
}

export class Palette {
  constructor() {
    this.saturation = Number(themed("frame-saturation"));
    this.lightness = Number(themed("frame-lightness"));
    this.plain = this.shade(0, 0, 0.55);
  }

  /**
   * @param {number} hue
   * @param {number} strength
   * @param {number} fade From 0 to 1, towards the page's own lightness.
   */
  shade(hue, strength = 1, fade = 0) {
    const page = this.lightness > 50 ? 96 : 18;
    return `hsl(${hue} ${this.saturation * strength}% ${this.lightness + fade * (page - this.lightness)}%)`;
  }

  /**
   * @param {string} category A kind of frame, a language or a state.
   * @param {string} [name] A function keeps its own shade of that colour, wherever it appears.
   */
  of(category, name) {
    const hue = Object.hasOwn(HUES, category) ? HUES[category] : 80 + (hashOf(category) % 100);
    if (name === undefined) return this.shade(hue);
    const hash = hashOf(name);
    return this.shade(hue + (hash % 21) - 10, 1, (hash % 7) / 22);
  }

  /**
   * Lanes are thin, and need stronger colours.
   * @param {string} state
   */
  ofLane(state) {
    return `hsl(${HUES[state] ?? 130} 72% ${state === "sleeping" ? this.lightness + 6 : 54}%)`;
  }

  /**
   * @param {number} before
   * @param {number} after
   */
  ofChange(before, after) {
    const change = (after - before) / Math.max(before, after);
    const strength = Math.min(1, Math.abs(change) * 2);
    return this.shade(HUES[change > 0 ? "costs more" : "costs less"], strength, 0.55 * (1 - strength));
  }
}

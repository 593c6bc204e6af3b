// The selection in words, part by part.
import { shorten } from "./names.js";

/** @import { Selection } from "./selection.js" */
/** @import { View } from "./view.js" */

/**
 * @typedef {object} Part
 * @property {string} text
 * @property {Partial<View>} without The change that removes it.
 * @property {string} [flag] What asks `xperf report` for the same.
 */

const PART_ROOM = 40;
const NAMED_THREADS = 4;
/** @type {["focus" | "ignore" | "hide" | "prune", string][]} */
const SHAPE_WORDS = [["focus", "Through"], ["ignore", "Not through"], ["hide", "Hiding"], ["prune", "Pruned below"]];

/**
 * @template T
 * @param {T[]} values
 * @param {T} value
 */
const without = (values, value) => values.filter((other) => other !== value);

/**
 * @param {Selection} selection
 * @returns {Part[]}
 */
function threadParts({ profile, view: { threads } }) {
  if (threads.length > NAMED_THREADS) return [{ text: `${threads.length} threads`, without: { threads: [] } }];
  return threads.map((id) => {
    const thread = profile.data.tracks.find((track) => track.thread?.id === id)?.thread;
    const text = thread ? `Thread ${thread.name} ${thread.tid}` : `Thread ${id}`;
    return { text, without: { threads: without(threads, id) }, flag: thread && `--tid ${thread.tid}` };
  });
}

/**
 * @param {Selection} selection
 * @returns {Part[]}
 */
export function partsOf(selection) {
  const { profile, view } = selection;
  /** @param {number} number */
  const nameOf = (number) => shorten(profile.names[number] ?? "?", PART_ROOM);
  const parts = threadParts(selection);
  if (view.time.length === 2) {
    const { clock } = profile.data;
    const flag = clock === undefined ? undefined : `--time ${view.time.map((time) => (clock + time).toFixed(6))}`;
    parts.push({ text: `From ${view.time[0]} s to ${view.time[1]} s`, without: { time: [] }, flag });
  }
  for (const state of view.states) {
    const flag = `--where state=${state}`;
    parts.push({ text: `State ${state}`, without: { states: without(view.states, state) }, flag });
  }
  for (const [action, words] of SHAPE_WORDS) {
    for (const number of view[action]) {
      const flag = `--${action} '${profile.names[number]}'`;
      parts.push({ text: `${words} ${nameOf(number)}`, without: { [action]: without(view[action], number) }, flag });
    }
  }
  if (view.collapse) {
    parts.push({ text: "Recursion collapsed", without: { collapse: false }, flag: "--collapse-recursion" });
  }
  if (view.search) {
    const isExact = profile.byName.has(view.search);
    const text = isExact ? `Through ${shorten(view.search, PART_ROOM)}` : `Through names that match “${view.search}”`;
    parts.push({ text, without: { search: "" } });
  }
  const down = selection.zoomPath(false);
  const up = selection.zoomPath(true);
  if (down.length) parts.push({ text: `Zoomed to ${nameOf(down[down.length - 1])}`, without: { zoom: [] } });
  if (up.length) {
    const from = up.length > 1 ? `, called from ${nameOf(up[up.length - 1])}` : "";
    parts.push({ text: `Ending in ${nameOf(up[0])}${from}`, without: { zoomUp: [] } });
  }
  return parts;
}

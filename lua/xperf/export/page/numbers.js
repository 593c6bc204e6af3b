// Quantities as text, and round values for axes.

/** @type {Record<Unit, [number, string[]]>} */
const SCALES = {
  nanoseconds: [1000, [" ns", " µs", " ms", " s"]],
  bytes: [1024, [" B", " KiB", " MiB", " GiB", " TiB"]],
  count: [1000, ["", "k", "M", "G", "T"]],
};

/**
 * @param {number} value
 * @param {Unit} unit
 */
export function amount(value, unit = "count") {
  const [base, suffixes] = SCALES[unit];
  let step = 0;
  for (; Math.abs(value) >= base && step < suffixes.length - 1; step++) value /= base;
  return Number(value.toPrecision(4)) + suffixes[step];
}

/**
 * @param {number} part
 * @param {number} whole
 */
export const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;

const COUNTS = new Intl.NumberFormat("en");

/** @param {number} count */
export const withCommas = (count) => COUNTS.format(count);

/**
 * @param {number} before
 * @param {number} after
 */
export function growth(before, after) {
  if (!before) return after ? "new" : "none";
  if (!after) return "gone";
  return (after >= before ? "+" : "") + percent(after - before, before);
}

/**
 * Round values from 0 up to a limit.
 * @param {number} limit
 * @param {number} count About how many.
 */
export function ticks(limit, count) {
  const rough = limit / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  return Array.from({ length: Math.floor(limit / step) + 1 }, (_, i) => i * step);
}

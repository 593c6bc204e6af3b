// Text only ever enters the page as text nodes, or as letters on a canvas.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child != null));
  return made;
}

const faint = (text) => element("span", { className: "faint" }, text);
const toolbar = (...children) => element("div", { className: "bar" }, ...children);
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function legendItem(colour, text) {
  const swatch = element("span", { className: "swatch" });
  swatch.style.background = colour;
  return element("span", { className: "faint" }, swatch, text);
}

const UNITS = {
  nanoseconds: [1000, [" ns", " µs", " ms", " s"]],
  bytes: [1024, [" B", " KiB", " MiB", " GiB", " TiB"]],
  count: [1000, ["", "k", "M", "G", "T"]],
};

function amount(value, unit = "count") {
  const [base, suffixes] = UNITS[unit];
  let step = 0;
  for (; Math.abs(value) >= base && step < suffixes.length - 1; step++) value /= base;
  return Number(value.toPrecision(4)) + suffixes[step];
}

const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;

// Whether each text matches, in any letter case. Names are full of brackets and stars, so the query is a regular
// expression only if no text holds it as it stands.
function search(query, texts) {
  const lower = query.toLowerCase(), found = texts.map((text) => text.toLowerCase().includes(lower));
  if (found.includes(true)) return found;
  try {
    const pattern = new RegExp(query, "i");
    return texts.map((text) => pattern.test(text));
  } catch {
    return found;
  }
}

// Round values from 0 up to `limit`, about `count` of them.
function ticks(limit, count) {
  const rough = limit / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  return Array.from({ length: Math.floor(limit / step) + 1 }, (_, i) => i * step);
}

// A cleared context that draws in CSS pixels.
function surface(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

function whenLooksChange(draw) {
  addEventListener("resize", draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}

const tip = element("div", { className: "tip", hidden: true });

// `describe` gives a heading and further lines for a point of the canvas, or nothing.
function addTips(canvas, describe) {
  canvas.onmouseleave = () => (tip.hidden = true);
  canvas.onmousemove = (event) => {
    const [heading, ...lines] = describe(event.offsetX, event.offsetY) ?? [];
    tip.hidden = heading === undefined;
    tip.replaceChildren(element("b", {}, heading), ...lines.map((line) => element("div", {}, line)));
    tip.style.left = "0";
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24))}px`;
    const below = event.clientY + 16;
    tip.style.top = `${below + tip.offsetHeight < innerHeight ? below : event.clientY - tip.offsetHeight - 8}px`;
  };
}


// Makes elements and canvases. Text only ever enters the page as text nodes, or as letters on a canvas.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  fill(made, ...children);
  return made;
}

/**
 * Replaces an element's children. If one of them had the keyboard's focus, its successor or the element gets it.
 * @param {HTMLElement} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  const hadFocus = parent.contains(document.activeElement) && parent !== document.activeElement;
  const label = hadFocus && document.activeElement?.textContent;
  parent.replaceChildren(...children.filter((child) => child !== null && child !== undefined && child !== false));
  if (!hadFocus || parent.contains(document.activeElement)) return;
  const successor = [...parent.querySelectorAll("button")].find((other) => other.textContent === label);
  if (!successor) parent.tabIndex = -1;
  (successor ?? parent).focus({ preventScroll: true });
}

/** @param {string} text */
export const faint = (text) => element("span", { className: "faint" }, text);

/** @param {...Child} children */
export const toolbar = (...children) => element("div", { className: "bar" }, ...children);

/**
 * @param {string} text
 * @param {() => void} onclick
 * @param {Partial<HTMLButtonElement>} properties
 */
export const button = (text, onclick, properties = {}) => element("button", { onclick, ...properties }, text);

/**
 * @param {string} label
 * @param {[string, string][]} choices Pairs of a value and its text.
 * @param {(value: string) => void} onChoice
 */
export function menu(label, choices, onChoice) {
  const made = element("select", { ariaLabel: label, title: label });
  made.append(...choices.map(([value, text]) => new Option(text, value)));
  made.onchange = () => onChoice(made.value);
  return made;
}

/** @param {string} colour */
export function swatch(colour) {
  const made = element("span", { className: "swatch" });
  made.style.background = colour;
  return made;
}

/**
 * The value of one of the style sheet's variables.
 * @param {string} name
 */
export const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/**
 * Clears a canvas, and gives a context that draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 */
export function surface(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

export const tip = element("div", { className: "tip", hidden: true, ariaHidden: "true" });

/**
 * Shows a heading and further lines beside a point of the window, or with no lines hides them.
 * @param {string[] | undefined} lines
 * @param {number} x
 * @param {number} y
 */
export function showTip(lines, x = 0, y = 0) {
  tip.hidden = !lines;
  if (!lines) return;
  fill(tip, ...lines.map((line, index) => element(index ? "div" : "b", {}, line)));
  tip.style.left = "0"; // so that its width does not depend on where it was
  tip.style.left = `${Math.max(0, Math.min(x + 12, innerWidth - tip.offsetWidth - 24))}px`;
  const below = y + 16;
  tip.style.top = `${below + tip.offsetHeight < innerHeight ? below : y - tip.offsetHeight - 16}px`;
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {(x: number, y: number) => string[] | undefined} describe
 */
export function addTips(canvas, describe) {
  canvas.onmouseleave = () => showTip(undefined);
  canvas.onmousemove = (event) => showTip(describe(event.offsetX, event.offsetY), event.clientX, event.clientY);
}

export const announcer = element("div", { className: "unseen", role: "status" });

/**
 * Has screen readers say something.
 * @param {string} text
 */
export function announce(text) {
  announcer.textContent = text;
}

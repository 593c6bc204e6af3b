// Uses pages in headless Chromium, and prints what it saw as JSON: browse.js CHROMIUM SCENES.json
//
// The file has a scene for each name: { url, steps }. A step is the name of an action below, then its arguments. Each
// scene's result has what its `look`, `tip` and other observing steps saw, under the names that they were given.
const { readFileSync } = require("node:fs");
const { chromium } = require("playwright-core");

const FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
  + "--disable-component-update --disable-sync";
const ROW = 18;

const boundsOf = (page, selector) => page.evaluate((wanted) => {
  const element = [...document.querySelectorAll(wanted)].at(-1);
  element.scrollIntoView({ block: "nearest" });
  return element.getBoundingClientRect().toJSON();
}, selector);
const tipLines = (page) =>
  page.evaluate(() => [...document.querySelector(".tip").children].map((line) => line.textContent));

// A point in the flame graph: a part of its width, and a row from the top.
async function pointAt(page, part, row) {
  const { x, y, width } = await boundsOf(page, ".graph canvas");
  return [x + part * width, y + (row + 0.5) * ROW];
}

// Runs in the page: all that it says in words.
function describePage() {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const texts = (selector, root) => all(selector, root).map((element) => element.textContent);
  const rowsOf = (root) => all("tbody tr", root).map((row) => texts("td", row));
  const panel = document.querySelector(".panel:not([hidden])");
  const { activeElement } = document;
  return {
    title: texts("h1")[0],
    facts: Object.fromEntries(all("dl div").map((fact) => texts("dt, dd", fact))),
    weight: texts(".weight")[0],
    selected: texts(".chip"),
    matches: texts(".matches button"),
    lanes: all(".lanes button").map((lane) => texts("span", lane)),
    states: texts(".states button"),
    legend: texts(".flame .legend > span"),
    pressed: texts(".flame > .bar button[aria-pressed=true]"),
    tables: all("section.table").map((table) => ({
      remark: texts(".bar .faint", table)[0], columns: texts("th", table), rows: rowsOf(table),
    })),
    function: panel && {
      name: texts("h2 code", panel)[0],
      costs: texts(".summary b", panel),
      ...Object.fromEntries(all(".lists > div", panel).map((list) => [list.classList[0], rowsOf(list)])),
    },
    plots: texts(".plot h2"),
    spoken: texts("[role=status]")[0],
    focus: activeElement.ariaLabel ?? activeElement.textContent,
    unlabelled: all("button, input, select, canvas")
      .filter((control) => !control.ariaLabel && !control.textContent).length,
    markup: all("img, script").length,
    background: getComputedStyle(document.body).backgroundColor,
    address: location.hash,
  };
}

// Going back and forth in history shows its result a moment later.
async function awaitingHistory(page, act) {
  await page.evaluate(() => void (window.moved = new Promise((done) => addEventListener("popstate", done))));
  await act();
  await page.evaluate(() => window.moved);
}

const actions = {
  // With the mouse, on the first button whose text holds the name. Playwright's own click costs many times as much.
  async click(page, name) {
    const point = await page.evaluate((wanted) => {
      const buttons = [...document.querySelectorAll("button")].filter((button) => button.textContent.includes(wanted));
      const button = buttons.find(({ textContent }) => textContent === wanted) ?? buttons[0];
      if (!button) throw new Error(`there is no button '${wanted}'`);
      button.scrollIntoView({ block: "nearest" });
      const { x, y, width, height } = button.getBoundingClientRect();
      return [x + width / 2, y + height / 2];
    }, name);
    await page.mouse.click(...point);
  },
  frame: async (page, part, row) => page.mouse.click(...(await pointAt(page, part, row))),
  type: (page, label, text) => page.getByLabel(label).first().fill(text),
  choose: (page, label, text) => page.getByLabel(label).selectOption({ label: text }),
  async keys(page, ...keys) {
    for (const key of keys) await page.keyboard.press(key);
  },
  async tabTo(page, label) {
    const isThere = () => page.evaluate((wanted) => {
      const { ariaLabel, textContent } = document.activeElement;
      return document.activeElement !== document.body && (ariaLabel ?? textContent).startsWith(wanted);
    }, label);
    for (let presses = 0; !(await isThere()); presses++) {
      if (presses > 80) throw new Error(`Tab never reaches '${label}'`);
      await page.keyboard.press("Tab");
    }
  },
  async drag(page, from, to) {
    const { x, y, width } = await boundsOf(page, ".timeline canvas");
    await page.mouse.move(x + 1 + from * width, y + 25);
    await page.mouse.down();
    await page.mouse.move(x + to * width, y + 25);
    await page.mouse.up();
  },
  escape: (page) => awaitingHistory(page, () => page.keyboard.press("Escape")),
  back: (page) => awaitingHistory(page, () => page.evaluate(() => history.back())),
  // As a colleague would, who has no history.
  async followLink(page) {
    const url = page.url();
    await page.goto("about:blank");
    await page.goto(url);
  },
  scheme: (page, colorScheme) => page.emulateMedia({ colorScheme }),
  size: (page, width, height) => page.setViewportSize({ width, height }),
  screenshot: (page, path) => page.screenshot({ path }),
  async sandwich(page) {
    await page.getByText("Sandwich").click();
    await page.getByText("Symbol Name").waitFor();
    await page.getByText("parse").first().waitFor();
  },
};

const observers = {
  look: (page) => page.evaluate(describePage),
  text: (page) => page.locator("body").innerText(),
  async tip(page, part, row) {
    await page.mouse.move(...(await pointAt(page, part, row)));
    return tipLines(page);
  },
  async plotTip(page, part) {
    const { x, y, width } = await boundsOf(page, ".plot canvas");
    await page.mouse.move(x + 52 + part * (width - 62), y + 40);
    return tipLines(page);
  },
  colour: (page, part, row) => page.locator(".graph canvas").evaluate(
    (canvas, [x, y]) => [...canvas.getContext("2d").getImageData(x * canvas.width, y, 1, 1).data],
    [part, row * ROW + 1]),
  // How many rows of pixels the last plot's line takes at some parts of its width.
  plotInk: (page, ...parts) => page.locator(".plot canvas").last().evaluate((canvas, all) => all.map((part) => {
    const pixels = canvas.getContext("2d").getImageData(52 + part * (canvas.width - 62), 0, 1, canvas.height).data;
    const inked = [...Array(canvas.height).keys()].filter((y) => pixels[4 * y] - pixels[4 * y + 2] > 60);
    return inked.length ? canvas.height - inked[0] : 0;
  }), parts),
  // The names that the graph draws when the window changes.
  labels: (page) => page.evaluate(() => {
    const drawn = [];
    const context = document.querySelector(".graph canvas").getContext("2d");
    context.fillText = (text) => drawn.push(text);
    dispatchEvent(new Event("resize"));
    delete context.fillText;
    return drawn;
  }),
};

async function visit(page, { url, steps }) {
  const seen = { errors: [], requests: [] };
  page.on("console", (message) => message.type() === "error" && seen.errors.push(message.text()));
  page.on("pageerror", (error) => seen.errors.push(error.stack || error.message));
  page.on("dialog", (dialog) => seen.errors.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => seen.requests.push(request.url()));
  try {
    await page.goto(url);
    for (const [name, ...rest] of steps) {
      if (seen.errors.length) break;
      if (observers[name]) seen[rest[0]] = await observers[name](page, ...rest.slice(1));
      else await actions[name](page, ...rest);
    }
  } catch (error) {
    seen.errors.push(error.message);
  }
  await page.removeAllListeners();
  await page.emulateMedia({ colorScheme: "light" });
  return seen;
}

async function main(executablePath, scenesPath) {
  const browser = await chromium.launch({ executablePath, args: FLAGS.split(" ") });
  const results = {};
  try {
    const page = await browser.newPage({ viewport: { width: 1000, height: 900 }, offline: true });
    for (const [name, scene] of Object.entries(JSON.parse(readFileSync(scenesPath, "utf8")))) {
      results[name] = await visit(page, scene);
    }
  } finally {
    await browser.close();
  }
  console.log(JSON.stringify(results));
}

main(...process.argv.slice(2));

// Times the HTML page that a command prints: page.js open|click COMMAND...
// It prints the seconds that opening took, or the slowest of many clicks, and then the milliseconds of each.
const { execFileSync } = require("node:child_process");
const { mkdtempSync, openSync, rmSync } = require("node:fs");
const { tmpdir } = require("node:os");
const { chromium } = require("../../../build/viewers/node_modules/playwright-core");

// Runs in the page, and gives the milliseconds from each click until the page has been laid out again.
function timeClicks() {
  const times = {};
  const time = (name, act) => {
    const start = performance.now();
    act();
    document.body.getBoundingClientRect();
    times[name] = Math.round(performance.now() - start);
  };
  const button = (selector, text = "") => [...document.querySelectorAll(selector)]
    .find(({ textContent }) => textContent.includes(text));
  const set = (selector, value, event) => {
    const input = document.querySelector(selector);
    input.value = value;
    input.dispatchEvent(new Event(event));
  };
  const clickFrame = (row) => {
    const canvas = document.querySelector(".graph canvas");
    const { x, y, width } = canvas.getBoundingClientRect();
    canvas.dispatchEvent(new MouseEvent("click", { clientX: x + width / 2, clientY: y + 18 * row + 9 }));
  };
  time("zoom", () => clickFrame(3));
  time("invert", () => button("button", "Invert").click());
  time("reset", () => button("button", "Reset").click());
  time("thread", () => button(".lanes button").click());
  time("all threads", () => button(".chip").click());
  time("time", () => set(".range input", "1", "change"));
  time("search", () => set(".flame input[type=search]", "f1", "input"));
  time("no search", () => button(".chip", "Through").click());
  time("function", () => button("section.table .link").click());
  time("hide", () => button(".panel button", "Hide").click());
  time("sort", () => button("section.table th button", "Self").click());
  time("whole inverted", () => button("button", "Invert").click());
  return times;
}

async function main(what, program, ...words) {
  const folder = mkdtempSync(`${tmpdir()}/page-`);
  execFileSync(program, words, { stdio: ["ignore", openSync(`${folder}/page.html`, "w"), "inherit"] });
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-background-networking"] });
  try {
    const page = await browser.newPage({ viewport: { width: 1400, height: 1000 }, offline: true });
    await page.goto(`file://${folder}/page.html`);
    const opened = await page.evaluate(() => performance.getEntriesByType("navigation")[0].loadEventEnd);
    const times = what === "open" ? { opened } : await page.evaluate(timeClicks);
    const seconds = Math.max(...Object.values(times)) / 1000;
    console.log(`${seconds}\n${JSON.stringify(times)}`);
  } finally {
    await browser.close();
    rmSync(folder, { recursive: true });
  }
}

main(...process.argv.slice(2));

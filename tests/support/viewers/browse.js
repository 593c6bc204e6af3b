// Uses pages in headless Chromium, and prints what it saw of each as JSON: browse.js CHROMIUM SCENE=URL...
const { chromium } = require("playwright-core");

const FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
  + "--disable-component-update --disable-sync";
const ROW = 18;

// A point in the flame graph: a part of its width, and a row from the top.
async function pointAt(page, part, row) {
  const { x, y, width } = await page.locator(".graph canvas").boundingBox();
  return [x + part * width, y + (row + 0.5) * ROW];
}

async function tipAt(page, part, row) {
  await page.mouse.move(...(await pointAt(page, part, row)));
  return page.locator(".tip > *").allTextContents();
}

const colourAt = (page, part, row) => page.locator(".graph canvas").evaluate(
  (canvas, [x, y]) => [...canvas.getContext("2d").getImageData(x * canvas.width, y, 1, 1).data], [part, row * ROW + 1]);
const textOf = (page, selector) => page.locator(selector).first().textContent();
const lastColumn = (page) => page.locator("table").first().locator("tbody td:last-child").allTextContents();
const press = (page, name) => page.getByRole("button", { name }).first().click();

const scenes = {
  async report(page) {
    const seen = { whole: await textOf(page, ".focus"), tip: await tipAt(page, 0.3, 3) };
    await page.mouse.click(...(await pointAt(page, 0.9, 3)));
    seen.zoomed = await textOf(page, ".focus");
    seen.zoomed_tip = await tipAt(page, 0.1, 3);
    await press(page, "Reset");
    await page.getByLabel("Search functions").fill("ALLOC");
    seen.matched = await textOf(page, ".matched");
    await press(page, "Invert");
    seen.inverted = [await tipAt(page, 0.1, 1), await tipAt(page, 0.1, 2)];
    await press(page, "helper");
    seen.thread = await textOf(page, ".focus");
    await press(page, "Reset");
    const { x, y, width } = await page.locator(".timeline canvas").boundingBox();
    await page.mouse.move(x + 1, y + 25);
    await page.mouse.down();
    await page.mouse.move(x + width / 2, y + 25);
    await page.mouse.up();
    seen.first_half = await textOf(page, ".focus");
    await page.getByLabel("Weigh by").selectOption("page-faults");
    seen.other_event = await textOf(page, ".focus");
    seen.orders = [];
    for (const heading of ["Symbol", "Symbol", "Overhead", "Overhead"]) {
      await press(page, heading);
      seen.orders.push(await lastColumn(page));
    }
    seen.backgrounds = [];
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      seen.backgrounds.push(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
    }
    return seen;
  },

  async hostile(page) {
    const tip = await tipAt(page, 0.5, 2);
    await page.getByLabel("Search functions").fill("[u8; 2]");
    return {
      tip, matched: await textOf(page, ".matched"), rows: await lastColumn(page), title: await textOf(page, "h1"),
      thread: await textOf(page, ".lanes span"), markup: await page.locator("img, script").count(),
    };
  },

  diff: async (page) => ({
    tips: [await tipAt(page, 0.1, 2), await tipAt(page, 0.95, 2)],
    colours: [await colourAt(page, 0.1, 2), await colourAt(page, 0.95, 2)],
  }),

  script: async (page) => ({ whole: await textOf(page, ".focus"), rows: (await lastColumn(page)).length }),

  async stat(page) {
    await page.locator(".plot canvas").last().hover();
    return { plots: await page.locator(".plot h2").allTextContents(), tip: await textOf(page, ".tip b") };
  },

  async speedscope(page) {
    await page.getByText("Sandwich").click();
    await page.getByText("Symbol Name").waitFor();
    await page.getByText("parse").first().waitFor();
    return { text: await page.locator("body").innerText() };
  },
};

async function visit(browser, scene, url) {
  const page = await browser.newPage({ viewport: { width: 1000, height: 900 } });
  const errors = [], requests = [];
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("dialog", (dialog) => errors.push(dialog.message()) && dialog.dismiss());
  await page.route("**", (route) => {
    requests.push(route.request().url());
    return route.request().url().startsWith("file:") ? route.continue() : route.abort();
  });
  await page.goto(url);
  return { ...(await scenes[scene](page)), errors, requests };
}

(async () => {
  const [executablePath, ...visits] = process.argv.slice(2), seen = {};
  const browser = await chromium.launch({ executablePath, args: FLAGS.split(" ") });
  try {
    for (const [, scene, url] of visits.map((word) => word.match(/^(\w+)=(.*)/s)))
      seen[scene] = await visit(browser, scene, url);
  } finally {
    await browser.close();
  }
  console.log(JSON.stringify(seen));
})();

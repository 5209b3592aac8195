// Drives one page for browser.rs. Each line of standard input is `[action, ...arguments]`,
// and is answered by a line, `{"ok": value}` or `{"error": text}`.

import { createInterface } from "node:readline";
import { chromium, firefox } from "playwright-core";

const PATIENCE_MS = 90_000;
/** More than a person would press to get anywhere. */
const MOST_TABS = 60;

const [device, executablePath, profile] = process.argv.slice(2);
const phone = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true, deviceScaleFactor: 2 };
const context =
  device === "firefox"
    ? await firefox.launchPersistentContext(profile, { executablePath, channel: "moz-firefox" })
    : await chromium.launchPersistentContext(profile, {
        executablePath,
        args: ["--disable-gpu"],
        permissions: ["clipboard-read", "clipboard-write"],
        ...(device === "phone" ? phone : { viewport: { width: 1280, height: 800 } }),
      });
context.setDefaultTimeout(PATIENCE_MS);
const page = context.pages()[0] ?? (await context.newPage());

/** @type {string[]} */
const requests = [];
/** @type {string[]} Uncaught errors, dialogs and breaches of the content security policy. */
const faults = [];
/** @type {Promise<string> | undefined} */
let diverted;
/** @type {(nothing: null) => void} */
let release = () => {};

page.on("request", (request) => requests.push(request.url()));
page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
page.on("dialog", (dialog) => {
  faults.push(`a dialog: ${dialog.message()}`);
  dialog.dismiss();
});
page.on(
  "console",
  (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
);

/**
 * @param {string} selector
 * @param {string} text
 */
const showing = (selector, text) => page.locator(selector).filter({ hasText: text, visible: true }).first();

/**
 * The page's policy forbids the `eval` that Playwright's own wait needs.
 * @param {() => Promise<unknown>} holds
 */
async function until(holds) {
  for (const deadline = Date.now() + PATIENCE_MS; !(await holds()); await page.waitForTimeout(25))
    if (Date.now() > deadline) throw new Error("It never came true.");
}

/**
 * Presses Tab, or Shift+Tab if that is the way, until the element has the focus.
 * @param {import("playwright-core").Locator} target
 */
async function reach(target) {
  for (let tabs = 0; tabs <= MOST_TABS; tabs++) {
    const way = await target.evaluate((element) => {
      const focused = document.activeElement ?? document.body;
      if (element === focused) return "";
      return focused.compareDocumentPosition(element) & Node.DOCUMENT_POSITION_PRECEDING
        ? "Shift+Tab"
        : "Tab";
    });
    if (!way) return tabs;
    await page.keyboard.press(way);
  }
  throw new Error(`It is more than ${MOST_TABS} Tabs away.`);
}

/** @param {import("playwright-core").Locator} target */
async function click(target) {
  if (device === "phone") return target.tap();
  if (device !== "keyboard") return target.click();
  await until(() => target.isEnabled());
  await reach(target);
  await page.keyboard.press((await target.getAttribute("type")) === "checkbox" ? "Space" : "Enter");
}

/** @param {Element} element */
function isOnScreen(element) {
  const { left, top, right, bottom } = element.getBoundingClientRect();
  const [x, y] = [(left + right) / 2, (top + bottom) / 2];
  const points = [
    [x, top + 2],
    [x, bottom - 2],
    [left + 2, y],
    [right - 2, y],
  ];
  return points.every(([x, y]) => element.contains(document.elementFromPoint(x, y)));
}

/** What the accessibility checker finds serious or worse. */
async function audit() {
  const axe = await import("axe-core");
  await page.evaluate(axe.default.source);
  /** @type {import("axe-core").AxeResults} */
  const { violations } = await page.evaluate("axe.run()");
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  return serious.flatMap(({ id, nodes }) =>
    nodes.map((node) => `${id}: ${node.target}: ${node.failureSummary}`),
  );
}

/** @type {Record<string, (...args: string[]) => unknown>} */
const actions = {
  open: (url) => page.goto(url).then(() => null),
  reload: (until) => page.reload({ waitUntil: until === "commit" ? until : "load" }).then(() => null),
  see: (selector, text) => showing(selector, text).waitFor(),
  miss: (selector, text) => showing(selector, text).waitFor({ state: "detached" }),
  seeOnScreen: (selector, text) => until(() => showing(selector, text).evaluate(isOnScreen)),
  until: (expression) => until(() => page.evaluate(expression)),
  texts: (selector) => page.locator(selector).filter({ visible: true }).allTextContents(),
  click: (selector, text) => click(showing(selector, text)),
  reach: (selector, text) => reach(showing(selector, text)),
  fill: async (label, text) => {
    const box = page.getByLabel(label).filter({ visible: true }).first();
    if (device !== "keyboard") return box.fill(text);
    await reach(box);
    await page.keyboard.type(text);
  },
  choose: async (selector, value) => {
    const select = showing(`${selector}:has([value="${value}"])`, "");
    if (device !== "keyboard") return select.selectOption(value);
    await reach(select);
    await page.keyboard.press("Home");
    await until(async () => (await select.inputValue()) === value || page.keyboard.press("ArrowDown"));
  },
  attach: (path) => page.locator("[type=file]").setInputFiles(path),
  tapAt: (x, y) => page.touchscreen.tap(Number(x), Number(y)),
  scheme: (name) => page.emulateMedia({ colorScheme: name === "dark" ? "dark" : "light" }),
  audit,
  // The next such call waits on its way until `release`.
  hold: async (method) => {
    const released = new Promise((resolve) => (release = resolve));
    await page.route(`**/api/${method}`, (route) => released.then(() => route.continue()), { times: 1 });
  },
  release: () => release(null),
  // The next request for this path reaches no gateway.
  fail: (path) => page.route(`**${path}`, (route) => route.abort(), { times: 1 }).then(() => null),
  press: (key) => page.keyboard.press(key),
  type: (text) => page.keyboard.type(text),
  evaluate: (expression) => page.evaluate(expression),
  resize: (width, height) => page.setViewportSize({ width: Number(width), height: Number(height) }),
  requests: () => requests.splice(0),
  // The next such call reaches the gateway, and its answer does not reach the page.
  loseAnswer: (method) =>
    page
      .route(`**/api/${method}`, (route) => route.fetch().then(() => route.abort()), { times: 1 })
      .then(() => null),
  // The next such call reaches no gateway, and `diverted` gives its credentials.
  divert: async (method) => {
    const path = `**/api/${method}`;
    await page.route(path, (route) => route.abort(), { times: 1 });
    diverted = page.waitForRequest(path).then((request) => request.headers().authorization);
  },
  diverted: () => diverted,
  screenshot: (path) => page.screenshot({ path }).then(() => null),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [action, ...args] = JSON.parse(line);
  try {
    const ok = (await actions[action](...args)) ?? null;
    console.log(JSON.stringify(faults.length ? { error: faults.join("\n") } : { ok }));
  } catch (error) {
    console.log(
      JSON.stringify({
        error: [error, ...faults, "The page shows:", await page.innerText("body")].join("\n"),
      }),
    );
  }
}
await context.close();

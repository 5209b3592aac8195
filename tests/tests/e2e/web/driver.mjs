// Drives one Chromium page for browser.rs. Each line of standard input is `[action, ...arguments]`,
// and is answered by a line, `{"ok": value}` or `{"error": text}`.

import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const [executablePath, profile] = process.argv.slice(2);
const context = await chromium.launchPersistentContext(profile, {
  executablePath,
  args: ["--disable-gpu"],
});
context.setDefaultTimeout(60_000);
const page = context.pages()[0];

/** @type {string[]} */
const requests = [];
/** @type {string[]} Uncaught errors, dialogs and breaches of the content security policy. */
const faults = [];
/** @type {Promise<string> | undefined} */
let diverted;

page.on("request", (request) => requests.push(request.url()));
page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
page.on("dialog", (dialog) => {
  faults.push(`a dialog: ${dialog.message()}`);
  dialog.dismiss();
});
page.on(
  "console",
  (message) =>
    /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
);

/**
 * @param {string} selector
 * @param {string} text
 */
const showing = (selector, text) =>
  page.locator(selector).filter({ hasText: text, visible: true }).first();

/** @type {Record<string, (...args: string[]) => unknown>} */
const actions = {
  open: (url) => page.goto(url).then(() => null),
  reload: () => page.reload().then(() => null),
  see: (selector, text) => showing(selector, text).waitFor(),
  miss: (selector, text) => showing(selector, text).waitFor({ state: "detached" }),
  click: (selector, text) => showing(selector, text).click(),
  fill: (label, text) => page.getByRole("textbox", { name: label }).fill(text),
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

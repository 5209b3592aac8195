// An agent's message, which may still be growing. The gateway parses it; nodes are built here.

import { latest, post } from "./api.js";
import { h, show, toast } from "./dom.js";

/** @typedef {string | null | { tag: keyof HTMLElementTagNameMap, href?: string, start?: number }} Step */

/** Of a longer text only the end is shown, and plainly. */
const TEXT_LIMIT = 200_000;
const DEPTH_LIMIT = 32;

/**
 * The end of `text`.
 * @param {string} text
 */
export function tail(text) {
  const cut = text.length > TEXT_LIMIT ? "[The start is not shown here; lanes log has it.]\n" : "";
  return cut + text.slice(-TEXT_LIMIT);
}

/**
 * Joins two parts of a text, keeping enough for `tail`.
 * @param {string} text
 * @param {string} more
 */
export function joined(text, more) {
  return text.length > 2 * TEXT_LIMIT ? text.slice(-TEXT_LIMIT - 1) + more : text + more;
}

/** @type {{ text: string, done: (steps?: Step[]) => void }[]} */
const unparsed = [];

/** A long turn has thousands of messages, so those that wait go in one request. */
const parseAll = latest(async () => {
  const batch = unparsed.splice(0);
  const texts = batch.map(({ text }) => text.toWellFormed());
  const parsed = await post("/markdown", texts)
    .then((response) => response.json())
    .catch(() => []);
  batch.forEach(({ done }, index) => done(parsed[index]));
}, toast);

/**
 * @param {string} text
 * @returns {Promise<Step[] | undefined>} Nothing if the gateway is out of reach.
 */
function parse(text) {
  return new Promise((done) => {
    unparsed.push({ text, done });
    parseAll();
  });
}

/** @param {boolean} plain The text is a program's output, not Markdown. */
export function message(plain) {
  const element = h("div", "message");
  let text = "";
  const draw = latest(async () => {
    // Parts that came together are drawn together.
    await Promise.resolve();
    const steps = plain || text.length > TEXT_LIMIT ? undefined : await parse(tail(text));
    show(element, ...(steps ? build(steps).childNodes : [h("pre", {}, tail(text))]));
    // The whole text is parsed each time, so a long one is drawn less often.
    await new Promise((resolve) =>
      setTimeout(resolve, 120 + Math.min(text.length, TEXT_LIMIT) / 200),
    );
  }, toast);
  /** @param {string} more */
  const add = (more) => {
    text = joined(text, more);
    draw();
  };
  return { element, add };
}

/** @param {Step[]} steps */
function build(steps) {
  /** @type {HTMLElement[]} */
  const open = [h("div")];
  for (const step of steps) {
    const parent = open[open.length - 1];
    if (step === null) open.pop();
    else if (typeof step === "string") parent.append(step);
    else if (open.length > DEPTH_LIMIT) open.push(parent);
    else {
      const link = step.href
        ? { href: step.href, title: step.href, target: "_blank", rel: "noreferrer" }
        : {};
      open.push(parent.appendChild(h(step.tag, { start: step.start, ...link })));
    }
  }
  return open[0];
}

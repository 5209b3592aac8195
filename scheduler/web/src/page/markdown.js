// An agent's message, which may still be growing. The gateway parses it; nodes are built here.

import { batched, latest } from "./api.js";
import { complain, copyButton } from "./controls.js";
import { h, own, show } from "./dom.js";
import { Excerpt, codeBlock, colouredCode, wide } from "./text.js";

/** @typedef {{ language: string, code: string }} Code */
/** @typedef {string | null | Code | { tag: keyof HTMLElementTagNameMap, href?: string, start?: number }} Step */

/** A longer text is shown plainly. */
const TEXT_LIMIT = 200_000;
const DEPTH_LIMIT = 32;
const PLAIN_LINES = 100;

/** @type {(text: string) => Promise<Step[] | undefined>} */
const parse = batched("/markdown");

/**
 * @param {boolean} plain The text is a program's output, not Markdown.
 * @returns {(text: string) => HTMLElement}
 */
export function message(plain) {
  const element = own("div", "message");
  const output = new Excerpt("output", -PLAIN_LINES);
  let text = "";
  const redraw = latest(async () => {
    const steps = plain || text.length > TEXT_LIMIT ? undefined : await parse(text);
    if (!steps) return show(element, output.draw(text));
    /** @param {Map<Step, (HTMLElement | string)[][] | undefined>} colours */
    const draw = (colours) =>
      show(
        element,
        copyButton("this message", () => text),
        ...build(steps, colours),
      );
    // One that grows is drawn only with its colours, which would otherwise flicker.
    if (!element.firstChild || !steps.some(isCode)) draw(new Map());
    const blocks = steps.filter(isCode);
    const colours = await Promise.all(blocks.map((block) => colouredCode(block.language, trimmed(block))));
    if (blocks.length) draw(new Map(blocks.map((block, index) => [block, colours[index]])));
    // The whole text is parsed each time, so a long one is drawn less often.
    await new Promise((resolve) => setTimeout(resolve, 120 + text.length / 200));
  }, complain);
  return (now) => {
    if (now !== text) {
      text = now;
      redraw();
    }
    return element;
  };
}

/**
 * @param {Step} step
 * @returns {step is Code}
 */
const isCode = (step) => typeof step === "object" && step !== null && "code" in step;

/** @param {Code} block */
const trimmed = ({ code }) => code.replace(/\n$/, "");

/**
 * @param {Step[]} steps
 * @param {Map<Step, (HTMLElement | string)[][] | undefined>} colours
 */
function build(steps, colours) {
  /** @type {HTMLElement[]} */
  const open = [h("div")];
  for (const step of steps) {
    const parent = open[open.length - 1];
    if (step === null) open.pop();
    else if (typeof step === "string") parent.append(step);
    else if (isCode(step)) parent.append(codeBlock(trimmed(step), colours.get(step)));
    else if (open.length > DEPTH_LIMIT) open.push(parent);
    else {
      const link = step.href
        ? { href: step.href, title: step.href, target: "_blank", rel: "noreferrer" }
        : {};
      const element = h(step.tag, { start: step.start, ...link });
      parent.append(step.tag === "table" ? wide(element) : element);
      open.push(element);
    }
  }
  return [...open[0].childNodes];
}

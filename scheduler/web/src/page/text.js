// Text that may be too long or too wide to show whole.

import { batched } from "./api.js";
import { button, copyButton } from "./controls.js";
import { h, own, show } from "./dom.js";
import { bytes } from "./words.js";

/** The browser lays out only the pieces that are in view. */
const PIECE = 32_000;
const COLOURED_LINES = 400;

/** A text of which only some lines show, at its start or its end, until all of it is asked for. */
export class Excerpt {
  #text = "";
  #isWhole = false;
  #lines;

  /**
   * @param {string} look Its class.
   * @param {number} lines How many show; negative for the last ones.
   */
  constructor(look, lines) {
    this.element = own("div", `excerpt ${look}`);
    this.#lines = lines;
  }

  /** @param {string} text */
  draw(text) {
    if (text !== this.#text) {
      this.#text = text;
      this.#redraw();
    }
    return this.element;
  }

  #redraw() {
    const text = this.#text;
    const most = Math.abs(this.#lines) * 200;
    const part =
      this.#lines < 0
        ? text.slice(-most).split("\n").slice(this.#lines).join("\n")
        : text.slice(0, most).split("\n").slice(0, this.#lines).join("\n");
    const toggle = () => {
      this.#isWhole = !this.#isWhole;
      this.#redraw();
    };
    const label = this.#isWhole ? "Show less" : `Show all ${bytes(text.length)}`;
    const more =
      part.length < text.trimEnd().length && button(label, toggle, { class: "quiet small", key: "more" });
    show(
      this.element,
      copyButton("this text", () => this.#text),
      this.#lines < 0 && more,
      ...(this.#isWhole ? pieces(text) : [h("pre", { dir: "auto" }, part)]),
      this.#lines > 0 && more,
    );
  }
}

/** @param {string} text */
function pieces(text) {
  const all = [];
  for (let start = 0; start < text.length;) {
    const piece = text.slice(start, start + PIECE);
    const length = (piece.length === PIECE && piece.lastIndexOf("\n") + 1) || piece.length;
    start += length;
    all.push(
      h("pre", { class: text.length > 32 * PIECE && start < text.length && "piece" }, piece.slice(0, length)),
    );
  }
  return all;
}

/** Its one child scrolls sideways. It says on which sides there is more, and takes the focus if there is. */
class SideScroll extends HTMLElement {
  #states = this.attachInternals().states;
  #observer = new ResizeObserver(() => this.#look());

  constructor() {
    super();
    this.addEventListener("scroll", () => this.#look(), { capture: true });
  }

  connectedCallback() {
    for (const box of [this, this.firstElementChild?.firstElementChild]) if (box) this.#observer.observe(box);
  }

  disconnectedCallback() {
    this.#observer.disconnect();
  }

  #look() {
    const box = /** @type {HTMLElement} */ (this.firstElementChild);
    const hidden = box.scrollWidth - box.clientWidth;
    this.#states[box.scrollLeft > 1 ? "add" : "delete"]("left");
    this.#states[box.scrollLeft < hidden - 1 ? "add" : "delete"]("right");
    if (hidden > 1) box.tabIndex = 0;
  }
}
customElements.define("side-scroll", SideScroll);

/** @param {HTMLElement} content */
export const wide = (content) => h(/** @type {"div"} */ ("side-scroll"), {}, h("div", {}, content));

/** @type {(code: { name: string, lines: string[] }) => Promise<[look: string, text: string][][] | undefined>} */
const colours = batched("/colour");

/**
 * The lines with syntax colours, if the gateway knows the language.
 * @param {string} name A file's path, or a language.
 * @param {string[]} lines
 */
export async function coloured(name, lines) {
  const parts = name && lines.length ? await colours({ name, lines }) : undefined;
  return parts?.map((line) => line.map(([look, text]) => (look ? h("span", look, text) : text)));
}

/**
 * Code keeps its lines, and can be copied.
 * @param {string} code
 * @param {(HTMLElement | string)[][]} [lines] The same with colours.
 */
export function codeBlock(code, lines) {
  const content = lines?.flatMap((line) => [...line, "\n"]) ?? [code];
  return h(
    "div",
    "code",
    copyButton("this code", () => code),
    wide(h("pre", {}, ...content)),
  );
}

/**
 * @param {string} language
 * @param {string} code
 */
export function colouredCode(language, code) {
  const lines = code.split("\n");
  return lines.length <= COLOURED_LINES ? coloured(language, lines) : undefined;
}

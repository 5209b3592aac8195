// One file of a diff: its lines with their numbers and colours, and the comments on them.

/** @import { ChangedFile } from "./api.js" */
/** @import { Comments } from "./comments.js" */
/** @import { deferring } from "./dom.js" */
import { isAt } from "./comments.js";
import { h, own } from "./dom.js";
import { LINE_KINDS } from "./parts.js";
import { coloured, wide } from "./text.js";
import { plusMinus } from "./words.js";

/** @typedef {{ sign: string, code: string, old?: number, now?: number }} Line */
/**
 * @typedef {{ comments: Comments, takesComments: boolean, turn: number, defer: ReturnType<typeof deferring>,
 *   isRead: (file: ChangedFile) => boolean, setRead: (file: ChangedFile, read: boolean) => void }} Review
 */

/** Lines are drawn and coloured this many at a time. */
const BLOCK = 100;

/**
 * Its status, its name, and what else there is to say of it.
 * @param {ChangedFile} file
 */
export function fileLabel(file) {
  const { status, path, old_path, facts, hunks } = file;
  return [
    h("span", `status ${status}`, status),
    h(
      "span",
      "path",
      old_path && `${old_path} → `,
      path,
      facts.length && h("span", "muted", ` (${facts.join(", ")})`),
    ),
    hunks.length > 0 && plusMinus(file),
  ];
}

/**
 * @param {ChangedFile} file
 * @returns {Line[]}
 */
function linesOf({ hunks }) {
  return hunks.flatMap(({ old_start: old, new_start: now, within, lines }, index) => [
    ...(index || old > 1 ? [{ sign: "@", code: `⋯ ${within}` }] : []),
    ...lines.map((line) => ({
      sign: line[0],
      code: line.slice(1),
      old: " -".includes(line[0]) ? old++ : undefined,
      now: " +".includes(line[0]) ? now++ : undefined,
    })),
  ]);
}

export class FileView {
  #review;
  #lines;
  /** @type {{ element: HTMLElement, fill: () => void }[]} */
  #blocks = [];
  /** @type {HTMLElement[]} By the line's place, as far as they are drawn. */
  #rows = [];
  #cursor = -1;
  #read = h("input", { type: "checkbox" });

  /**
   * @param {ChangedFile} file
   * @param {Review} review
   */
  constructor(file, review) {
    this.file = file;
    this.#review = review;
    this.#lines = linesOf(file);
    const rows = 2 + (review.isRead(file) ? 0 : this.#lines.length);
    const { element, fill } = review.defer(rows, () => this.#make());
    this.element = element;
    Object.assign(element, { className: "file", tabIndex: -1, role: "group", ariaLabel: file.path });
    element.addEventListener("visit", fill);
    element.onkeydown = (event) => this.#press(event);
  }

  /** @param {import("./comments.js").Place} place */
  has = (place) =>
    place.path === this.file.path && this.#lines.some((line) => isAt(place, this.#place(line)));

  /** @param {Line} line */
  #place({ sign, code, old, now }) {
    return {
      path: this.file.path,
      line: now ?? old ?? 0,
      isRemoved: sign === "-",
      code,
      turn: this.#review.turn,
    };
  }

  #make() {
    const { file } = this;
    for (let start = 0; start < this.#lines.length; start += BLOCK) {
      const length = Math.min(BLOCK, this.#lines.length - start);
      this.#blocks.push(this.#review.defer(length, () => this.#block(start)));
    }
    const digits = String(
      this.#lines.reduce((most, line) => Math.max(most, line.old ?? 0, line.now ?? 0), 10),
    ).length;
    const lines = h(
      "div",
      { class: "lines", style: `--digits: ${digits}` },
      ...this.#blocks.map((block) => block.element),
    );
    lines.onclick = ({ target }) => {
      const row = target instanceof Element && target.closest(".numbers")?.parentElement;
      if (row) this.#comment(this.#rows.indexOf(row));
    };
    this.#read.checked = this.#review.isRead(file);
    this.#read.ariaLabel = `Read ${file.path}`;
    this.element.classList.toggle("read", this.#read.checked);
    this.#read.onchange = () => {
      this.element.classList.toggle("read", this.#read.checked);
      this.element.scrollIntoView({ block: "nearest" });
      this.#review.setRead(file, this.#read.checked);
    };
    if (!this.#read.checked) this.#blocks[0]?.fill();
    const picture = file.picture && h("img", { src: file.picture, alt: `The new ${file.path}` });
    return [
      h("header", {}, ...fileLabel(file), h("label", "check", this.#read, "Read")),
      ...(picture ? [picture] : this.#lines.length ? [wide(lines)] : []),
    ];
  }

  /** @param {number} start */
  #block(start) {
    const lines = this.#lines.slice(start, start + BLOCK);
    const codes = lines.map((line) =>
      own("span", { class: "text", "data-sign": "+-".includes(line.sign) ? line.sign : "" }, line.code),
    );
    for (const side of /** @type {const} */ (["old", "now"])) {
      const places = [...lines.keys()].filter((place) => lines[place][side] !== undefined);
      if (side === "old" && !lines.some((line) => line.sign === "-")) continue;
      coloured(
        this.file.path,
        places.map((place) => lines[place].code),
      ).then((colours) => colours?.forEach((parts, index) => codes[places[index]].replaceChildren(...parts)));
    }
    const { comments } = this.#review;
    const here = comments.all.filter((comment) => comment.path === this.file.path);
    return lines.flatMap((line, index) => {
      const numbers = { class: "numbers", "data-old": line.old, "data-now": line.now };
      const row = h("div", `line ${LINE_KINDS[line.sign] ?? ""}`, h("span", numbers), codes[index]);
      this.#rows[start + index] = row;
      const comment = here.find((comment) => isAt(comment, this.#place(line)));
      return comment ? [row, comments.box(comment)] : [row];
    });
  }

  /** @param {number} index */
  #comment(index) {
    const place = this.#lines[index] && this.#place(this.#lines[index]);
    if (!place?.line || !this.#review.takesComments) return;
    this.#point(index);
    const box = this.#review.comments.box(this.#review.comments.at(place));
    this.#rows[index].after(box);
    box.querySelector("textarea")?.focus();
  }

  /** @param {number} index */
  #point(index) {
    this.#blocks[Math.floor(index / BLOCK)].fill();
    this.#rows[this.#cursor]?.classList.remove("current");
    this.#rows[index].classList.add("current");
    this.#rows[index].querySelector(".numbers")?.scrollIntoView({ block: "nearest" });
    this.#cursor = index;
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { key, target } = event;
    if (!(target instanceof Element) || target.closest(".comment")) return;
    const by = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (key === "m") this.#read.click();
    else if (this.#read.checked) return;
    else if (key === "Enter" && this.#isInView(this.#rows[this.#cursor])) this.#comment(this.#cursor);
    else if (!by) return;
    else {
      const isLost = !this.#isInView(this.#rows[this.#cursor]);
      const next = isLost ? this.#rows.findIndex((row) => this.#isInView(row)) : this.#cursor + by;
      if (!this.#lines[next]) return;
      this.#point(next);
    }
    event.preventDefault();
  }

  /** @param {HTMLElement | undefined} row */
  #isInView(row) {
    const [head, pane] = [this.element.firstElementChild, this.element.closest(".pane")];
    if (!row || !head || !pane) return false;
    const { top, bottom } = row.getBoundingClientRect();
    const view = pane.getBoundingClientRect();
    return bottom > Math.max(head.getBoundingClientRect().bottom, view.top) + 1 && top < view.bottom;
  }
}

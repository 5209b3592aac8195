// A person's comments on the lines of a diff. The browser keeps them until they have been sent.

import { button } from "./controls.js";
import { h, own } from "./dom.js";
import { recall, remember } from "./storage.js";

/**
 * `turn` is that of the view in which it was made, or 0.
 * @typedef {{ path: string, line: number, isRemoved: boolean, code: string, turn: number }} Place
 * @typedef {Place & { id: string, text: string }} Comment
 */

/** A minified file's one line would fill the prompt. */
const QUOTED = 300;

/**
 * @param {Place} a
 * @param {Omit<Place, "turn">} b
 */
export const isAt = (a, b) =>
  a.line === b.line && a.path === b.path && a.isRemoved === b.isRemoved && a.code === b.code.slice(0, QUOTED);

/** @param {string} task */
export const hasComments = (task) => Boolean(recall(`comments ${task}`));

export class Comments extends EventTarget {
  #key;
  /** @type {Comment[]} */
  all;
  /** @type {Map<string, HTMLElement>} */
  #boxes = new Map();

  /** @param {string} task */
  constructor(task) {
    super();
    this.#key = `comments ${task}`;
    this.all = recall(this.#key) ?? [];
    /** @param {StorageEvent} event */
    const takeOver = ({ key }) => {
      if (key !== this.#key) return;
      this.all = recall(key) ?? [];
      for (const box of this.#boxes.values()) box.remove();
      this.#boxes.clear();
      this.dispatchEvent(new Event("change"));
      this.dispatchEvent(new Event("replaced"));
    };
    addEventListener("storage", takeOver);
  }

  written = () => this.all.filter((comment) => comment.text.trim());

  /**
   * The comment at this place, which is new if there is none.
   * @param {Place} place
   */
  at(place) {
    const old = this.all.find((comment) => isAt(comment, place));
    const comment = old ?? { ...place, code: place.code.slice(0, QUOTED), id: crypto.randomUUID(), text: "" };
    if (!old) this.all.push(comment);
    return comment;
  }

  /** @param {Comment[]} gone */
  drop(gone) {
    this.all = this.all.filter((comment) => !gone.includes(comment));
    for (const { id } of gone) {
      this.#boxes.get(id)?.remove();
      this.#boxes.delete(id);
    }
    this.#save();
  }

  #save() {
    remember(this.#key, this.written().length ? this.written() : undefined);
    this.dispatchEvent(new Event("change"));
  }

  /** @param {Comment} comment */
  box(comment) {
    const old = this.#boxes.get(comment.id);
    if (old) return old;
    const label = `Comment on ${where(comment)}`;
    const text = h("textarea", {
      rows: 2,
      dir: "auto",
      "aria-label": label,
      placeholder: "What should change here?",
    });
    text.value = comment.text;
    text.oninput = () => {
      comment.text = text.value;
      this.#save();
    };
    const leave = () => {
      const around = box.parentElement?.closest("[tabindex='-1']");
      if (around instanceof HTMLElement) around.focus({ preventScroll: true });
    };
    const drop = () => {
      leave();
      this.drop([comment]);
    };
    text.onkeydown = (event) => {
      if (
        event.isComposing ||
        !(event.key === "Escape" || (event.key === "Enter" && (event.ctrlKey || event.metaKey)))
      )
        return;
      event.preventDefault();
      (comment.text.trim() ? leave : drop)();
    };
    const box = own(
      "div",
      "comment",
      h("span", "where", where(comment)),
      button("Delete", drop, "quiet small"),
      text,
    );
    this.#boxes.set(comment.id, box);
    return box;
  }
}

/** @param {Place} place */
const where = ({ path, line, isRemoved, turn }) =>
  `${path}:${line}${isRemoved ? " (a removed line)" : ""}${turn ? ` (in the changes of turn ${turn})` : ""}`;

/** @param {Comment[]} comments */
export function asPrompt(comments) {
  const inOrder = comments.toSorted((a, b) => a.path.localeCompare(b.path) || a.line - b.line);
  const each = inOrder.map((comment) => `${where(comment)}\n> ${comment.code}\n${comment.text.trim()}`);
  return ["I reviewed your changes. Please address each of these comments.", ...each].join("\n\n");
}

// Draws one turn's pieces. What the agent says stands out; the steps in between fold into one line.

/** @import { Plan, Usage } from "lanes.v1" */
/** @import { Part, Piece, ToolPiece } from "./api.js" */
import { fold, h, show } from "./dom.js";
import { joined, message, tail } from "./markdown.js";
import { part } from "./patch.js";
import { capital, counted, dotted, mark } from "./words.js";

const TOOL_TONES = { running: "active", completed: "good", failed: "bad", unfinished: "stopped" };

/** @type {Record<string, string | undefined>} */
const PLAN_TONES = { completed: "good", in_progress: "active" };

export class Transcript {
  element = h("div", "transcript");
  /** @type {Usage | undefined} */
  usage;
  /** The end of the agent's standard error. */
  errors = "";
  #plain;
  #plan = h("ul", { class: "plan", "aria-label": "Plan" });
  #afterTurn = false;
  /** @type {Map<string, (piece: ToolPiece) => void>} How to redraw each call. */
  #tools = new Map();
  /** @type {{ kind: "text" | "thought", add: (more: string) => void } | undefined} What a next part would join. */
  #growing;
  /** @type {Steps | undefined} */
  #steps;

  /** @param {boolean} plain Messages are a program's output, not Markdown. */
  constructor(plain) {
    this.#plain = plain;
  }

  /** @param {Piece} piece */
  add(piece) {
    switch (piece.kind) {
      case "prompt":
        this.#block(h("div", { class: "prompt", tabindex: 0, dir: "auto" }, tail(piece.text)));
        break;
      case "text":
      case "thought":
        this.#grow(piece.kind, piece.text);
        break;
      case "tool":
        (this.#tools.get(piece.id) ?? this.#begin(piece.id))(piece);
        break;
      case "plan":
        this.#replacePlan(piece.plan);
        break;
      case "answer": {
        const title = h("span", "title", capital(piece.text));
        this.#step(h("p", "step", mark(piece.allowed ? "good" : "stopped"), title));
        break;
      }
      case "note":
        this.#block(h("p", "note", piece.text));
        break;
      case "after_turn":
        if (!this.#afterTurn) this.#block(h("p", "note", `${capital(piece.text)}.`));
        this.#afterTurn = true;
        break;
      case "usage":
        this.usage = piece.usage;
        break;
      case "errors":
        this.errors = piece.text;
        break;
      case "end":
        this.element.classList.add("ended");
    }
  }

  /** @param {HTMLElement} element */
  #block(element) {
    this.#growing = this.#steps = undefined;
    this.element.append(element);
  }

  /** @param {HTMLElement} element */
  #step(element) {
    const steps = this.#steps ?? new Steps();
    if (!this.#steps) this.#block(steps.element);
    this.#steps = steps;
    this.#growing = undefined;
    steps.add(element);
    return steps;
  }

  /**
   * @param {"text" | "thought"} kind
   * @param {string} more
   */
  #grow(kind, more) {
    if (this.#growing?.kind !== kind) {
      if (kind === "text" && !this.#plain && !more.trim()) return;
      const { element, add } = kind === "text" ? message(this.#plain) : thinking();
      if (kind === "text") this.#block(element);
      else this.#step(element).describe("Thinking");
      this.#growing = { kind, add };
    }
    this.#growing.add(more);
  }

  /** @param {string} id */
  #begin(id) {
    /** @type {Part[]} */
    let parts = [];
    let output = "";
    const summary = h("summary");
    const { element, draw } = fold("step", summary, () =>
      parts.length || output
        ? [...parts.map(part), output && h("pre", "output", tail(output))]
        : [h("p", "muted", "The agent gave no details.")],
    );
    const steps = this.#step(element);
    /** @param {ToolPiece} piece */
    const redraw = (piece) => {
      const { title, status } = piece;
      parts = piece.parts ?? parts;
      output = piece.output ?? joined(output, piece.more_output ?? "");
      const remark = status !== "completed" && h("span", "muted", status);
      show(summary, mark(TOOL_TONES[status]), h("span", "title", title), remark);
      steps.describe(title, status === "failed" ? id : undefined);
      draw();
    };
    this.#tools.set(id, redraw);
    return redraw;
  }

  /** @param {Plan} plan */
  #replacePlan({ steps }) {
    if (!this.#plan.parentNode) this.#block(this.#plan);
    const items = steps.map(({ text, status }) =>
      h("li", { title: status }, mark(PLAN_TONES[status] ?? "waiting"), text),
    );
    show(this.#plan, ...items);
  }
}

/** A run of tool calls, thoughts and answers, shown as its length and its latest step. */
class Steps {
  #summary = h("summary");
  element = h("details", "steps", this.#summary);
  #count = 0;
  #latest = "";
  #failed = new Set();

  /** @param {HTMLElement} step */
  add(step) {
    this.element.append(step);
    this.#count++;
    this.describe(this.#latest || (step.textContent ?? ""));
  }

  /**
   * @param {string} latest
   * @param {string} [failed] The id of a tool call that failed.
   */
  describe(latest, failed) {
    this.#latest = latest;
    if (failed) this.#failed.add(failed);
    const count = dotted(
      counted(this.#count, "step"),
      this.#failed.size && `${this.#failed.size} failed`,
    );
    show(this.#summary, h("span", "count", count), h("span", "title", latest));
  }
}

function thinking() {
  let text = "";
  const summary = h("summary", {}, mark("waiting"), h("span", "title", "Thinking"));
  const { element, draw } = fold("step", summary, () => [h("p", "thought", tail(text))]);
  /** @param {string} more */
  const add = (more) => {
    text = joined(text, more);
    draw();
  };
  return { element, add };
}

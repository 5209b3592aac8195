// Draws one turn's pieces. What the agent says stands out; the steps in between fold into one line.
// A piece only changes data. Nodes are made for what is near the end, and for what is unfolded.

/** @import { Plan, Usage } from "lanes.v1" */
/** @import { Part, Piece, ToolPiece } from "./api.js" */
import { button } from "./controls.js";
import { eachFrame, h, own, show } from "./dom.js";
import { message } from "./markdown.js";
import { part } from "./parts.js";
import { Excerpt } from "./text.js";
import { capital, counted, dotted, mark } from "./words.js";

/** @typedef {{ draw: () => HTMLElement }} Block It gives the same element each time. */

const TOOL_TONES = { running: "active", completed: "good", failed: "bad", unfinished: "stopped" };

/** @type {Record<string, string | undefined>} */
const PLAN_TONES = { completed: "good", in_progress: "active" };

/** How many blocks of a long run are drawn at first, and how many more on request. */
const [RECENT, EARLIER] = [60, 400];
const [PROMPT_LINES, OUTPUT_LINES] = [12, 25];

export class Transcript {
  element = own("div", "transcript");
  /** @type {Usage | undefined} */
  usage;
  /** The end of the agent's standard error. */
  errors = "";
  #plain;
  #directory;
  /** @type {Block | undefined} */
  #prompt;
  #blocks = new Run(() => this.draw());
  /** @type {Plan | undefined} */
  #plan;
  #afterTurn = false;
  /** @type {Map<string, Tool>} */
  #tools = new Map();
  /** @type {{ kind: "text" | "thought", text: string } | undefined} What a next part would join. */
  #growing;
  /** @type {Steps | undefined} */
  #steps;

  /**
   * @param {boolean} plain It is a command: its messages are no Markdown, and its one tool call is its prompt.
   * @param {string} directory The task's.
   */
  constructor(plain, directory) {
    this.#plain = plain;
    this.#directory = directory;
  }

  draw = eachFrame(() => show(this.element, this.#prompt?.draw(), ...this.#blocks.draw()));

  /** @param {Piece} piece */
  add(piece) {
    switch (piece.kind) {
      case "prompt":
        return void (this.#prompt = fixed(() => new Excerpt("prompt", PROMPT_LINES).draw(piece.text)));
      case "steer":
        return this.#block(fixed(() => new Excerpt("prompt steer", PROMPT_LINES).draw(piece.text)));
      case "text":
      case "thought":
        return this.#grow(piece.kind, piece.text);
      case "tool":
        if (this.#plain) return;
        return (this.#tools.get(piece.id) ?? this.#begin(piece.id)).change(piece);
      case "plan":
        return this.#replacePlan(piece.plan);
      case "answer": {
        const [tone, title] = [piece.allowed ? "good" : "stopped", capital(piece.text)];
        return this.#step().add(
          fixed(() => own("p", "step", mark(tone), h("span", "title", title))),
          title,
        );
      }
      case "note":
        return this.#block(fixed(() => own("p", "note", piece.text)));
      case "after_turn":
        if (!this.#afterTurn) this.#block(fixed(() => own("p", "note", `${capital(piece.text)}.`)));
        return void (this.#afterTurn = true);
      case "usage":
        return void (this.usage = piece.usage);
      case "errors":
        return void (this.errors = piece.text);
      case "end":
        return this.element.classList.add("ended");
    }
  }

  /** @param {Block} block */
  #block(block) {
    this.#growing = this.#steps = undefined;
    this.#blocks.all.push(block);
  }

  #step() {
    const steps = this.#steps ?? new Steps();
    if (!this.#steps) this.#block(steps);
    this.#growing = undefined;
    return (this.#steps = steps);
  }

  /**
   * @param {"text" | "thought"} kind
   * @param {string} more
   */
  #grow(kind, more) {
    if (this.#growing?.kind !== kind) {
      if (kind === "text" && !this.#plain && !more.trim()) return;
      const growing = { kind, text: "" };
      if (kind === "text") {
        const drawer = once(() => message(this.#plain));
        this.#block({ draw: () => drawer()(growing.text) });
      } else {
        const thought = once(() => new Excerpt("thought", -OUTPUT_LINES));
        const heading = () => [mark("waiting"), h("span", "title", "Thinking")];
        this.#step().add(
          folded("step", heading, () => [thought().draw(growing.text)]),
          "Thinking",
        );
      }
      this.#growing = growing;
    }
    this.#growing.text += more;
  }

  /** @param {string} id */
  #begin(id) {
    const tool = new Tool(this.#step(), this.#directory);
    this.#tools.set(id, tool);
    return tool;
  }

  /** @param {Plan} plan */
  #replacePlan(plan) {
    const list = once(() => own("ul", { class: "plan", "aria-label": "Plan" }));
    const draw = () => {
      const items = this.#plan?.steps.map(({ text, status }) =>
        h("li", { title: status }, mark(PLAN_TONES[status] ?? "waiting"), text),
      );
      show(list(), ...(items ?? []));
      return list();
    };
    if (!this.#plan) this.#block({ draw });
    this.#plan = plan;
  }
}

/**
 * @template Made
 * @param {() => Made} make
 * @returns {() => Made}
 */
function once(make) {
  /** @type {Made | undefined} */
  let made;
  return () => (made ??= make());
}

/**
 * @param {() => HTMLElement} make
 * @returns {Block}
 */
const fixed = (make) => ({ draw: once(make) });

/**
 * A block whose body is made only while it is open.
 * @param {string} look
 * @param {() => import("./dom.js").Child[]} heading
 * @param {() => import("./dom.js").Child[]} body
 * @param {() => unknown} [version] The heading is drawn anew only when this has changed.
 */
function folded(look, heading, body, version = () => 0) {
  const nodes = once(() => {
    const [summary, inside] = [own("summary"), own("div")];
    return { summary, inside, element: own("details", { class: look, ontoggle: draw }, summary, inside) };
  });
  /** @type {unknown} */
  let drawn;
  /** @returns {HTMLElement} */
  function draw() {
    const { summary, inside, element } = nodes();
    if (drawn !== version()) show(summary, ...heading());
    drawn = version();
    if (element.open) show(inside, ...body());
    return element;
  }
  return { draw };
}

/** Blocks that follow one another. Of a great many that come at once, the last are drawn. */
class Run {
  /** @type {Block[]} */
  all = [];
  #first = 0;
  #drawn = 0;
  #isRead = false;
  #redraw;

  /** @param {() => unknown} redraw */
  constructor(redraw) {
    this.#redraw = redraw;
  }

  draw() {
    if (this.all.length - this.#drawn > RECENT && !this.#isRead) this.#first = this.all.length - RECENT;
    this.#drawn = this.all.length;
    const earlier = () => {
      this.#first = Math.max(0, this.#first - EARLIER);
      this.#isRead = true;
      this.#redraw();
    };
    return [
      this.#first > 0 &&
        button(`Show earlier parts (${this.#first} more)`, earlier, { class: "small", key: "earlier" }),
      ...this.all.slice(this.#first).map((block) => block.draw()),
    ];
  }
}

/** Tool calls, thoughts and answers in a row, shown as their number and the latest. */
class Steps {
  #run = new Run(() => this.draw());
  latest = "";
  failed = new Set();
  #count = () =>
    dotted(counted(this.#run.all.length, "step"), this.failed.size && `${this.failed.size} failed`);

  /** @type {() => HTMLElement} */
  draw = folded(
    "steps",
    () => [h("span", "count", this.#count()), h("span", "title", this.latest)],
    () => this.#run.draw(),
    () => `${this.#run.all.length} ${this.failed.size} ${this.latest}`,
  ).draw;

  /**
   * @param {Block} step
   * @param {string} title
   */
  add(step, title) {
    this.#run.all.push(step);
    this.latest = title;
  }
}

class Tool {
  #steps;
  #title = "";
  /** @type {ToolPiece["status"]} */
  #status = "running";
  /** @type {Part[]} */
  #parts = [];
  #output = "";
  #excerpt = once(() => new Excerpt("output", -OUTPUT_LINES));

  /**
   * @param {Steps} steps
   * @param {string} directory
   */
  constructor(steps, directory) {
    this.#steps = steps;
    const heading = () => [
      mark(TOOL_TONES[this.#status]),
      h("span", "title", this.#title),
      this.#status !== "completed" && h("span", "muted", this.#status),
    ];
    // The title is often the command, and the heading may have cut it short.
    const body = () => [
      this.#parts.every(({ kind }) => kind === "argument") && part({ kind: "input", text: this.#title }),
      ...this.#parts.map((each) => part(each, directory)),
      this.#output && this.#excerpt().draw(this.#output),
    ];
    steps.add(
      folded("step", heading, body, () => this.#status + this.#title),
      "",
    );
  }

  /** @param {ToolPiece} piece */
  change({ title, status, parts, output, more_output }) {
    this.#steps.latest = this.#title = title;
    this.#status = status;
    this.#parts = parts ?? this.#parts;
    this.#output = output ?? this.#output + (more_output ?? "");
    if (status === "failed") this.#steps.failed.add(this);
  }
}

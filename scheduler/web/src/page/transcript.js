// One turn's entries. What the agent says stands out; the steps in between fold into one line.

/** @import { Entry, Permission, Plan, ToolCall, Usage } from "lanes.v1" */
import { fold, h, show } from "./dom.js";
import { joined, message, tail } from "./markdown.js";
import { patch } from "./patch.js";
import { capital, counted, dotted, mark, place, visible } from "./words.js";

const TOOL_TONES = { running: "active", completed: "good", failed: "bad", unfinished: "stopped" };

/** @type {Record<string, string | undefined>} */
const PLAN_TONES = { completed: "good", in_progress: "active" };

export class Transcript {
  element = h("div", "transcript");
  /** @type {Usage | undefined} */
  usage;
  #plain;
  #plan = h("ul", { class: "plan", "aria-label": "Plan" });
  #afterTurn = false;
  /** @type {Map<string, (change: Partial<ToolCall>) => void>} */
  #tools = new Map();
  /** @type {Set<string>} The tool calls that have not ended. */
  #open = new Set();
  /** @type {{ kind: "text" | "thought", add: (more: string) => void } | undefined} What a next part would join. */
  #growing;
  /** @type {Steps | undefined} */
  #steps;

  /** @param {boolean} plain Messages are a program's output, not Markdown. */
  constructor(plain) {
    this.#plain = plain;
  }

  /** @param {Entry} entry */
  add({ after_turn, prompt, text, thought, tool, plan, usage, permission, note }) {
    if (after_turn && !this.#afterTurn)
      this.#block(h("p", "note", "The agent went on after its turn."));
    this.#afterTurn ||= after_turn;
    if (prompt) this.#block(h("div", { class: "prompt", tabindex: 0, dir: "auto" }, tail(prompt)));
    if (text) this.#grow("text", text);
    if (thought) this.#grow("thought", thought);
    if (tool) (this.#tools.get(tool.id) ?? this.#begin(tool))(tool);
    if (plan) this.#replacePlan(plan);
    if (permission && permission.state !== "pending") this.#step(answer(permission));
    if (note) this.#block(h("p", "note", note));
    this.usage = usage ?? this.usage;
  }

  /** Nothing runs any more, whatever the agent last said. */
  end() {
    for (const id of this.#open) this.#tools.get(id)?.({ status: "unfinished" });
    this.element.classList.add("ended");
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
    [this.#steps, this.#growing] = [steps, undefined];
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

  /** @param {ToolCall} first */
  #begin(first) {
    const tool = { ...first, status: first.status ?? "running" };
    const summary = h("summary");
    const { element, draw } = fold("step", summary, () => toolBody(tool));
    const steps = this.#step(element);
    /** @param {Partial<ToolCall>} change */
    const update = (change) => {
      // Empty fields are as they were.
      Object.assign(
        tool,
        Object.fromEntries(Object.entries(change).filter(([, value]) => value?.length)),
      );
      tool.output = joined(tool.output, change.more_output ?? "");
      this.#open[tool.status === "running" ? "add" : "delete"](tool.id);
      const title = visible(tool.title || tool.kind || "Tool call");
      const status = tool.status !== "completed" && h("span", "muted", tool.status);
      show(summary, mark(TOOL_TONES[tool.status]), h("span", "title", title), status);
      steps.describe(title, tool.status === "failed" ? tool.id : undefined);
      draw();
    };
    this.#tools.set(tool.id, update);
    return update;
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

/** @param {ToolCall} tool */
function toolBody({ input, output, paths, diffs }) {
  const parts = [
    input && h("pre", {}, visible(input)),
    ...paths
      .filter((path) => !diffs.some((diff) => diff.path === path))
      .map((path) => h("p", "path", place(path))),
    ...diffs.flatMap((diff) => [h("p", "path", place(diff.path)), patch(diff.patch)]),
    output && h("pre", "output", tail(output)),
  ];
  return parts.some(Boolean) ? parts : [h("p", "muted", "The agent gave no details.")];
}

/** @param {Permission} permission */
function answer({ title, state, by_policy }) {
  const text = `${capital(state ?? "")}${by_policy ? " by policy" : ""}: ${visible(title)}`;
  return h("p", "step", mark(state === "allowed" ? "good" : "stopped"), h("span", "title", text));
}

// One turn of the open task. Its text is read only while it is unfolded and the page is in view.

/** @import { Task, Turn } from "lanes.v1" */
import { call, follow, latest } from "./api.js";
import { board } from "./board.js";
import { button, h, show } from "./dom.js";
import { Transcript } from "./transcript.js";
import {
  ago,
  complaint,
  counted,
  dotted,
  isActive,
  mark,
  outcome,
  sentence,
  span,
  tone,
} from "./words.js";

export class TurnView {
  #summary = h("summary");
  #ending = h("div", "ending");
  #transcript;
  #task;
  #turn;
  #cursor = 0;
  /** It has been the turn that the task's state speaks of. */
  #wasCurrent = false;
  #reading = new AbortController();
  #read;

  /**
   * @param {Task} task
   * @param {Turn} turn
   * @param {AbortSignal} closed
   */
  constructor(task, turn, closed) {
    this.#task = task;
    this.#turn = turn;
    this.#transcript = new Transcript(board.places.plain_harnesses.includes(task.harness));
    this.element = h(
      "details",
      { class: "turn", "aria-label": `Turn ${turn.seq}` },
      this.#summary,
      this.#transcript.element,
      this.#ending,
    );
    this.#read = latest(
      () => this.#follow(closed),
      (error) => show(this.#ending, h("p", "callout bad", ...complaint(error))),
    );
    const restart = () => {
      this.#reading.abort();
      this.#read();
    };
    this.element.ontoggle = restart;
    document.addEventListener("visibilitychange", restart, { signal: closed });
  }

  /**
   * @param {Task} task
   * @param {Turn} turn
   * @param {boolean} reconnected
   */
  update(task, turn, reconnected) {
    const moved = turn.state !== this.#turn.state;
    this.#task = task;
    this.#turn = turn;
    const current = turn.seq === task.turn;
    if ((current && !this.#wasCurrent) || turn.state === "queued") this.element.open = true;
    this.#wasCurrent ||= current;
    if (reconnected) this.#reading.abort();
    // An agent may add to its last turn after that has ended.
    if (current || moved || reconnected) this.#read();
    this.draw();
  }

  /** @param {AbortSignal} closed */
  async #follow(closed) {
    if (!this.element.open || document.hidden || closed.aborted) return;
    this.#reading = new AbortController();
    // A browser has few connections, so queued turns, which may be many, hold none.
    const request = {
      task: this.#task.id,
      turn: this.#turn.seq,
      cursor: this.#cursor,
      follow: isActive(this.#turn),
    };
    const signal = AbortSignal.any([closed, this.#reading.signal]);
    for await (const { pieces, cursor } of follow("transcript", request, signal)) {
      for (const piece of pieces) this.#transcript.add(piece);
      this.#cursor = cursor ?? this.#cursor;
    }
    this.draw();
  }

  draw() {
    const turn = this.#turn;
    const held = turn.waiting_for === "held";
    const look = held ? "needs" : tone(turn);
    const took = turn.start_time && span(turn.start_time, turn.end_time);
    show(
      this.#summary,
      mark(look),
      h("span", "name", `Turn ${turn.seq}`),
      h("span", "title", turn.digest ? "News from its children" : turn.title),
      h("span", `state ${look}`, dotted(held ? "Held" : outcome(turn), took)),
    );
    const cancel = () => call("Cancel", { task: this.#task.id, turn: turn.seq });
    const { input_tokens, output_tokens, context_used, context_size, cost, currency } =
      this.#transcript.usage ?? {};
    const { errors } = this.#transcript;
    const figures = dotted(
      turn.exit_status !== null && `exit status ${turn.exit_status}`,
      input_tokens && `${counted(input_tokens, "token")} in`,
      output_tokens && `${output_tokens.toLocaleString("en")} out`,
      context_used &&
        context_size &&
        `${Math.round((100 * context_used) / context_size)}% of context`,
      cost && `${cost.toFixed(2)} ${currency}`,
    );
    show(
      this.#ending,
      turn.message && h("p", `callout ${look}`, ...sentence(turn.message)),
      errors &&
        h(
          "details",
          "errors",
          h("summary", {}, "The agent's last errors"),
          h("pre", "output", errors),
        ),
      turn.state === "queued" &&
        h(
          "div",
          `callout ${look}`,
          h("p", {}, ...sentence(turn.waiting_detail)),
          button(`Cancel turn ${turn.seq}`, cancel, "small"),
        ),
      turn.end_time && h("p", "footnote", "Ended ", ago(turn.end_time), figures && ` · ${figures}`),
    );
  }
}

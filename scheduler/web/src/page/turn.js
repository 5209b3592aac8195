// One turn or job of the open task. Its text is read only while it is unfolded and the page is in view.

/** @import { Task, Turn } from "lanes.v1" */
import { call, follow, latest } from "./api.js";
import { board } from "./board.js";
import { button } from "./controls.js";
import { h, own, show } from "./dom.js";
import { account, complaint, sentence } from "./sentences.js";
import { Excerpt } from "./text.js";
import { Transcript } from "./transcript.js";
import {
  ago,
  bytes,
  counted,
  dollars,
  dotted,
  isActive,
  isJob,
  mark,
  outcome,
  span,
  tone,
  turnName,
} from "./words.js";

/** @type {Record<string, string | undefined>} Turns whose prompt Lanes wrote. */
const KINDS = { digest: "News from its children", repair: "Repair", continuation: "Continuation" };

export class TurnView {
  #summary = own("summary");
  #ending = own("div", "ending");
  #errors = new Excerpt("output", -25);
  #errorsFold = own("details", "errors", h("summary", {}, "The agent's last errors"), this.#errors.element);
  #transcript;
  #fold;
  #task;
  #turn;
  #cursor = 0;
  /** @type {unknown} */
  #problem;
  /** It has been the one that tells how the task stands. */
  #wasTelling = false;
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
    this.#transcript = new Transcript(
      isJob(turn.kind) || board.places.plain_harnesses.includes(task.harness),
      task.directory,
    );
    /** @param {unknown} error */
    const failed = (error) => {
      this.#problem = error;
      this.draw();
    };
    this.#read = latest(() => this.#follow(closed), failed, { closed });
    const restart = () => {
      this.#reading.abort();
      this.#read();
    };
    this.#fold = own("details", { ontoggle: restart }, this.#summary, this.#transcript.element, this.#ending);
    this.element = own("div", { class: "turn", role: "group", "aria-label": turnName(turn.kind, turn.seq) });
    document.addEventListener("visibilitychange", restart, { signal: closed });
  }

  /**
   * @param {Task} task
   * @param {Turn} turn
   * @param {{ isTelling: boolean, reconnected: boolean }} how
   */
  update(task, turn, { isTelling, reconnected }) {
    const moved = turn.state !== this.#turn.state;
    this.#task = task;
    this.#turn = turn;
    if (isTelling && !this.#wasTelling) this.#fold.open = true;
    else if (isJob(turn.kind) && moved && turn.state === "completed") this.#fold.open = false;
    this.#wasTelling ||= isTelling;
    if (reconnected) this.#reading.abort();
    // An agent may add to its last turn after that has ended.
    if (isTelling || moved || reconnected) this.#read();
  }

  /** @param {AbortSignal} closed */
  async #follow(closed) {
    if (!this.#fold.open || document.hidden) return;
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
      this.#transcript.draw();
    }
    this.#problem = undefined;
    this.draw();
  }

  draw() {
    const turn = this.#turn;
    const { id, queue } = this.#task;
    const [queued, held] = [turn.state === "queued", turn.waiting_for === "held"];
    const look = held ? "needs" : tone(turn);
    const took = turn.start_time && span(turn.start_time, turn.end_time);
    const state =
      turn.kind !== "check" ? undefined : { completed: "Passed", failed: "Failed" }[String(turn.state)];
    show(
      this.#summary,
      mark(look),
      h("span", "name", turnName(turn.kind, turn.seq)),
      h("span", KINDS[turn.kind ?? ""] ? "title kind" : "title", KINDS[turn.kind ?? ""] ?? turn.title),
      h("span", `state ${look}`, dotted(held ? "Held" : (state ?? outcome(turn)), took)),
    );
    const { errors } = this.#transcript;
    this.#errors.draw(errors);
    show(
      this.#ending,
      Boolean(this.#problem) && h("p", "callout bad", ...complaint(this.#problem)),
      turn.message && h("p", `callout ${look}`, ...account(turn.message)),
      errors && this.#errorsFold,
      turn.end_time &&
        h(
          "p",
          "footnote",
          "Ended ",
          ago(turn.end_time),
          ...this.#figures().map((figure) => figure && ` · ${figure}`),
        ),
    );
    const cancel = () => call("Cancel", { task: id, turn: turn.seq });
    const isNext = isJob(turn.kind) || queue[0] === turn.seq;
    this.element.classList.toggle("queued", queued);
    show(
      this.element,
      this.#fold,
      queued &&
        !isJob(turn.kind) &&
        button("Cancel", cancel, { class: "small", "aria-label": `Cancel turn ${turn.seq}` }),
      queued && isNext && h("p", `callout ${look}`, ...sentence(turn.waiting_detail)),
    );
    return this.element;
  }

  #figures() {
    const { exit_status, usage, peak_memory_bytes: peak, cpu_time } = this.#turn;
    const { input_tokens, output_tokens, context_used, context_size, cost, currency } =
      this.#transcript.usage ?? usage ?? {};
    return [
      exit_status !== null && `exit status ${exit_status}`,
      input_tokens && `${counted(input_tokens, "token")} in`,
      output_tokens && `${output_tokens.toLocaleString("en")} out`,
      context_used && context_size && `${Math.round((100 * context_used) / context_size)}% of context`,
      cost && (currency === "USD" ? dollars(cost) : `${cost.toFixed(2)} ${currency}`),
      peak && `peak memory ${bytes(peak)}`,
      cpu_time && `${parseFloat(cpu_time).toFixed(1)}s of CPU`,
    ];
  }
}

// What the page knows of all tasks: one snapshot, then changes, for as long as it is connected.

/** @import { BoardReply, Row } from "./api.js" */
/** @import { Groups } from "./groups.js" */
import { CallError, follow, post } from "./api.js";
import { forgetTask } from "./storage.js";

/**
 * What changed. `tasks` holds those whose state did, and not those that only showed activity.
 * @typedef {Pick<BoardReply, "snapshot" | "tasks" | "removed" | "status_changed">} Change
 */

/**
 * The part of the page beside the list. It is told of each change, and of time passing.
 * @typedef {{ element: HTMLElement, update: (change: Change) => void }} View
 */

/** @typedef {"token" | "offline" | "shutdown" | "absent" | "restart" | "crash" | "no_start" | "frozen"} Outage */

export const board = {
  /** @type {Map<string, Row>} */
  tasks: new Map(),
  /** @type {Groups} The same tasks, as of the last change. */
  groups: {},
  /** 0 until the first snapshot. */
  cap: 0,
  /** Where `lanes web` runs, and its user's home folder, and the harnesses that write no Markdown. */
  places: { directory: "", home: "", plain_harnesses: /** @type {string[]} */ ([]), empty_task: {} },
  /** @type {{ kind: Outage, why: string, since: number } | undefined} Set while the tasks may be out of date. */
  outage: undefined,
  /** @type {(change: Change) => void} */
  changed: () => {},
};

/**
 * The gateway leaves out a task's empty fields.
 * @param {Partial<Row>} task
 */
export const whole = (task) => /** @type {Row} */ ({ rank: 0, ...board.places.empty_task, ...task });

let attempt = new AbortController();
let start = true;

/**
 * Watches until `stop`, and connects again whenever the stream ends.
 * @param {AbortSignal} stop
 */
export async function watch(stop) {
  for (let failures = 0; !stop.aborted; failures++) {
    attempt = new AbortController();
    const signal = AbortSignal.any([stop, attempt.signal]);
    try {
      const placed = post("/places", {}, signal).then((response) => response.json());
      placed.catch(() => {});
      // The gateway sees the stream through a restart or a crash of the scheduler.
      for await (const reply of follow("board", { start }, signal)) {
        board.places = await placed;
        failures = 0;
        start = false;
        apply(reply);
      }
    } catch (why) {
      if (signal.aborted) continue;
      if (!(why instanceof CallError)) throw why;
      // A scheduler that was stopped stays so.
      start = false;
      lose(kindOf(why), why.message);
    }
    await new Promise((resolve) => {
      signal.onabort = resolve;
      setTimeout(resolve, Math.min(500 * 2 ** failures, 5000));
    });
  }
}

/**
 * @param {CallError} error
 * @returns {Outage}
 */
function kindOf({ code, reason }) {
  if (code === "Unauthenticated") return "token";
  if (code === "Offline") return "offline";
  if (code !== "Unavailable") return "crash";
  return reason === "SHUTDOWN" || board.outage?.kind === "shutdown" ? "shutdown" : "absent";
}

/** @param {{ scheduler: boolean }} options Whether to start a scheduler if none runs. */
export function reconnect({ scheduler }) {
  start = scheduler;
  attempt.abort();
}

/**
 * @param {Outage} kind
 * @param {string} [why]
 */
function lose(kind, why = "") {
  board.outage = { kind, why, since: board.outage?.since ?? Date.now() };
  board.changed({});
}

/** @param {BoardReply} reply */
function apply(reply) {
  if (reply.outage || reply.frozen) return lose(reply.outage ?? "frozen", reply.why);
  if (reply.snapshot) board.tasks.clear();
  if (reply.snapshot || board.outage?.kind === "frozen") board.outage = undefined;
  board.cap = reply.cap ?? board.cap;
  for (const task of (reply.tasks ?? []).map(whole)) board.tasks.set(task.id, task);
  for (const [id, activity, time, footprint, cost] of reply.activities ?? []) {
    const task = board.tasks.get(id);
    if (!task) continue;
    task.activity = activity;
    task.last_activity_time = time ? new Date(time).toISOString() : null;
    task.footprint = footprint && { memory_bytes: footprint[0], cpu_percent: footprint[1] };
    if (task.usage) task.usage.cost = cost;
  }
  for (const id of reply.removed ?? []) {
    board.tasks.delete(id);
    forgetTask(id);
  }
  board.changed(reply);
}

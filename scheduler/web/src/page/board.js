// What the page knows of all tasks: one snapshot, then changes, for as long as it is connected.

/** @import { Task, WatchResponse } from "lanes.v1" */
import { CallError, call, follow, post } from "./api.js";

/**
 * What changed. `tasks` holds those whose state did, and not those that only showed activity.
 * @typedef {{ snapshot?: boolean, tasks?: Task[], removed?: string[] }} Change
 */

/**
 * The part of the page beside the list. It is told of each change, and of time passing.
 * @typedef {{ element: HTMLElement, update: (change: Change) => void }} View
 */

export const board = {
  /** @type {Map<string, Task>} */
  tasks: new Map(),
  /** 0 until the first snapshot. */
  cap: 0,
  /** Where `lanes web` runs, and its user's home folder, and the harnesses that write no Markdown. */
  places: { directory: "", home: "", plain_harnesses: /** @type {string[]} */ ([]) },
  /** The open task, if its failure needed attention until it was opened. */
  justSeen: "",
  /** @type {{ why: CallError, since: number } | undefined} Set while the tasks may be out of date. */
  outage: undefined,
  /** @type {string | undefined} The next page of older tasks; empty after the last one. */
  older: undefined,
  /** @type {(change: Change) => void} */
  changed: () => {},
};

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
      if (!board.places.directory) board.places = await (await post("/places", {}, signal)).json();
      // The gateway sees the stream through a restart or a crash of the scheduler.
      for await (const reply of follow("board", { start }, signal)) {
        failures = 0;
        start = false;
        if (reply.outage) lose(new CallError("Reconnecting", "", reply.outage));
        else apply(reply);
      }
    } catch (why) {
      if (signal.aborted) continue;
      if (!(why instanceof CallError)) throw why;
      // A scheduler that was stopped stays so.
      start = false;
      const wasShutDown = why.code === "Unavailable" && board.outage?.why.reason === "SHUTDOWN";
      if (wasShutDown) why.reason = "SHUTDOWN";
      lose(why);
    }
    await new Promise((resolve) => {
      signal.onabort = resolve;
      setTimeout(resolve, Math.min(500 * 2 ** failures, 5000));
    });
  }
}

/** @param {{ scheduler: boolean }} options Whether to start a scheduler if none runs. */
export function reconnect({ scheduler }) {
  start = scheduler;
  attempt.abort();
}

/** @param {CallError} why */
function lose(why) {
  board.outage = { why, since: board.outage?.since ?? Date.now() };
  board.changed({});
}

/** @param {Partial<WatchResponse>} reply */
function apply(reply) {
  if (reply.snapshot) {
    board.tasks.clear();
    board.outage = undefined;
    board.older = undefined;
  }
  board.cap = reply.cap ?? board.cap;
  for (const task of reply.tasks ?? []) board.tasks.set(task.id, task);
  for (const activity of reply.activities ?? [])
    Object.assign(board.tasks.get(activity.id) ?? {}, activity);
  for (const id of reply.removed ?? []) board.tasks.delete(id);
  board.changed(reply);
}

export async function loadOlder() {
  const page = await call("ListTasks", { page_size: 200, page_token: board.older });
  for (const task of page.tasks) if (!board.tasks.has(task.id)) board.tasks.set(task.id, task);
  board.older = page.next_page_token;
  board.changed({});
}

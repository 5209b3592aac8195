// How states, times and places read.

/** @import { Cause, State, Task, TurnKind, Usage } from "lanes.v1" */
import { board } from "./board.js";
import { h } from "./dom.js";

/** @type {Record<State, [tone: string, label: string]>} */
const STATES = {
  queued: ["waiting", "Queued"],
  starting: ["active", "Starting"],
  running: ["active", "Running"],
  waiting_for_approval: ["needs", "Needs approval"],
  interrupting: ["active", "Interrupting"],
  waiting_for_children: ["waiting", "Waiting for children"],
  setting_up: ["active", "Setting up"],
  checking: ["active", "Checking"],
  landing: ["active", "Landing"],
  undoing: ["active", "Undoing"],
  completed: ["good", "Completed"],
  failed: ["bad", "Failed"],
  session_lost: ["bad", "Session lost"],
  interrupted: ["stopped", "Interrupted"],
  cancelled: ["stopped", "Cancelled"],
};

/** @typedef {{ state: State | null, cause?: Cause | null }} Stateful */

/**
 * The class that colours a state. Work that stopped without being asked to looks like a failure.
 * @param {Stateful} of
 */
export function tone({ state, cause }) {
  const [tone] = STATES[state ?? "queued"];
  return tone === "stopped" && cause && !["user", "denied", "parked"].includes(cause) ? "bad" : tone;
}

/** @param {Stateful} of */
export function outcome({ state, cause }) {
  return STATES[state ?? "queued"][1] + (cause && cause !== "user" ? `: ${spaced(cause)}` : "");
}

/** @param {Stateful} of */
export function isActive({ state }) {
  return ["starting", "running", "waiting_for_approval", "interrupting"].includes(state ?? "");
}

/**
 * A task's state in a few words.
 * @param {Task} task
 */
export function standing(task) {
  const { activity, last_activity_time: last } = task;
  let state = outcome(task);
  if (task.attention === "approval")
    state = task.open_questions ? "Needs an answer" : STATES.waiting_for_approval[1];
  else if (task.lane_state === "after_turn") state += ", and the agent goes on";
  else if (task.state === "queued" && task.waiting_for) state += `: ${WAITS[task.waiting_for]}`;
  else if (task.state === "running" && activity === "quiet" && last) state = `Quiet for ${span(last)}`;
  else if (task.state === "running" && activity) state = capital(spaced(activity));
  const isParked = task.waiting_for === "answer";
  if (isParked) state += ", parked";
  const queued = task.queued - Number(task.state === "queued" || task.state === "setting_up" || isParked);
  const waiting = dotted(queued > 0 && `${queued} queued`, task.held && `${task.held} held`);
  return dotted(state, verdict(task), waiting);
}

/**
 * What came of a settled task's work: its landing, or else its check.
 * @param {Task} task
 */
function verdict({ settled, state, landing, check }) {
  if (!settled) return undefined;
  if (landing) return landing.state === "landed" ? `landed on ${landing.into}` : "not landed";
  if (!check || state !== "completed") return undefined;
  if (check.state === "pending") return "not checked";
  return `check ${check.failed ? "failed" : check.state}`;
}

const WAITS = {
  lane: "waits for a lane",
  harness: "waits for its harness",
  session: "waits for its session",
  checkout: "waits for the checkout",
  after: "waits for other tasks",
  held: "held",
  limit: "its harness is paused",
  budget: "the day's budget is spent",
  answer: "your answer",
  memory: "waits for memory",
  disk: "waits for room on the disk",
};

/**
 * A sign whose shape, as well as its colour, tells the tone.
 * @param {string} tone
 */
export const mark = (tone) => h("span", { class: `mark ${tone}`, "aria-hidden": "true" });

/** @param {Task} task */
export function taskTone(task) {
  const { attention, settled, state, landing, check } = task;
  if (attention === "approval") return "needs";
  if (settled && landing) return landing.state === "landed" ? "good" : "bad";
  return settled && state === "completed" && check?.failed ? "bad" : tone(task);
}

/** @param {string} id */
export const taskLink = (id) => `#/task/${encodeURIComponent(id)}`;

/** @param {string} word */
export const spaced = (word) => word.replaceAll("_", " ");

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {(string | false | 0 | null | undefined)[]} parts */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

const grouped = new Intl.NumberFormat("en");

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${grouped.format(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * @param {string} from
 * @param {string | null} [to] Default: now.
 */
export function span(from, to) {
  const seconds = Math.max(0, Math.round(((to ? Date.parse(to) : Date.now()) - Date.parse(from)) / 1000));
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(seconds / unit));
  if (days > 1) return `${days}d`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  if (minutes) return `${minutes}m`;
  return to ? `${seconds}s` : "under a minute";
}

const inFull = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });

/** @param {string | null} time */
export function ago(time) {
  if (!time) return undefined;
  const text = Date.now() - Date.parse(time) < 60_000 ? "just now" : `${span(time)} ago`;
  return h("time", { datetime: time, title: inFull.format(new Date(time)) }, text);
}

/**
 * @param {number} time
 * @param {boolean} [seconds]
 */
export function clock(time, seconds) {
  const date = new Date(time);
  const day =
    date.toDateString() === new Date().toDateString()
      ? {}
      : /** @type {const} */ ({ month: "short", day: "numeric" });
  return date.toLocaleString([], {
    ...day,
    hour: "numeric",
    minute: "2-digit",
    second: seconds ? "2-digit" : undefined,
  });
}

/** @param {string} path */
export function place(path) {
  const { home } = board.places;
  return home && `${path}/`.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
}

/**
 * The person's own checkout, also of a task that has a worktree.
 * @param {Task} task
 */
export const project = (task) => task.worktree?.origin ?? task.directory;

/** @param {string} path */
export const lastName = (path) => path.split("/").findLast(Boolean) ?? path;

/** @type {Partial<Record<TurnKind, string>>} */
const JOBS = { setup: "Set-up", check: "Check" };

/** @param {TurnKind | null} kind */
export const isJob = (kind) => Boolean(kind && JOBS[kind]);

/**
 * @param {TurnKind | null} kind
 * @param {number} seq
 */
export const turnName = (kind, seq) => JOBS[kind ?? "instruction"] ?? `Turn ${seq}`;

/** @param {number | null | undefined} cost */
export const dollars = (cost) => (cost ? (cost < 0.005 ? "under $0.01" : `$${cost.toFixed(2)}`) : "");

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {Usage | null} usage */
export function tokens(usage) {
  const counts = [
    usage?.input_tokens,
    usage?.output_tokens,
    usage?.cached_read_tokens,
    usage?.cached_write_tokens,
  ];
  const sum = counts
    .map(Number)
    .filter(Boolean)
    .reduce((a, b) => a + b, 0);
  return sum ? `${compact.format(sum)} tokens` : "";
}

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(Math.floor(Math.log2(count || 1) / 10), 4);
  const amount = count / 1024 ** power;
  return `${Number(amount.toFixed(amount < 100 ? 1 : 0))} ${["bytes", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/**
 * What its lane takes of the machine.
 * @param {Task} task
 */
export function footprint({ footprint, max_memory_bytes: bound }) {
  if (!footprint) return "";
  return dotted(
    bytes(footprint.memory_bytes) + (bound ? ` of ${bytes(bound)}` : ""),
    `${footprint.cpu_percent}% CPU`,
  );
}

/** @param {{ added: number, removed: number }} lines */
export const plusMinus = ({ added, removed }) =>
  h("span", "plus-minus", h("span", "good", `+${added}`), " ", h("span", "bad", `−${removed}`));

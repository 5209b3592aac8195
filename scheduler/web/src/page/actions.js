// The controls for what the scheduler says can be done with a task.

/** @import { Action, Task } from "lanes.v1" */
/** @import { Row } from "./api.js" */
import { call } from "./api.js";
import { hasComments } from "./comments.js";
import { LITERAL, button, dialog, field, notice, options, remark, tick } from "./controls.js";
import { h } from "./dom.js";
import { counted, isActive, plusMinus } from "./words.js";

/** How many turns back the undo dialog lists. */
const UNDO_CHOICES = 50;

/** @type {Partial<Record<Action, (task: Row) => HTMLElement>>} Answer and Steer have their forms. */
const CONTROLS = {
  interrupt,
  retry: (task) => button(`Retry turn ${task.turn}`, () => retry(task), "primary"),
  resume: ({ id, held, actions, turn }) =>
    button(
      `Resume ${counted(held, "held turn")}`,
      () => call("Resume", { task: id }),
      actions.includes("retry") ? { title: `Skips turn ${turn}` } : "primary",
    ),
  resume_harness: ({ harness }) => resumeHarness(harness),
  share: ({ id }) => button("Share the checkout", () => call("Share", { task: id })),
  land: (task) => button("Land", () => land([task]), task.group === "ready" ? "primary" : {}),
  cancel: ({ id, queued, held }) =>
    button(queued + held ? `Cancel ${counted(queued + held, "turn")}` : "Cancel the landing", () =>
      call("Cancel", { task: id }),
    ),
  check: ({ id }) => button("Check again", () => call("RunCheck", { task: id })),
  undo: (task) => button("Undo", () => undo(task)),
  hand_off: ({ id }) => button("Hand off", () => (location.hash = `#/new/${id}`)),
  close: (task) => button("Close", () => close(task), { title: "Ends its lane, and frees its session" }),
  remove: (task) => button("Remove", () => remove(task), "danger"),
};

/**
 * @param {Row} task
 * @param {(action: Action) => boolean} wanted
 */
export const controls = (task, wanted) =>
  task.actions.filter(wanted).flatMap((action) => CONTROLS[action]?.(task) ?? []);

/** @param {string} harness */
export const resumeHarness = (harness) =>
  button(`Resume ${harness}`, () => call("ResumeHarness", { harness }));

/** @type {Record<string, string | undefined>} */
const STOPPED = {
  setting_up: "the set-up",
  checking: "the check",
  landing: "the landing",
  waiting_for_children: "its children",
};

/**
 * It names the turn that the button showed, so it cannot hit the one after.
 * @param {Task} task
 */
function interrupt({ id, state, turn, job }) {
  const stop = async () => {
    const request = { task: id, turn: state === "setting_up" ? job : turn };
    const { storage_error: why } = await call("Interrupt", request);
    if (why) notice(`The agent is being stopped, and Lanes records that once there is room: ${why}`);
  };
  const label = `Interrupt ${STOPPED[state ?? ""] ?? `turn ${turn}`}`;
  return button(label, stop, {
    class: "danger",
    key: `${label} ${turn}`,
    disabled: state === "interrupting",
  });
}

/** The fields of a task's bounds. What is left empty stays as it is. */
export function boundFields() {
  const number = { type: "number", min: 0, placeholder: "As configured" };
  const cost = h("input", { ...number, name: "max_cost", step: "any" });
  const tokens = h("input", { ...number, name: "max_tokens" });
  const memory = h("input", { ...number, name: "memory", step: "any" });
  /** @param {HTMLInputElement} input */
  const given = (input) => (input.value ? input.valueAsNumber : null);
  return {
    budget: [field("Budget in dollars", cost), field("Budget in tokens", tokens)],
    memory: field("Memory in GiB", memory),
    values: () => ({
      budget: { max_cost: given(cost), max_tokens: given(tokens) },
      max_memory_bytes: memory.value ? Math.round(memory.valueAsNumber * 2 ** 30) : null,
    }),
  };
}

/** @param {Task} task */
function retry({ id, name, cause, max_memory_bytes }) {
  const go = async (bounds = {}) => throwIf((await call("Retry", { tasks: [id], ...bounds })).refused);
  const { budget, memory, values } = boundFields();
  const fields =
    cause === "over_budget" ? budget : cause === "out_of_memory" && max_memory_bytes ? [memory] : [];
  if (!fields.length) return go();
  const why = h("p", {}, "It has reached its bound. Give it a higher one, or 0 for none.");
  dialog(`Retry ${name}`, [why, ...fields], { label: "Retry", act: () => go(values()) });
}

/** @param {string[]} refused */
function throwIf(refused) {
  if (refused.length) throw new Error(refused.join("\n"));
}

/** @param {Task[]} tasks */
export function land(tasks) {
  const [only] = tasks.length === 1 ? tasks : [];
  const into = h("input", { ...LITERAL, placeholder: "The one that it started from" });
  const message = h("input", { placeholder: "The start of its first prompt" });
  const force = h("input", { type: "checkbox" });
  const isShort = only && (only.held > 0 || (only.settled && only.state !== "completed"));
  const act = async () => {
    const terms = { into: into.value.trim(), message: message.value, force: force.checked };
    throwIf((await call("Land", { tasks: tasks.map((task) => task.id), ...terms })).refused);
  };
  const rows = tasks.map((task) => h("li", {}, `${task.name} `, task.changes && plusMinus(task.changes)));
  const commented = tasks.filter((task) => hasComments(task.id)).map((task) => task.name);
  const steps = tasks.every((task) => task.check)
    ? "committed, rebased and checked again"
    : "committed and rebased";
  dialog(
    `Land ${only?.name ?? counted(tasks.length, "task")}`,
    [
      h("p", {}, `The work is ${steps}, and only then does the branch move.`),
      only && isActive(only) && h("p", {}, "That begins when its work has ended."),
      h("ul", {}, ...rows),
      commented.length &&
        h("p", "callout needs", `Your comments on ${commented.join(", ")} have not been sent.`),
      field("Branch", into),
      only && field("Commit message", message),
      isShort && tick("Land anyway, though not all its turns completed", force),
    ],
    { label: "Land", act },
  );
}

/** @param {Task} task */
function undo({ id, name, turn }) {
  const turns = Array.from({ length: Math.min(turn, UNDO_CHOICES) }, (_, back) => String(turn - back));
  const to = h(
    "select",
    {},
    ...options([
      ["", "Before the last turn or undo"],
      ...turns.map((seq) => /** @type {const} */ ([seq, `After turn ${seq}`])),
      ["0", "Before the first turn"],
    ]),
  );
  const act = async () => {
    const undone = await call("Undo", { task: id, to: to.value ? Number(to.value) : null });
    const point = undone.to ? `after turn ${undone.to}` : "before the first turn";
    remark([`Restored ${counted(undone.files.length, "file")} to ${point}.`, ...undone.remarks]);
  };
  const what = h(
    "p",
    {},
    "Its files go back, and its conversation stays. A second Undo takes this one back.",
  );
  dialog(`Undo in ${name}`, [what, field("Back to", to)], { label: "Undo", act });
}

/** @param {Task} task */
async function close({ id, name }) {
  await call("Close", { task: id });
  notice(`${name} is closed: it has no lane, and its session is free.`);
}

/** @param {Task} task */
function remove({ id, name, worktree }) {
  const force = h("input", { type: "checkbox" });
  const act = async () => {
    const { removed } = await call("Remove", { task: id, force: force.checked });
    addEventListener("hashchange", () => notice(`Removed ${removed.join(", ")}.`), { once: true });
    location.hash = "#/";
  };
  const what = `This deletes its record and its children's${worktree && !worktree.released ? ", with its worktree" : ""}.`;
  const anyway = tick("Remove anyway if that discards held turns or work that has not landed", force);
  dialog(`Remove ${name}`, [h("p", {}, what), anyway], { label: "Remove", act, danger: true });
}

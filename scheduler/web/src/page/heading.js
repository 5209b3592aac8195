// How the open task stands: its name and controls, its settings, and what came of its work.

/** @import { Action, Note, Task } from "lanes.v1" */
/** @import { Row } from "./api.js" */
import { controls } from "./actions.js";
import { board } from "./board.js";
import { h } from "./dom.js";
import { account } from "./sentences.js";
import {
  capital,
  counted,
  dollars,
  dotted,
  footprint,
  mark,
  place,
  project,
  standing,
  taskLink,
  taskTone,
  tokens,
} from "./words.js";

/** @type {Action[]} These stand in the open, and the others in a menu. */
const PRESSING = ["interrupt", "retry", "resume", "resume_harness", "share", "land"];

/**
 * @param {Row} task
 * @param {HTMLElement} tabs
 */
export function heading(task, tabs) {
  const isLater = (/** @type {Action} */ action) =>
    !PRESSING.includes(action) || (action === "land" && !task.settled);
  const later = controls(task, isLater);
  /** @param {Event & { currentTarget: HTMLElement }} event */
  const place = ({ currentTarget: menu }) => {
    const { bottom, right } = menu.previousElementSibling?.getBoundingClientRect() ?? new DOMRect();
    menu.style.inset = `${bottom + 4}px ${innerWidth - right}px auto auto`;
  };
  /** @param {Event & { currentTarget: HTMLElement }} event */
  const hide = ({ currentTarget: menu }) => void (menu.matches(":popover-open") && menu.hidePopover());
  return [
    h("a", { class: "back", href: "#/", "aria-label": "All tasks" }, "‹"),
    h("h1", {}, task.name),
    h("p", `state ${taskTone(task)}`, mark(taskTone(task)), h("span", "title", standing(task))),
    tabs,
    h(
      "div",
      "buttons actions",
      ...controls(task, (action) => !isLater(action)),
      later.length && h("button", { key: "more", popovertarget: "more" }, "More"),
      later.length && h("div", { id: "more", popover: true, onbeforetoggle: place, onclick: hide }, ...later),
    ),
  ];
}

/** @param {Task} task */
export function facts(task) {
  /** @type {[string, string[]][]} */
  const relatives = [
    ["child of", [task.parent]],
    ["fork of", [task.fork_of]],
    ["after", task.after],
    ["took over from", [task.handoff_from]],
    ["handed to", task.handoff_to],
  ];
  const links = relatives.flatMap(([how, ids]) =>
    ids
      .filter(Boolean)
      .flatMap((id) => [` · ${how} `, h("a", { href: taskLink(id) }, board.tasks.get(id)?.name ?? id)]),
  );
  const { harness, options, worktree, usage, budget } = task;
  const bound = dotted(dollars(budget?.max_cost), budget?.max_tokens && counted(budget.max_tokens, "token"));
  const settings = dotted(
    harness,
    options.model,
    options.mode && `mode: ${options.mode}`,
    place(project(task)) + (worktree && !worktree.released ? ` on branch ${worktree.branch}` : ""),
    task.checkout === "shared" && "shared checkout",
    task.approve && `approve: ${task.approve}`,
    task.never_asks && "acts without asking",
    tokens(usage),
    dollars(usage?.cost),
    bound && `at most ${bound}`,
    task.lane && `lane ${task.lane}`,
    footprint(task),
    task.closed && "closed",
  );
  return h("p", { class: "facts", key: "facts" }, settings, ...links);
}

/**
 * What a person should know that no turn says.
 * @param {Task} task
 * @param {Note[]} notes
 */
export function verdict(task, notes) {
  const [look, text] = verdictWords(task, notes) ?? [];
  return text && h("p", { class: `verdict callout ${look}`, key: "verdict" }, ...account(text));
}

/**
 * @param {Task} task
 * @param {Note[]} notes
 * @returns {[look: string, text: string] | undefined}
 */
function verdictWords({ landing, check, cause, settled, state }, notes) {
  if (cause === "setup_failed") return ["bad", notes.findLast((note) => !note.report)?.text ?? ""];
  if (landing) {
    const { into, commit, message } = landing;
    if (landing.state === "landed")
      return ["good", `Landed on ${into} as \`${commit.slice(0, 10)}\`. ${capital(message)}`];
    if (landing.state === "failed") return ["bad", `It did not land, and ${into} is untouched: ${message}`];
    return ["active", `Landing on ${into}: ${message}.`];
  }
  if (!check || !settled || state !== "completed") return undefined;
  const after = check.repairs_used ? ` after ${counted(check.repairs_used, "repair")}` : "";
  if (check.state === "failed")
    return ["bad", `The check failed${after}. \`lanes send TASK\` tells the agent what to do about it.`];
  if (check.state === "stale")
    return [
      "needs",
      "The files are no longer those that were checked. `lanes check TASK` gives a new verdict.",
    ];
  return undefined;
}

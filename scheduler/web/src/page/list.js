// The tasks, with what needs the person first, and what ended since they last looked.

/** @import { Task } from "lanes.v1" */
import { call } from "./api.js";
import { board, loadOlder } from "./board.js";
import { button, h, recall, remember } from "./dom.js";
import { ago, isFailure, mark, standing, taskLink, taskTone } from "./words.js";

/** The most urgent first. `failed` and `finished` hold only what the person has not seen. */
const GROUPS = {
  needs: "Needs you",
  failed: "Failed",
  finished: "Finished",
  working: "Working",
  queued: "Queued",
  earlier: "Earlier",
};

/** How many settled tasks a snapshot holds at most. */
const SNAPSHOT = 50;
const SEEN_LIMIT = 5000;

/** @param {Task} task */
const stamp = (task) => `${task.id} ${task.turn} ${task.state}`;

/**
 * Which results have been read is this browser's own knowledge. Failures are the scheduler's.
 * @param {Task[]} tasks
 */
export function rememberSeen(tasks) {
  const seen = new Set([
    ...(recall("seen") ?? []),
    ...tasks.filter((task) => task.settled).map(stamp),
  ]);
  remember("seen", [...seen].slice(-SEEN_LIMIT));
}

/** @param {Task[]} tasks */
async function markSeen(tasks) {
  rememberSeen(tasks);
  board.justSeen = "";
  board.changed({});
  for (const { id, turn, attention } of tasks) {
    if (isFailure(attention)) await call("MarkSeen", { task: id, turn });
  }
}

/** @typedef {{ task: Task, children: Tree[] }} Tree */

/**
 * @param {Task[]} tasks
 * @returns {Tree[]} Those whose parent is not among them, each with its descendants.
 */
export function trees(tasks) {
  const byAge = tasks.toSorted((a, b) => time(a.create_time) - time(b.create_time));
  const all = new Map(
    byAge.map((task) => [task.id, { task, children: /** @type {Tree[]} */ ([]) }]),
  );
  for (const tree of all.values()) all.get(tree.task.parent)?.children.push(tree);
  return [...all.values()].filter((tree) => !all.has(tree.task.parent));
}

/** @param {string | null} text */
const time = (text) => Date.parse(text ?? "") || 0;

/**
 * @param {Tree} tree
 * @returns {Task[]}
 */
const tasksOf = ({ task, children }) => [task, ...children.flatMap(tasksOf)];

/**
 * A tree goes by the attention that any of its tasks needs, and otherwise by its root.
 * @param {string} [justSeen] A failure that keeps its place while it is read.
 */
export function grouped(justSeen) {
  const seen = new Set(recall("seen"));
  const newest = trees([...board.tasks.values()]).reverse();
  const groups = Object.groupBy(newest, (tree) => {
    const { task } = tree;
    const reasons = tasksOf(tree).map((each) =>
      each.id === justSeen && taskTone(each) === "bad"
        ? (each.attention ?? "failed")
        : each.attention,
    );
    if (reasons.some((reason) => reason && !isFailure(reason))) return "needs";
    if (reasons.some(isFailure)) return "failed";
    if (task.state === "queued") return "queued";
    if (!task.settled || task.lane_state === "after_turn") return "working";
    return taskTone(task) === "good" && !seen.has(stamp(task)) ? "finished" : "earlier";
  });
  groups.queued?.reverse();
  for (const ended of [groups.failed, groups.finished, groups.earlier]) {
    ended?.sort((a, b) => time(b.task.update_time) - time(a.task.update_time));
  }
  return groups;
}

/**
 * @param {ReturnType<typeof grouped>} groups
 * @param {string} open The id of the task that is open.
 */
export function list(groups, open) {
  const sections = Object.entries(GROUPS).map(([key, title]) => {
    const members = groups[/** @type {keyof GROUPS} */ (key)];
    if (!members) return undefined;
    const clear = () => markSeen(members.flatMap(tasksOf));
    const heading = h("h2", {}, title, h("span", "count", `${members.length}`));
    const seen = ["failed", "finished"].includes(key) && button("Mark seen", clear, "quiet small");
    return h(
      "section",
      { class: key, "aria-label": title },
      h("header", {}, heading, seen),
      branches(members, "list", open),
    );
  });
  const settled = [...board.tasks.values()].filter((task) => task.settled).length;
  return [
    ...sections,
    settled >= SNAPSHOT && board.older !== "" && button("Show older tasks", loadOlder, "quiet"),
    board.cap > 0 &&
      !board.tasks.size &&
      h("p", "empty", "No tasks yet. Start one here, or with ", h("code", {}, "lanes run"), "."),
  ];
}

/**
 * @param {Tree[]} members
 * @param {string} scope Tells these rows' ids from those of the same tasks elsewhere on the page.
 * @param {string} [open]
 * @returns {HTMLElement}
 */
export function branches(members, scope, open) {
  const items = members.map(({ task, children }) => {
    const row = h(
      "a",
      {
        class: "row",
        id: `${scope}-${task.id}`,
        href: taskLink(task.id),
        "aria-current": task.id === open && "page",
      },
      mark(taskTone(task)),
      h("span", "name", task.name),
      ago(task.update_time),
      h("span", "about", h("span", `state ${taskTone(task)}`, standing(task)), ` · ${task.title}`),
    );
    return h("li", {}, row, children.length && branches(children, scope, open));
  });
  return h("ul", "tree", ...items);
}

// The tasks, with what needs the person first, and what ended since they last looked.

/** @import { Task } from "lanes.v1" */
import { board, loadOlder } from "./board.js";
import { button, h, recall, remember } from "./dom.js";
import { ago, mark, standing, taskLink, taskTone, tone } from "./words.js";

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

/** @param {Task[]} tasks */
export function markSeen(tasks) {
  const seen = new Set([
    ...(recall("seen") ?? []),
    ...tasks.filter((task) => task.settled).map(stamp),
  ]);
  remember("seen", [...seen].slice(-SEEN_LIMIT));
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
  return [...all.values()].filter((tree) => !all.get(tree.task.parent)?.children.push(tree));
}

/** @param {string | null} text */
const time = (text) => Date.parse(text ?? "") || 0;

/**
 * @param {Tree} tree
 * @returns {boolean}
 */
const asks = ({ task, children }) => task.approvals > 0 || children.some(asks);

/** A tree goes by its root, which answers for its children's outcomes, and by any approval in it. */
export function grouped() {
  const seen = new Set(recall("seen"));
  const newest = trees([...board.tasks.values()]).reverse();
  const groups = Object.groupBy(newest, (tree) => {
    const { task } = tree;
    if (asks(tree) || (task.settled && task.held)) return "needs";
    if (task.state === "queued") return "queued";
    if (!task.settled || task.lane_state === "after_turn") return "working";
    if (seen.has(stamp(task)) || tone(task) === "stopped") return "earlier";
    return tone(task) === "bad" ? "failed" : "finished";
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
    const clear = () => {
      markSeen(members.map((tree) => tree.task));
      board.changed({});
    };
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

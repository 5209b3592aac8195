// The list of tasks, with what needs the person first.

/** @import { Row } from "./api.js" */
/** @import { Change } from "./board.js" */
/** @import { Group, Placed, Tree } from "./groups.js" */
import { land } from "./actions.js";
import { call } from "./api.js";
import { board } from "./board.js";
import { button } from "./controls.js";
import { byId, h, show } from "./dom.js";
import { GROUPS, grouped, pin, rememberSeen, tasksOf } from "./groups.js";
import { search } from "./search.js";
import { account, complaint } from "./sentences.js";
import { recall, remember } from "./storage.js";
import {
  ago,
  dollars,
  lastName,
  mark,
  place,
  plusMinus,
  project,
  standing,
  taskLink,
  taskTone,
} from "./words.js";

/** How many more of a group's rows are drawn at a time. */
const ROWS = 60;

export function list() {
  let open = "";
  /** @type {Partial<Record<Group, number>>} */
  const limits = {};
  const finder = search(draw);

  function draw() {
    const found = finder.tasks();
    const groups = pin(found ? grouped(found) : board.groups, open);
    const keys = /** @type {Group[]} */ (Object.keys(GROUPS));
    const problem = finder.problem();
    const isCut = (groups.earlier?.length ?? 0) > (limits.earlier ?? ROWS);
    const older = () => {
      limits.earlier = (limits.earlier ?? ROWS) + 100;
      return finder.more();
    };
    const empty = finder.isFiltered() ? "No task matches." : "No tasks yet. Start one with New task.";
    show(
      byId("list"),
      finder.element,
      ...keys.map((key) => groups[key] && section(key, groups[key])),
      Boolean(finder.hasMore()) && !isCut && button("Show older tasks", older, "quiet"),
      problem
        ? h("p", "empty problem", ...complaint(problem))
        : board.cap > 0 && !Object.keys(groups).length && h("p", "empty", empty),
    );
  }

  /**
   * @param {Group} key
   * @param {Placed[]} trees
   */
  function section(key, trees) {
    const members = trees.filter((tree) => !tree.hasLeft);
    // A search shows all that it finds.
    const isFolded = recall(`folded ${key}`) && !finder.isFiltered();
    const limit = limits[key] ?? ROWS;
    const toggle = () => {
      remember(`folded ${key}`, !isFolded || undefined);
      draw();
    };
    const more = () => {
      limits[key] = limit + 2 * ROWS;
      draw();
    };
    const folder = { class: "folder", "aria-expanded": String(!isFolded), onclick: toggle };
    return h(
      "section",
      { key, class: key, "aria-label": GROUPS[key] },
      h(
        "header",
        {},
        h("h2", {}, h("button", folder, GROUPS[key], h("span", "count", ` ${members.length}`))),
        ["failed", "finished"].includes(key) &&
          members.length > 0 &&
          button("Mark seen", () => markSeen(members.flatMap(tasksOf)), "quiet small"),
        key === "ready" &&
          members.length > 1 &&
          button("Land all", () => land(members.map((tree) => tree.task)), "small"),
      ),
      !isFolded && branches(trees.slice(0, limit), "list", open),
      !isFolded && trees.length > limit && button("Show more", more, "quiet"),
    );
  }

  /**
   * @param {Change} change
   * @param {string} opened The id of the task that is open.
   */
  return (change, opened) => {
    open = opened;
    finder.update(change);
    draw();
  };
}

/** @param {Row[]} tasks */
async function markSeen(tasks) {
  rememberSeen(tasks);
  board.changed({});
  for (const { id, turn, group } of tasks) if (group === "failed") await call("MarkSeen", { task: id, turn });
}

/**
 * @param {Tree[]} members
 * @param {string} scope Tells these rows' ids from those of the same tasks elsewhere on the page.
 * @param {string} [open]
 * @returns {HTMLElement}
 */
export function branches(members, scope, open) {
  const items = members.map(({ task, children }) => {
    const link = { class: "row", id: `${scope}-${task.id}`, href: taskLink(task.id) };
    const row = h("a", { ...link, "aria-current": task.id === open && "page" }, ...rowOf(task));
    return h("li", { key: task.id }, row, children.length && branches(children, scope, open));
  });
  return h("ul", "tree", ...items);
}

/** @param {Row} task */
function rowOf(task) {
  const words = task.message ? account(task.message) : [task.last_words || task.title];
  return [
    mark(taskTone(task)),
    h(
      "span",
      "title",
      h("span", "name", task.name),
      h("span", { class: "project", title: place(project(task)) }, ` ${lastName(project(task))}`),
    ),
    ago(task.update_time),
    h("span", `about state ${taskTone(task)}`, standing(task)),
    h("span", "figures", task.changes?.files && plusMinus(task.changes), " ", dollars(task.usage?.cost)),
    h("span", { class: "about words", dir: "auto" }, ...words),
  ];
}

// Tasks as trees, in the groups and the order that the gateway gives.

/** @import { Row } from "./api.js" */
import { recall, remember } from "./storage.js";
import { taskTone } from "./words.js";

/** The most urgent first. What has ended is `finished` until this browser has shown it. */
export const GROUPS = {
  needs: "Needs you",
  failed: "Failed",
  ready: "To land",
  finished: "Finished",
  working: "Working",
  queued: "Queued",
  earlier: "Earlier",
};

/** @typedef {keyof GROUPS} Group */
/** @typedef {{ task: Row, children: Tree[] }} Tree */

const ORDER = Object.keys(GROUPS);
const SEEN_LIMIT = 5000;

/** @param {Row} task */
const stamp = (task) => `${task.id} ${task.turn} ${task.state}`;

/**
 * Which results have been read is this browser's own knowledge. Failures are the scheduler's.
 * @param {Row[]} tasks
 */
export function rememberSeen(tasks) {
  const seen = new Set([...(recall("seen") ?? []), ...tasks.filter((task) => task.settled).map(stamp)]);
  remember("seen", [...seen].slice(-SEEN_LIMIT));
}

/**
 * @param {Row[]} tasks
 * @returns {Tree[]} Those whose parent is not among them, each with its descendants.
 */
export function trees(tasks) {
  const all = new Map(tasks.map((task) => [task.id, { task, children: /** @type {Tree[]} */ ([]) }]));
  /** @param {Tree} tree */
  const born = (tree) => Date.parse(tree.task.create_time ?? "");
  const children = [...all.values()].filter((tree) => all.has(tree.task.parent));
  for (const tree of children.sort((a, b) => born(a) - born(b)))
    all.get(tree.task.parent)?.children.push(tree);
  return [...all.values()].filter((tree) => !all.has(tree.task.parent));
}

/**
 * @param {Tree} tree
 * @returns {Row[]}
 */
export const tasksOf = ({ task, children }) => [task, ...children.flatMap(tasksOf)];

/**
 * @typedef {Tree & { group: Group, rank: number, hasLeft?: boolean }} Placed
 * @typedef {Partial<Record<Group, Placed[]>>} Groups
 */

/** @type {(a: Placed, b: Placed) => number} */
const byRank = (a, b) => a.rank - b.rank;

/**
 * A tree goes by the attention that any of its tasks needs, and otherwise by its root.
 * @param {Row[]} tasks
 * @returns {Groups}
 */
export function grouped(tasks) {
  const seen = new Set(recall("seen"));
  const placed = trees(tasks).map((tree) => {
    const members = tasksOf(tree);
    /** @param {Group} group */
    const anyIn = (group) => members.find((task) => task.group === group);
    const speaker = anyIn("needs") ?? anyIn("failed") ?? tree.task;
    const isNews = taskTone(speaker) === "good" && !seen.has(stamp(speaker));
    /** @type {Group} */
    const group = speaker.group !== "ended" ? speaker.group : isNews ? "finished" : "earlier";
    return { ...tree, group, rank: speaker.rank };
  });
  return Object.groupBy(placed.sort(byRank), (tree) => tree.group);
}

/** @type {Placed | undefined} Where the open task's tree has stood at its highest. */
let pinned;

/**
 * The open task's tree moves up but not down, so that the next row stays the next.
 * @param {Groups} groups
 * @param {string} open The task's id, if there is one.
 * @returns {Groups}
 */
export function pin(groups, open) {
  if (!open) pinned = undefined;
  const all = open ? Object.values(groups).flat() : [];
  const tree = all.find((tree) => tasksOf(tree).some((task) => task.id === open));
  if (!tree) return groups;
  if (pinned?.task.id !== tree.task.id || ORDER.indexOf(tree.group) < ORDER.indexOf(pinned.group))
    pinned = tree;
  const { group, rank } = pinned;
  const held = { ...tree, group, rank, hasLeft: group !== tree.group };
  return Object.groupBy(all.with(all.indexOf(tree), held).sort(byRank), (tree) => tree.group);
}

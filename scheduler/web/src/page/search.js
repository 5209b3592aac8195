// Which tasks the list holds: the board's and older ones, or else those that pass a filter.

/** @import { Row } from "./api.js" */
/** @import { Change } from "./board.js" */
import { latest, view } from "./api.js";
import { board, whole } from "./board.js";
import { LITERAL, options } from "./controls.js";
import { h, own, show } from "./dom.js";
import { lastName, place, project } from "./words.js";

/** A snapshot with fewer settled tasks has them all. */
const SNAPSHOT = 50;

/** @type {[string, string][]} */
const STATES = [
  ["", "Any state"],
  ["attention", "Needs attention"],
  ["unsettled", "Under way"],
  ["completed", "Completed"],
  ["failed", "Failed"],
  ["check_passed", "Check passed"],
  ["check_failed", "Check failed"],
  ["to_land", "To land"],
  ["landed", "Landed"],
  ["not_landed", "Did not land"],
];

/** @type {[string, string][]} */
const TIMES = [
  ["", "Any time"],
  ["12", "12 hours"],
  ["24", "24 hours"],
  ["168", "7 days"],
];

/** @param {() => void} changed */
export function search(changed) {
  /** @type {Map<string, Row>} */
  let found = new Map();
  /** @type {string | undefined} Empty after the last page. */
  let next;
  let pages = 1;
  /** Enter was pressed, and waits for what is found. */
  let opensFirst = false;
  /** @type {unknown} */
  let problem;
  /** What `found` passed. */
  let applied = { words: "", state: "", directory: "", hours: 0 };
  const projects = new Set([""]);

  const words = h("input", {
    ...LITERAL,
    id: "search",
    type: "search",
    "aria-label": "Search",
    placeholder: "Search",
  });
  const state = h("select", { "aria-label": "State" }, ...options(STATES));
  const directory = h("select", { "aria-label": "Project" });
  const hours = h("select", { "aria-label": "Time" }, ...options(TIMES));
  const asked = () => ({
    words: words.value.trim(),
    state: state.value,
    directory: directory.value,
    hours: Number(hours.value),
  });
  const isFiltered = () => Object.values(applied).some(Boolean);

  const load = latest(
    async () => {
      const filter = asked();
      const tasks = [];
      let page_token;
      const wanted = Object.values(filter).some(Boolean) || pages > 1 ? pages : 0;
      for (let page = 0; page < wanted && page_token !== ""; page++) {
        const reply = await view("search", { ...filter, page_token: page_token ?? "" });
        tasks.push(...reply.tasks.map(whole));
        page_token = /** @type {string} */ (reply.next_page_token);
      }
      found = new Map(tasks.map((task) => [task.id, task]));
      [applied, next, problem] = [filter, page_token, undefined];
      changed();
      if (!opensFirst || filter.words !== asked().words) return;
      opensFirst = false;
      document.getElementById("list")?.querySelector("a")?.click();
    },
    (error) => {
      [applied, next, problem, found] = [asked(), "", error, new Map()];
      changed();
    },
    { pause: 150 },
  );
  const oninput = () => {
    pages = 1;
    load();
  };
  /** @param {KeyboardEvent} event */
  const onkeydown = ({ key, target }) => {
    opensFirst = key === "Enter" && target === words;
    if (opensFirst) load();
  };

  return {
    element: own("search", { oninput, onkeydown }, words, state, directory, hours),
    isFiltered,
    problem: () => problem,
    /** Nothing while the list holds just the board's. */
    tasks() {
      if (!isFiltered() && !found.size) return undefined;
      const watched = [...board.tasks.values()];
      const { words: part, ...others } = applied;
      const byName = Object.values(others).some(Boolean)
        ? []
        : watched.filter((task) => task.name.toLowerCase().includes(part.toLowerCase()));
      const all = new Map([...found.values(), ...byName].map((task) => [task.id, task]));
      return [...all.values()].map((task) => board.tasks.get(task.id) ?? task);
    },
    hasMore: () => next ?? [...board.tasks.values()].filter((task) => task.settled).length >= SNAPSHOT,
    more() {
      pages++;
      return load();
    },
    /** @param {Change} change */
    update({ snapshot, tasks, removed }) {
      for (const id of removed ?? []) found.delete(id);
      if (snapshot || (tasks && isFiltered())) load();
      if (!tasks && directory.length) return;
      for (const task of tasks ?? []) projects.add(project(whole(task)));
      const paths = [...projects].sort();
      const namesakes = Map.groupBy(paths, lastName);
      /** @param {string} path */
      const name = (path) => (namesakes.get(lastName(path))?.length === 1 ? lastName(path) : place(path));
      const chosen = directory.value;
      show(directory, ...options(paths.map((path) => [path, name(path) || "Any project"])));
      directory.value = chosen;
    },
  };
}

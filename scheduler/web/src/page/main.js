// Puts the page together: the address, the keys, and when to watch.

/** @import { View } from "./board.js" */
import { board, reconnect, watch } from "./board.js";
import { newTask } from "./compose.js";
import { button, byId, h, show, toast } from "./dom.js";
import { grouped, list, rememberSeen } from "./list.js";
import { overview } from "./overview.js";
import { taskView } from "./task.js";
import { offer } from "./token.js";
import { capital, clock, dotted, sentence } from "./words.js";

/** @type {View | undefined} */
let view;
let leaving = new AbortController();
let open = "";

board.changed = (change) => {
  const groups = grouped();
  show(byId("list"), ...list(board.justSeen ? grouped(board.justSeen) : groups, open));
  const news = [groups.needs, groups.failed, groups.finished].flatMap(
    (group) => group ?? [],
  ).length;
  document.title =
    (news ? `(${news}) ` : "") +
    dotted(board.outage && "Out of date", board.tasks.get(open)?.name, "Lanes");
  document.body.classList.toggle("out-of-date", Boolean(board.outage));
  show(byId("connection"), ...outage());
  view?.update(change);
};

function outage() {
  if (!board.outage) return [];
  const { why, since } = board.outage;
  const age = board.cap ? h("strong", {}, `Out of date since ${clock(since)}. `) : "";
  /** @param {string} text */
  const say = (text) => h("p", {}, age, ...sentence(text));
  const start = button("Start the scheduler", () => reconnect({ scheduler: true }), "small");
  if (why.code === "Unauthenticated")
    return [say("This browser lacks the token of the server on this port. Open the link that `lanes web` prints.")];
  if (why.code === "Offline")
    return [
      say("No answer from `lanes web`. The page keeps trying, and tasks do not depend on it."),
    ];
  if (why.reason === "SHUTDOWN")
    return [say("The scheduler was shut down. The page recovers when one is back."), start];
  if (why.reason === "restart")
    return [say("The scheduler is restarting. Running turns go on.")];
  return why.code === "Unavailable"
    ? [say(`${capital(why.message)}.`), start]
    : [say("The scheduler stopped answering. Connecting again.")];
}

/** A result counts as seen when its task is left, so that its row stays put while it is read. */
function leaveTask() {
  const task = board.tasks.get(open);
  if (task) rememberSeen([task]);
}

function route() {
  const token = location.hash.match(/^#token=(\w+)/)?.[1];
  if (token) {
    offer(token);
    history.replaceState(null, "", "#/");
    if (view) reconnect({ scheduler: true });
  }
  leaveTask();
  board.justSeen = "";
  leaving.abort();
  leaving = new AbortController();
  const [, name = "", id = ""] = location.hash.split("/");
  open = name === "task" ? id : "";
  view = open
    ? taskView(open, leaving.signal)
    : name === "new"
      ? newTask()
      : overview(leaving.signal);
  document.body.dataset.view = name;
  byId("view").replaceChildren(view.element);
  toast("");
  board.changed({ snapshot: board.cap > 0 });
  const target = view.element.querySelector(".start") ?? (name && byId("view"));
  if (target instanceof HTMLElement) target.focus();
}

/** @param {number} by */
function step(by) {
  const rows = [...byId("list").querySelectorAll("a")];
  const row = rows[rows.findIndex((each) => each.ariaCurrent) + by];
  row?.scrollIntoView({ block: "nearest" });
  row?.click();
}

/** @type {Record<string, (() => unknown) | undefined>} No key answers an approval or stops a turn. */
const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  n: () => (location.hash = "#/new"),
  o: () => (location.hash = "#/overview"),
  r: () => document.getElementById("reply")?.focus(),
  Escape: () => (location.hash = "#/"),
};

addEventListener("keydown", (event) => {
  const typing = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (typing && event.key === "Escape") byId("view").focus();
  if (typing || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key]?.();
});

/** @type {AbortController | undefined} */
let watching;
let release = () => {};

/**
 * A browser allows six connections to a host, so of the tabs out of view only one goes on watching,
 * to keep the count in its title.
 */
function attend() {
  release();
  if (!watching) {
    watching = new AbortController();
    watch(watching.signal);
  }
  if (!document.hidden) return;
  navigator.locks.request("watching out of view", { ifAvailable: true }, async (lock) => {
    if (!document.hidden) return;
    if (lock) return new Promise((resolve) => (release = () => resolve(undefined)));
    watching?.abort();
    watching = undefined;
  });
}

document.addEventListener("visibilitychange", () => {
  if (document.hidden) leaveTask();
  else if (board.outage) reconnect({ scheduler: false });
  else board.changed({});
  attend();
});
addEventListener("hashchange", route);
// Another tab marked something as seen.
addEventListener("storage", (event) => event.key === "seen" && board.changed({}));
// Only to redraw times such as "5m ago".
setInterval(() => document.hidden || board.changed({}), 15_000);
route();
attend();

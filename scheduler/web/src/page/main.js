// Puts the page together: the address, and when to watch.

/** @import { View } from "./board.js" */
import { board, reconnect, watch } from "./board.js";
import { button, notice } from "./controls.js";
import { byId, show } from "./dom.js";
import { grouped } from "./groups.js";
import { showKeys } from "./keys.js";
import { list } from "./list.js";
import { newTask } from "./new-task.js";
import { outage } from "./outage.js";
import { overview } from "./overview.js";
import { taskView } from "./task.js";
import { offer } from "./token.js";
import { dotted } from "./words.js";

/** @type {View | undefined} */
let view;
let leaving = new AbortController();
let open = "";
const updateList = list();

board.changed = (change) => {
  board.groups = grouped([...board.tasks.values()]);
  const { needs, failed, ready, finished } = board.groups;
  const news = [needs, failed, ready, finished].flatMap((group) => group ?? []).length;
  document.title =
    (news ? `(${news}) ` : "") + dotted(board.outage && "Out of date", board.tasks.get(open)?.name, "Lanes");
  // What failed during an outage is no news once that is over.
  if (!board.outage && document.querySelector(".out-of-date #notice .bad")) notice();
  document.body.classList.toggle("out-of-date", Boolean(board.outage));
  show(byId("connection"), ...outage());
  updateList(change, open);
  view?.update(change);
};

function route() {
  const token = location.hash.match(/^#token=(\w+)/)?.[1];
  if (token) {
    offer(token);
    history.replaceState(null, "", "#/");
    if (view) reconnect({ scheduler: true });
  }
  const left = open;
  leaving.abort();
  leaving = new AbortController();
  const [, name = "", id = ""] = location.hash.split("/");
  open = name === "task" ? id : "";
  const closed = leaving.signal;
  view = open ? taskView(open, closed) : name === "new" ? newTask(id) : overview(closed);
  document.body.dataset.view = name;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  byId("view").replaceChildren(view.element);
  byId("view").scrollTop = 0;
  notice();
  board.changed({ snapshot: board.cap > 0 });
  const places = [view.element.querySelector(".start"), byId("view"), byId(`list-${left}`), byId("list")];
  const target = places.find((place) => place?.checkVisibility());
  if (target instanceof HTMLElement) target.focus();
}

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
  attend();
  if (document.hidden) return;
  if (board.outage) reconnect({ scheduler: board.outage.kind === "no_start" });
  else board.changed({});
});
addEventListener("hashchange", route);
// Another tab marked something as seen.
addEventListener("storage", (event) => event.key === "seen" && board.changed({}));
// Only to redraw times such as "5m ago".
setInterval(() => document.hidden || board.changed({}), 15_000);
show(byId("help"), button("Keys", showKeys, { class: "quiet", "aria-keyshortcuts": "?" }));
route();
attend();

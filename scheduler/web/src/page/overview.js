// The whole machine at a glance: requests, pauses, lanes, the queue, the night, usage and other agents.

/** @import { Action, Pause, Presence } from "lanes.v1" */
/** @import { Overview, Row } from "./api.js" */
/** @import { View } from "./board.js" */
/** @import { Child } from "./dom.js" */
/** @import { Groups } from "./groups.js" */
import { controls, resumeHarness } from "./actions.js";
import { latest, view } from "./api.js";
import { approvals } from "./approvals.js";
import { board } from "./board.js";
import { complain } from "./controls.js";
import { h, own, show } from "./dom.js";
import { sentence } from "./sentences.js";
import { timeline } from "./timeline.js";
import { usage } from "./usage.js";
import {
  ago,
  capital,
  counted,
  dotted,
  footprint,
  mark,
  place,
  span,
  standing,
  taskLink,
  taskTone,
} from "./words.js";

/** @type {Record<string, string | undefined>} Lanes that run no turn. */
const IDLE = { warm: "Idle, kept warm", background: "Keeps a tool's process", stopping: "Stopping" };

/** @type {Action[]} What ends a wait. */
const FREEING = ["retry", "resume", "resume_harness", "share", "cancel"];

const QUEUE_ROWS = 30;

/**
 * @param {AbortSignal} closed
 * @returns {View}
 */
export function overview(closed) {
  /** @type {Overview | undefined} */
  let known;
  let staleTimer = 0;
  const element = own("div", "overview page");
  const asking = approvals(closed);
  const night = timeline();
  const nightTitle = h("h2");
  const nightSection = own("section", { "aria-label": "Timeline" }, nightTitle, night.element);

  const load = latest(
    async () => {
      if (document.hidden || !element.checkVisibility()) return;
      known = await view("overview", {});
      // A heartbeat is no news, so the page asks again when the first one is overdue.
      const due = known.guests.flatMap((guest) => (guest.stale_time ? Date.parse(guest.stale_time) : []));
      clearTimeout(staleTimer);
      if (due.length)
        staleTimer = setTimeout(
          load,
          Math.min(Math.max(Math.min(...due) - Date.now(), 0) + 1000, 86_400_000),
        );
      draw();
    },
    complain,
    { closed, pause: 500 },
  );
  document.addEventListener("visibilitychange", () => load(), { signal: closed });
  matchMedia("(width < 50rem)").addEventListener("change", () => load(), { signal: closed });

  function draw() {
    if (!board.cap) return;
    const tasks = [...board.tasks.values()];
    const holders = tasks.filter((task) => task.lane).sort((a, b) => a.lane - b.lane);
    const free = board.cap - holders.length;
    const queue = tasks.filter((task) => task.queued || task.held).sort(inLine);
    const { pauses = [], storage_error, start_error } = known?.scheduler ?? {};
    const { guests = [], spans = [] } = known ?? {};
    const unlisted = queue.length - QUEUE_ROWS;
    night.update(spans);
    show(
      nightTitle,
      known?.has_earlier_spans ? `Timeline of the last ${counted(spans.length, "turn")}` : "Timeline",
    );
    show(
      element,
      h("h1", "glance", ...glance(board.groups)),
      storage_error && h("p", "callout bad", `Nothing can be stored: ${storage_error}`),
      start_error && h("p", "callout bad", `No lane can start: ${start_error}`),
      asking.element,
      section("Pauses", pauses.length && h("ul", "rows", ...pauses.map(paused))),
      section("Lanes", h("ul", "lanes", ...holders.map(lane), free > 0 && h("li", "free", `${free} free`))),
      section(
        "Queue",
        queue.length &&
          h(
            "ul",
            "rows",
            ...queue.slice(0, QUEUE_ROWS).map(waiting),
            unlisted > 0 && h("li", {}, h("span", "muted", `and ${unlisted} more`)),
          ),
      ),
      spans.length && nightSection,
      section("Usage", known && usage(known)),
      section("Agents started elsewhere", guests.length && h("ul", "rows", ...guests.map(guest))),
    );
  }

  return {
    element,
    update({ snapshot, tasks, removed, status_changed }) {
      if (snapshot || tasks || removed) asking.refresh();
      if (snapshot || tasks || removed || status_changed) load();
      draw();
    },
  };
}

/**
 * A task that is at work goes to the back when its turn ends, and a held one is in no line.
 * @param {Row} a
 * @param {Row} b
 */
function inLine(a, b) {
  /** @param {Row} task */
  const stage = (task) => (!task.queued ? 2 : task.state === "queued" ? 0 : 1);
  return stage(a) - stage(b) || a.ticket - b.ticket;
}

/**
 * The one line to read on coming back.
 * @param {Groups} groups
 */
function glance({ needs = [], failed = [], ready = [], finished = [], working = [], queued = [] }) {
  const parts = [
    !needs.length && !failed.length && !ready.length && h("span", {}, "Nothing needs you."),
    needs.length &&
      h("span", "needs", needs.length === 1 ? "1 task needs you." : `${needs.length} tasks need you.`),
    failed.length && h("span", "bad", `${failed.length} failed.`),
    ready.length && h("span", "good", `${ready.length} to land.`),
    finished.length && h("span", "good", `${finished.length} finished.`),
    working.length && h("span", "muted", `${working.length} working.`),
    queued.length && h("span", "muted", `${queued.length} queued.`),
  ];
  return parts.flatMap((part) => (part ? [part, " "] : []));
}

/**
 * @param {string} title
 * @param {Child} body
 */
const section = (title, body) =>
  body && h("section", { key: title, "aria-label": title }, h("h2", {}, title), body);

/** @param {Row} task */
function lane(task) {
  const idle = IDLE[task.lane_state ?? ""];
  const look = idle ? "waiting" : taskTone(task);
  const link = h(
    "a",
    { href: taskLink(task.id) },
    h("span", "muted title", `${task.harness} · lane ${task.lane}`),
    h("span", "name", task.name),
    h("span", `state ${look}`, mark(look), idle ?? standing(task)),
    h("span", "muted", footprint(task)),
  );
  return h("li", { key: task.id }, link, ...controls(task, (action) => action === "close"));
}

/**
 * @param {string} key
 * @param {string} look
 * @param {HTMLElement} name
 * @param {Child[]} about
 * @param {Child[]} [buttons]
 */
const row = (key, look, name, about, buttons = []) =>
  h("li", { key }, mark(look), name, h("span", "muted", ...about), h("span", "buttons", ...buttons));

/** @param {Row} task */
function waiting(task) {
  const link = h("a", { class: "name", href: taskLink(task.id) }, task.name);
  const own = task.waiting_detail && (task.state === "queued" || task.waiting_for === "answer");
  const reasons = dotted(
    own ? task.waiting_detail : task.queued && `${counted(task.queued, "turn")} behind its present work`,
    task.held && task.waiting_for !== "held" && `${counted(task.held, "turn")} held`,
  );
  const answer =
    task.actions.includes("answer") && h("a", { class: "button", href: taskLink(task.id) }, "Answer");
  const buttons = controls(task, (action) => FREEING.includes(action));
  return row(task.id, task.held ? "needs" : "waiting", link, sentence(reasons), [answer, ...buttons]);
}

/** @param {Pause} pause */
function paused({ harness, models, message, reset_time, start_time }) {
  const name = h(
    "span",
    "name",
    dotted(harness, models, reset_time && `resets in ${span(new Date().toISOString(), reset_time)}`),
  );
  return row(`${harness} ${models} ${start_time}`, "needs", name, sentence(message), [
    resumeHarness(harness),
  ]);
}

/** @param {Presence} presence */
function guest({ agent, session, status, project, roles, mode, holds_checkout, last_seen_time }) {
  const look = status === "stale" ? "needs" : "active";
  const about = dotted(
    place(project),
    roles.join(", "),
    mode !== "single" && mode,
    holds_checkout && "holds the checkout",
  );
  const seen = status === "stale" ? [" · last seen ", ago(last_seen_time)] : [];
  return row(session, look, h("span", "name", agent), [
    h("span", look, capital(status ?? "")),
    ` · ${about}`,
    ...seen,
  ]);
}

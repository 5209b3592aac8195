// The whole machine at a glance: approvals, lanes, the queue, the timeline and other agents.

/** @import { Presence, Span, Task } from "lanes.v1" */
/** @import { View } from "./board.js" */
/** @import { Child } from "./dom.js" */
import { call, latest } from "./api.js";
import { approvals } from "./approvals.js";
import { board } from "./board.js";
import { h, show, toast } from "./dom.js";
import { grouped } from "./list.js";
import { timeline } from "./timeline.js";
import {
  ago,
  capital,
  counted,
  dotted,
  mark,
  place,
  sentence,
  standing,
  taskLink,
  taskTone,
} from "./words.js";

/** @type {Record<string, string | undefined>} Lanes that run no turn. */
const IDLE = {
  warm: "Idle, kept warm",
  background: "Keeps a tool's process",
  stopping: "Stopping",
};

/**
 * @param {AbortSignal} closed
 * @returns {View}
 */
export function overview(closed) {
  /** @type {Span[]} */
  let spans = [];
  /** @type {Presence[]} */
  let guests = [];
  let staleTimer = 0;
  const [top, rest] = [h("h1", "glance"), h("div")];
  const asking = approvals(closed);

  const loadTimeline = latest(async () => {
    ({ spans } = await call("GetTimeline", {}));
    draw();
  }, toast);
  const loadGuests = latest(async () => {
    if (closed.aborted) return;
    guests = (await call("ListPresence", {})).sessions.filter((session) => !session.task);
    // Heartbeats are not streamed, so the page asks again when the first one is overdue.
    const due = guests.flatMap((guest) => (guest.stale_time ? Date.parse(guest.stale_time) : []));
    clearTimeout(staleTimer);
    if (due.length)
      staleTimer = setTimeout(
        loadGuests,
        Math.min(Math.max(Math.min(...due) - Date.now(), 0) + 1000, 86_400_000),
      );
    draw();
  }, toast);
  document.addEventListener("visibilitychange", () => document.hidden || loadGuests(), {
    signal: closed,
  });

  function draw() {
    if (!board.cap) return;
    const tasks = [...board.tasks.values()];
    const holders = tasks.filter((task) => task.lane).sort((a, b) => a.lane - b.lane);
    const free = board.cap - holders.length;
    const queue = tasks
      .filter((task) => task.queued || task.held)
      .sort((a, b) => Date.parse(a.create_time ?? "") - Date.parse(b.create_time ?? ""));
    show(top, ...glance(grouped()));
    show(
      rest,
      section(
        "Lanes",
        h("ul", "lanes", ...holders.map(lane), free > 0 && h("li", "free", `${free} free`)),
      ),
      section("Queue", queue.length && h("ul", "rows", ...queue.map(waiting))),
      section("Timeline", timeline(spans)),
      section("Agents started elsewhere", guests.length && h("ul", "rows", ...guests.map(guest))),
    );
  }

  return {
    element: h("div", "overview page", top, asking.element, rest),
    update({ snapshot, tasks, removed }) {
      if (snapshot || tasks || removed)
        for (const load of [asking.refresh, loadTimeline, loadGuests]) load();
      draw();
    },
  };
}

/**
 * The one line to read on coming back.
 * @param {ReturnType<typeof grouped>} groups
 */
function glance({ needs = [], failed = [], finished = [], working = [], queued = [] }) {
  const parts = [
    needs.length &&
      h(
        "span",
        "needs",
        needs.length === 1 ? "1 task needs you." : `${needs.length} tasks need you.`,
      ),
    failed.length && h("span", "bad", `${failed.length} failed.`),
    finished.length && h("span", "good", `${finished.length} finished.`),
    working.length && h("span", "muted", `${working.length} working.`),
    queued.length && h("span", "muted", `${queued.length} queued.`),
  ];
  return [!needs.length && !failed.length && h("span", {}, "Nothing needs you."), ...parts].flatMap(
    (part) => (part ? [part, " "] : []),
  );
}

/**
 * @param {string} title
 * @param {Child} body
 */
const section = (title, body) =>
  body && h("section", { "aria-label": title }, h("h2", {}, title), body);

/** @param {Task} task */
function lane(task) {
  const idle = IDLE[task.lane_state ?? ""];
  const look = idle ? "waiting" : taskTone(task);
  const link = h(
    "a",
    { href: taskLink(task.id), id: `lane-${task.lane}` },
    h("span", "muted", `Lane ${task.lane} · ${task.harness}`),
    h("span", "name", task.name),
    h("span", `state ${look}`, mark(look), idle ?? standing(task)),
  );
  return h("li", {}, link);
}

/** @param {Task} task */
function waiting(task) {
  const link = h(
    "a",
    { class: "name", href: taskLink(task.id), id: `queue-${task.id}` },
    task.name,
  );
  const own =
    task.state === "queued" || task.waiting_for === "answer"
      ? task.waiting_detail
      : task.queued && `${counted(task.queued, "turn")} behind its active one`;
  const reasons = dotted(
    own,
    task.held && `${counted(task.held, "turn")} held until you resume or cancel`,
  );
  return h("li", {}, mark("waiting"), link, h("span", "muted", ...sentence(reasons)));
}

/** @param {Presence} session */
function guest({ agent, status, project, roles, mode, holds_checkout, last_seen_time }) {
  const look = status === "stale" ? "needs" : "active";
  const about = dotted(
    place(project),
    roles.join(", "),
    mode !== "single" && mode,
    holds_checkout && "holds the checkout",
    "seen ",
  );
  return h(
    "li",
    {},
    mark(look),
    h("span", "name", agent),
    h("span", "muted", h("span", look, capital(status ?? "")), ` · ${about}`, ago(last_seen_time)),
  );
}

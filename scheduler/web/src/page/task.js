// The open task: where it stands, its turns or its changes, and the controls.

/** @import { Task } from "lanes.v1" */
/** @import { View } from "./board.js" */
import { call, latest } from "./api.js";
import { approvals } from "./approvals.js";
import { board } from "./board.js";
import { followUp } from "./compose.js";
import { button, h, show, toast } from "./dom.js";
import { branches, trees } from "./list.js";
import { changes } from "./patch.js";
import { keepInView } from "./scroll.js";
import { TurnView } from "./turn.js";
import {
  ago,
  complaint,
  counted,
  dotted,
  isActive,
  isFailure,
  mark,
  place,
  standing,
  taskLink,
  taskTone,
} from "./words.js";

const TURN_PAGE = 30;

/**
 * @param {string} id
 * @param {AbortSignal} closed
 * @returns {View}
 */
export function taskView(id, closed) {
  /** @type {Task | undefined} As `GetTask` last gave it. */
  let task;
  /** @type {Map<number, TurnView>} */
  const turns = new Map();
  let reconnected = false;
  /** The turn whose failure the scheduler has been told that the person saw. */
  let seenTurn = 0;

  const [head, earlier, turnList, family, diff] = [
    h("header", "task-head"),
    h("div"),
    h("div"),
    h("div", "family"),
    h("div", { class: "page", hidden: true }),
  ];
  const conversation = h("div", "page", earlier, turnList, family);
  const scroller = h("div", { class: "scroller start", tabindex: -1 }, conversation, diff);
  const asking = approvals(closed, id);
  const reply = followUp(id, () => {
    keep("end");
    showChanges(false);
  });
  const dock = h("div", { class: "dock", hidden: true }, asking.element, reply.element);

  const keep = keepInView(scroller, conversation, closed);

  /** @param {HTMLElement} where */
  const failIn = (where) => (/** @type {unknown} */ error) =>
    show(where, h("p", "callout bad", ...complaint(error)));

  const refresh = latest(
    async () => {
      const first = !task;
      task = await call("GetTask", { task: id, turn_limit: TURN_PAGE });
      if (first) keep(task.settled ? "result" : "end");
      dock.hidden = false;
      absorb(task);
      reconnected = false;
    },
    (error) => {
      task = undefined;
      dock.hidden = true;
      failIn(head)(error);
    },
  );
  const refreshChanges = latest(
    async () => diff.replaceChildren(h("div", "changes", ...(await changes(id)))),
    failIn(diff),
  );

  /** @param {Task} page */
  function absorb(page) {
    for (const turn of page.turns) {
      let view = turns.get(turn.seq);
      if (!view) {
        view = new TurnView(page, turn, closed);
        turnList.insertBefore(
          view.element,
          turnList.children[[...turns.keys()].filter((seq) => seq < turn.seq).length] ?? null,
        );
        turns.set(turn.seq, view);
      }
      view.update(page, turn, reconnected);
    }
    draw();
  }

  /** @param {boolean} wanted */
  function showChanges(wanted) {
    conversation.hidden = wanted;
    diff.hidden = !wanted;
    if (wanted) refreshChanges();
    draw();
  }

  /** @param {Task} now */
  function markSeen({ id, turn, attention }) {
    if (!isFailure(attention) || turn === seenTurn || document.hidden || closed.aborted) return;
    seenTurn = turn;
    board.justSeen = id;
    // It is tried again when the task is next drawn.
    call("MarkSeen", { task: id, turn }).catch(() => (seenTurn = 0));
  }

  function draw() {
    if (!task) return;
    const now = board.tasks.get(task.id) ?? task;
    markSeen(now);
    /** @param {boolean} wanted */
    const tab = (wanted) =>
      button(wanted ? "Changes" : "Conversation", () => showChanges(wanted), {
        class: "tab",
        id: `tab-${wanted}`,
        "aria-pressed": String(diff.hidden !== wanted),
      });
    show(
      head,
      h("h1", {}, h("a", { class: "back", href: "#/", "aria-label": "All tasks" }, "‹"), now.name),
      h("p", `state ${taskTone(now)}`, mark(taskTone(now)), standing(now)),
      h("p", "facts", ...facts(now)),
      h("div", "tabs", tab(false), tab(true)),
      h("div", "buttons", ...controls(now)),
    );
    const before_turn = Math.min(...turns.keys());
    const more = () =>
      call("GetTask", { task: id, turn_limit: TURN_PAGE, before_turn }).then(absorb);
    show(earlier, before_turn > 1 && button("Show earlier turns", more, "quiet"));
    const children = trees(descendants(task));
    const notes = task.notes.map((note) =>
      h("li", {}, h("span", {}, note.report ? `Report: ${note.text}` : note.text), ago(note.time)),
    );
    show(
      family,
      children.length && h("h2", {}, "Children"),
      children.length && branches(children, "child"),
      notes.length && h("h2", {}, "Notes"),
      notes.length && h("ul", "notes", ...notes),
    );
    for (const view of turns.values()) view.draw();
    reply.update(now);
  }

  return {
    element: h("article", "task", head, scroller, dock),
    update({ snapshot, tasks, removed }) {
      const own = task?.id ?? id;
      reconnected ||= Boolean(snapshot && task);
      if (snapshot || removed?.includes(own) || tasks?.some((each) => each.id === own)) {
        refresh();
        asking.refresh();
        if (!diff.hidden) refreshChanges();
      } else if (!board.outage && board.tasks.get(own)?.lane_state === "after_turn") refresh();
      draw();
    },
  };
}

/**
 * The newest word on each: the board has the unsettled ones, and the task has its older children.
 * @param {Task} task
 * @returns {Task[]}
 */
function descendants(task) {
  const watched = [...board.tasks.values()].filter((each) => each.parent === task.id);
  const children = new Map([...task.children, ...watched].map((child) => [child.id, child]));
  return [...children.values()].flatMap((child) => [child, ...descendants(child)]);
}

/** @param {Task} task */
function facts(task) {
  /** @type {[string, string[]][]} */
  const relatives = [
    ["child of", [task.parent]],
    ["after", task.after],
    ["took over from", [task.handoff_from]],
    ["handed to", task.handoff_to],
  ];
  const links = relatives.flatMap(([how, ids]) =>
    ids
      .filter(Boolean)
      .flatMap((id) => [
        ` · ${how} `,
        h("a", { href: taskLink(id) }, board.tasks.get(id)?.name ?? id),
      ]),
  );
  const { harness, options, worktree, lane } = task;
  const where = worktree
    ? place(worktree.origin) + (worktree.released ? "" : ` on branch ${worktree.branch}`)
    : place(task.directory);
  return [
    dotted(
      harness,
      options.model,
      options.mode && `mode: ${options.mode}`,
      where,
      task.checkout === "shared" && "shared checkout",
      task.approve && `approve: ${task.approve}`,
      task.never_asks && "acts without asking",
      lane && `lane ${lane}`,
      task.closed && "closed",
    ),
    ...links,
  ];
}

/**
 * An interrupt names the turn that the button showed, so it cannot hit the one after.
 * @param {Task} task
 */
function controls(task) {
  const { id, turn, held } = task;
  const running = isActive(task) || task.lane_state === "after_turn";
  const interrupt = async () => {
    const { storage_error: why } = await call("Interrupt", { task: id, turn });
    if (why) toast(`The agent is being stopped, and Lanes records that once there is room: ${why}`);
  };
  const retry = async () => {
    const { refused } = await call("Retry", { tasks: [id] });
    if (refused.length) throw new Error(refused[0]);
  };
  const fellShort =
    ["failed", "interrupted", "session_lost"].includes(task.state ?? "") &&
    task.cause !== "setup_failed";
  return [
    fellShort && button(`Retry turn ${turn}`, retry, "primary"),
    (running || task.state === "waiting_for_children") &&
      button(running ? `Interrupt turn ${turn}` : "Interrupt its children", interrupt, {
        class: "danger",
        id: `interrupt-${turn}`,
        disabled: task.state === "interrupting",
      }),
    held &&
      button(
        `Resume ${counted(held, "held turn")}`,
        () => call("Resume", { task: id }),
        fellShort ? { title: `Skips turn ${turn}` } : "primary",
      ),
    task.waiting_for === "checkout" &&
      button("Share the checkout", () => call("Share", { task: id })),
  ];
}

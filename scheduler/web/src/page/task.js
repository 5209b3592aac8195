// The open task: where it stands, its turns or its changes, and the controls.

/** @import { Turn } from "lanes.v1" */
/** @import { Row } from "./api.js" */
/** @import { View } from "./board.js" */
import { call, latest, view } from "./api.js";
import { approvals } from "./approvals.js";
import { board, whole } from "./board.js";
import { changes } from "./changes.js";
import { button } from "./controls.js";
import { h, own, show } from "./dom.js";
import { followUp } from "./follow-up.js";
import { rememberSeen, trees } from "./groups.js";
import { facts, heading, verdict } from "./heading.js";
import { branches } from "./list.js";
import { keepInView } from "./scroll.js";
import { account, complaint } from "./sentences.js";
import { TurnView } from "./turn.js";
import { ago, isActive, isJob, plusMinus, taskTone } from "./words.js";

const TURN_PAGE = 30;

/**
 * @param {string} id
 * @param {AbortSignal} closed
 * @returns {View}
 */
export function taskView(id, closed) {
  /** @type {{ task: Row, turns: Turn[], children: Row[] } | undefined} As the gateway last gave it. */
  let known;
  /** The lowest number of a turn that is shown. It only falls, so that none goes missing between two. */
  let from = 0;
  /** @type {Map<number, TurnView>} */
  const views = new Map();
  let reconnected = false;
  /** The turn whose failure the scheduler has been told that the person saw. */
  let seenTurn = 0;
  let showsChanges = false;
  let looksAfresh = false;

  const head = h("header", "task-head");
  const conversation = h("div", "page");
  const scroller = h(
    "div",
    { class: "scroller start", tabindex: 0, role: "tabpanel", "aria-label": "Conversation" },
    conversation,
  );
  const { keep, jump } = keepInView(scroller, conversation, closed);
  const talk = h("div", "pane", scroller, jump);
  const reply = followUp(id);
  const diff = changes(id, reply.comments, closed);
  const asking = approvals(closed, id);
  const dock = h("div", "dock", asking.element, reply.element);
  const showLatest = () => {
    showChanges(false);
    keep("end");
  };
  reply.element.addEventListener("sent", showLatest, { signal: closed });

  // A result counts as seen when its task is left.
  const leave = () => known && rememberSeen([board.tasks.get(known.task.id) ?? known.task]);
  closed.addEventListener("abort", leave);
  document.addEventListener("visibilitychange", () => document.hidden && leave(), { signal: closed });

  const refresh = latest(
    async () => {
      const look_afresh = looksAfresh;
      looksAfresh = false;
      const got = await view("task", { task: id, from, look_afresh });
      const isFirst = !known;
      const task = whole(got.task);
      // The person asked for it, and waits to hear.
      if (task.landing && task.landing.state !== known?.task.landing?.state) showLatest();
      known = { task, turns: got.turns, children: got.children.map(whole) };
      from = Math.min(from || got.from, got.from);
      absorb(task, got.turns);
      if (!isFirst) return;
      keep(task.settled && taskTone(task) === "good" && !task.landing ? "result" : "end");
      // The person may have edited the files since the check, and only git can tell.
      looksAfresh = task.settled && Boolean(task.check);
      if (looksAfresh) refresh();
    },
    (error) => {
      known = undefined;
      dock.hidden = true;
      show(conversation);
      show(
        head,
        h("h1", {}, "No task"),
        h("p", "callout bad", ...complaint(error), " ", h("a", { href: "#/" }, "All tasks")),
      );
    },
    { closed },
  );

  /**
   * @param {Row} task
   * @param {Turn[]} turns
   */
  function absorb(task, turns) {
    const ran = turns.filter((turn) => turn.start_time);
    const spoken = turns.find((turn) => turn.seq === task.turn && turn.state !== "queued");
    const current = spoken ?? ran.findLast((turn) => !isJob(turn.kind));
    const job = ran.slice(-1).find((turn) => isJob(turn.kind) && turn.state !== "completed");
    for (const turn of turns) {
      const turnView = views.get(turn.seq) ?? new TurnView(task, turn, closed);
      views.set(turn.seq, turnView);
      turnView.update(task, turn, {
        isTelling: turn === current || turn === job || isActive(turn),
        reconnected,
      });
    }
    reconnected = false;
    dock.hidden = false;
    diff.update(task, turns);
    draw();
  }

  /** @param {boolean} wanted */
  function showChanges(wanted) {
    const [shown, other] = wanted ? [diff.element, talk] : [talk, diff.element];
    const hadFocus = other.contains(document.activeElement);
    showsChanges = talk.inert = wanted;
    diff.setShown(wanted);
    if (hadFocus) shown.querySelector("div")?.focus();
    draw();
  }

  /** @param {Row} now */
  function markSeen({ id, turn, group }) {
    if (group !== "failed") seenTurn = 0;
    if (group !== "failed" || turn === seenTurn || document.hidden || closed.aborted) return;
    seenTurn = turn;
    // It is tried again when the task is next drawn.
    call("MarkSeen", { task: id, turn }).catch(() => (seenTurn = 0));
  }

  /** @param {Row} task */
  function tabs({ changes }) {
    /** @param {boolean} wanted */
    const tab = (wanted) => ({
      class: "tab",
      role: "tab",
      "aria-selected": String(showsChanges === wanted),
      onclick: () => showChanges(wanted),
    });
    return h(
      "div",
      { class: "tabs", role: "tablist" },
      h("button", tab(false), "Conversation"),
      h("button", tab(true), "Changes ", changes?.files && plusMinus(changes)),
    );
  }

  function draw() {
    if (!known) return;
    const { task, turns } = known;
    const now = board.tasks.get(task.id) ?? task;
    markSeen(now);
    show(head, ...heading(now, tabs(now)));
    const earlier = () => {
      from = Math.max(1, from - TURN_PAGE);
      return refresh();
    };
    /** @param {boolean} queued */
    const drawn = (queued) =>
      turns.filter((turn) => (turn.state === "queued") === queued).map((turn) => views.get(turn.seq)?.draw());
    const children = trees(descendants(task.id, known.children));
    const notes = task.notes.map(({ report, text, time }) =>
      h("li", {}, h("span", {}, ...(report ? [`Report: ${text}`] : account(text))), ago(time)),
    );
    show(
      conversation,
      facts(now),
      from > 1 && button("Show earlier turns", earlier, "quiet"),
      ...drawn(false),
      verdict(now, task.notes),
      ...drawn(true),
      h(
        "div",
        { class: "family", key: "family" },
        children.length && h("h2", {}, "Children"),
        children.length && branches(children, "child"),
        notes.length && h("h2", { key: "notes" }, "Notes"),
        notes.length && h("ul", { class: "notes", key: "notes" }, ...notes),
      ),
    );
    reply.update(now);
  }

  return {
    // A request's buttons come before the conversation's many, though they are drawn below it.
    element: own("article", "task", head, dock, talk, diff.element),
    update({ snapshot, tasks, removed }) {
      const own = known?.task.id ?? id;
      reconnected ||= Boolean(snapshot && known);
      if (snapshot || removed?.includes(own) || tasks?.some((each) => each.id === own)) {
        refresh();
        asking.refresh();
      } else if (!board.outage && board.tasks.get(own)?.lane_state === "after_turn") refresh();
      draw();
    },
  };
}

/**
 * The newest word on each: the board has the unsettled ones, and a task has its older children.
 * @param {string} parent
 * @param {Row[]} stored
 * @returns {Row[]}
 */
function descendants(parent, stored) {
  const watched = [...board.tasks.values()].filter((each) => each.parent === parent);
  const children = new Map([...stored, ...watched].map((child) => [child.id, child]));
  return [...children.values()].flatMap((child) => [child, ...descendants(child.id, [])]);
}

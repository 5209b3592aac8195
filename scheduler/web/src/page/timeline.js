// The night's turns along a clock, in as many rows as ran at once. A press chooses the nearest turn.

/** @import { Span } from "lanes.v1" */
import { board } from "./board.js";
import { h, own, show } from "./dom.js";
import { clock, dotted, mark, outcome, span, taskLink, tone, turnName } from "./words.js";

/** @param {Span} turn */
const begins = (turn) => Date.parse(turn.start_time ?? "");

/** @param {Span} turn */
const ends = (turn) =>
  turn.end_time ? Date.parse(turn.end_time) : Math.max(board.outage?.since ?? Date.now(), begins(turn));

/** @param {Span} turn */
const keyOf = (turn) => `${turn.task_id} ${turn.turn}`;

/**
 * A task stays in its row where it can.
 * @param {Span[]} spans Oldest first.
 */
function packed(spans) {
  /** @type {Span[][]} */
  const rows = [];
  for (const turn of spans) {
    const free = rows.filter((row) => ends(row[row.length - 1]) <= begins(turn));
    const byWait = free.sort((a, b) => ends(a[a.length - 1]) - ends(b[b.length - 1]));
    const row = free.find((row) => row[row.length - 1].task_id === turn.task_id) ?? byWait[0];
    if (row) row.push(turn);
    else rows.push([turn]);
  }
  return rows;
}

export function timeline() {
  const element = own("div", "timeline");
  /** @type {Span[]} */
  let spans = [];
  let chosenKey = "";

  /** @param {Span | undefined} turn */
  function choose(turn) {
    if (turn) chosenKey = keyOf(turn);
    draw();
  }

  function draw() {
    const chosen = spans.find((turn) => keyOf(turn) === chosenKey) ?? spans[spans.length - 1];
    // It ends with the last turn and not now, or a night's work would shrink as the morning goes on.
    const from = begins(spans[0]);
    const length = Math.max(Math.max(...spans.map(ends)) - from, 1000);

    /** @param {Span} turn */
    const bar = (turn) => {
      const [left, width] = [begins(turn) - from, ends(turn) - begins(turn)].map(
        (time) => (100 * time) / length,
      );
      const look = `bar ${tone(turn)} ${turn === chosen ? "chosen" : ""}`;
      return h(
        "span",
        { class: look, style: `left: ${left}%; width: ${width}%` },
        width > 4 && h("span", {}, turn.task),
      );
    };
    /** @param {Span[]} turns */
    const track = (turns) => {
      /** @param {MouseEvent & { currentTarget: HTMLElement }} event */
      const onclick = ({ clientX, currentTarget }) => {
        const { left, width } = currentTarget.getBoundingClientRect();
        const time = from + (length * (clientX - left)) / width;
        /** @param {Span} turn */
        const distance = (turn) => Math.max(begins(turn) - time, time - ends(turn));
        choose(turns.reduce((a, b) => (distance(b) < distance(a) ? b : a)));
      };
      return h("div", { class: "track", onclick }, ...turns.map(bar));
    };
    /** @param {string} label @param {string} sign @param {number} by */
    const stepper = (label, sign, by) =>
      h(
        "button",
        { key: label, "aria-label": label, onclick: () => choose(spans[spans.indexOf(chosen) + by]) },
        sign,
      );
    const ticks = [0, 0.5, 1].map((part) => h("span", {}, clock(from + part * length, length < 300_000)));
    const about = dotted(
      turnName(chosen.kind, chosen.turn),
      outcome(chosen),
      clock(begins(chosen)),
      span(chosen.start_time ?? "", chosen.end_time),
    );
    show(
      element,
      h(
        "div",
        { class: "tracks", "aria-hidden": "true" },
        ...packed(spans).map(track),
        h("div", "axis", ...ticks),
      ),
      h(
        "div",
        "chosen",
        mark(tone(chosen)),
        h(
          "p",
          { role: "status" },
          h("a", { class: "name", href: taskLink(chosen.task_id) }, chosen.task),
          ` ${about}`,
        ),
        stepper("Earlier turn", "‹", -1),
        stepper("Later turn", "›", 1),
      ),
    );
  }

  return {
    element,
    /** @param {Span[]} now Oldest first. */
    update(now) {
      spans = now.filter((turn) => turn.start_time);
      if (spans.length) draw();
    },
  };
}

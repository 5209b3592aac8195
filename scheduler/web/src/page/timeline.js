// Which task held which lane, and when: a row for each lane and a bar for each turn.

/** @import { Span } from "lanes.v1" */
import { board } from "./board.js";
import { h } from "./dom.js";
import { clock, dotted, outcome, span, taskLink, tone } from "./words.js";

const ROW_LIMIT = 16;

/** @param {Span} turn */
const begins = (turn) => Date.parse(turn.start_time ?? "");

/** @param {Span[]} spans Oldest first. */
export function timeline(spans) {
  const now = board.outage?.since ?? Date.now();
  /** @param {Span} turn */
  const ends = (turn) => (turn.end_time ? Date.parse(turn.end_time) : Math.max(now, begins(turn)));
  const byLane = Map.groupBy(
    spans.filter((turn) => turn.start_time),
    (turn) => turn.lane,
  );
  const lanes = [...byLane]
    .sort(([, a], [, b]) => Math.max(...a.map(ends)) - Math.max(...b.map(ends)))
    .slice(-ROW_LIMIT);
  const shown = lanes.sort(([a], [b]) => a - b).flatMap(([, turns]) => turns);
  if (!shown.length) return undefined;
  // It ends with the last turn and not now, or a night's work would shrink as the morning goes on.
  const from = Math.min(...shown.map(begins));
  const length = Math.max(Math.max(...shown.map(ends)) - from, 1000);

  /** @param {Span} turn */
  const bar = (turn) => {
    const label = dotted(
      `${turn.task}, turn ${turn.turn}`,
      outcome(turn),
      clock(begins(turn)),
      span(turn.start_time ?? "", turn.end_time),
    );
    const [left, width] = [begins(turn) - from, ends(turn) - begins(turn)].map((time) =>
      ((100 * time) / length).toFixed(1),
    );
    return h("span", {
      class: `bar ${tone(turn)}`,
      role: "img",
      title: label,
      style: `left: ${left}%; width: ${width}%`,
    });
  };
  const rows = lanes.map(([lane, turns]) =>
    h(
      "a",
      { href: taskLink(turns[0].task_id), id: `timeline-${lane}` },
      h("span", "name", h("span", "muted", `${lane} `), turns[0].task),
      h("span", "track", ...turns.map(bar)),
    ),
  );
  const ticks = [0, 0.5, 1].map((part) =>
    h("span", {}, clock(from + part * length, length < 300_000)),
  );
  return h("div", "timeline", ...rows, h("div", "axis", ...ticks));
}

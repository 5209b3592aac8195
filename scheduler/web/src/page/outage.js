// Why the page is out of date, and what ends that.

/** @import { Outage } from "./board.js" */
import { board, reconnect } from "./board.js";
import { button } from "./controls.js";
import { h } from "./dom.js";
import { sentence } from "./sentences.js";
import { clock } from "./words.js";

/** @type {Record<Outage, string>} */
const WORDS = {
  token: "This browser lacks the token of the server on this port. Open the link that `lanes web` prints.",
  offline: "No answer from `lanes web`. The page keeps trying, and tasks do not depend on it.",
  shutdown: "The scheduler was shut down. The page recovers when one is back.",
  absent: "The scheduler is not running.",
  restart: "The scheduler is restarting. Running turns go on.",
  crash: "The scheduler went away. Connecting again.",
  no_start: "The scheduler cannot start, and the page keeps trying: ",
  frozen: "The scheduler does not answer. Running turns go on, and what you press waits for it.",
};

export function outage() {
  if (!board.outage) return [];
  const { kind, why, since } = board.outage;
  const age = board.cap > 0 && h("strong", {}, `Out of date since ${clock(since)}. `);
  return [
    h("p", {}, age, ...sentence(WORDS[kind] + (kind === "no_start" ? why : ""))),
    ["shutdown", "absent"].includes(kind) &&
      button("Start the scheduler", () => reconnect({ scheduler: true }), "small"),
  ];
}

// The keys. None answers a request or stops a turn.

import { dialog } from "./controls.js";
import { byId, h } from "./dom.js";

/**
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
const all = (selector) =>
  [...document.querySelectorAll(selector)].filter((each) => each instanceof HTMLElement);

/** @param {number} by */
function step(by) {
  const rows = all("#list a.row");
  const row = rows[rows.findIndex((each) => each.getAttribute("href") === location.hash) + by];
  row?.scrollIntoView({ block: "nearest" });
  row?.click();
}

/**
 * Moves the focus to the next of these, or to the one before.
 * @param {string} selector
 */
function visit(selector, by = 1) {
  const places = all(selector).filter((each) => !each.closest("[inert]"));
  const here = places.findIndex((each) => each.contains(document.activeElement));
  const next = places.at(here < 0 ? 0 : (here + by) % places.length);
  next?.dispatchEvent(new Event("visit"));
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "start" });
}

function search() {
  if (!byId("search").checkVisibility()) {
    addEventListener("hashchange", search, { once: true });
    location.hash = "#/";
  }
  byId("search").focus();
}

/** @type {Record<string, [what: string, act: () => unknown] | undefined>} */
const KEYS = {
  j: ["Opens the next task", () => step(1)],
  k: ["Opens the previous task", () => step(-1)],
  "/": ["Searches", search],
  n: ["New task", () => (location.hash = "#/new")],
  o: ["Overview", () => (location.hash = "#/overview")],
  a: ["Goes to the next request", () => visit(".approval")],
  r: ["Goes to the follow-up box", () => document.getElementById("reply")?.focus()],
  x: [
    "Goes to the task's buttons",
    () =>
      all(".actions button")
        .find((each) => each.checkVisibility())
        ?.focus(),
  ],
  d: ["Switches between Conversation and Changes", () => all(".tab[aria-selected=false]")[0]?.click()],
  "]": ["Goes to the next file", () => visit(".file")],
  "[": ["Goes to the previous file", () => visit(".file", -1)],
  l: ["Jumps to the latest", () => all(".latest")[0]?.click()],
  "?": ["Shows the keys", showKeys],
  Escape: ["Leaves a box, then the task", () => (location.hash = "#/")],
};

const OTHER_KEYS = [
  ["↑ ↓ Enter", "In a file: chooses a line, and comments on it"],
  ["m", "In a file: marks it read"],
  ["Ctrl+Enter", "Sends"],
];

export function showKeys() {
  const keys = [...Object.entries(KEYS).map(([key, use]) => [key, use?.[0]]), ...OTHER_KEYS];
  const rows = keys.flatMap(([key, what]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, what)]);
  dialog("Keys", [h("dl", "keys", ...rows)]);
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  // AltGr, which some layouts need for brackets, may come as Ctrl and Alt.
  const isChord = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
  if (isChord || event.isComposing || event.defaultPrevented || !(target instanceof Element)) return;
  if (document.querySelector("dialog[open], :popover-open")) return;
  // Whoever has just pressed a form's button may well type on.
  if (target.closest("form, search, fieldset, textarea")) {
    const around = target.parentElement?.closest(".file, .approval, #view");
    if (key === "Escape")
      (around instanceof HTMLElement ? around : byId("view")).focus({ preventScroll: true });
    return;
  }
  if (!KEYS[key] || (event.altKey && /[a-z]/.test(key))) return;
  event.preventDefault();
  KEYS[key][1]();
});

// The scheduler's sentences say what to type next. Here they name the page's controls instead.

import { h } from "./dom.js";

/** @type {[RegExp, string][]} In order. A control's name stands between two NULs. */
const REWORDINGS = [
  [/ \(`lanes (approve|answer) [^`]*`\)|; `lanes (ls|approvals|harness ls)` lists them/g, ""],
  [/, as --shared or --worktree does for a new task/g, ""],
  [/`lanes wait [^`]*`/g, "wait for it"],
  [/`lanes retry --failed` goes on/g, "it goes on with the next task that you start or retry"],
  [/`lanes retry [^`]*--max-[^`]*`/g, "\0Retry\0 with a higher bound"],
  [/`lanes retry\b[^`]*`/g, "\0Retry\0"],
  [/`lanes resume [^`]*`/g, "\0Resume\0"],
  [/`lanes harness resume ([^`]*)`/g, "\0Resume $1\0"],
  [/`lanes send [^`]*` another --model or --mode/g, "it another model"],
  [/`lanes send [^`]*`/g, "\0Send\0"],
  [/`lanes run\b[^`]*`/g, "\0New task\0"],
  [/`lanes check [^`]*`/g, "\0Check again\0"],
  [/`lanes handoff [^`]*`/g, "\0Hand off\0"],
  [/`lanes cancel\b[^`]*`/g, "\0Cancel\0"],
  [/`lanes interrupt [^`]*`/g, "\0Interrupt\0"],
  [/`lanes share [^`]*`/g, "\0Share the checkout\0"],
  [/`lanes close [^`]*`/g, "\0Close\0"],
  [/`lanes undo [^`]*`/g, "\0Undo\0"],
  [/`lanes land [^`]*`/g, "\0Land\0"],
  [/`lanes rm [^`]*`/g, "\0Remove\0"],
  [/`lanes diff [^`]*`/g, "\0Changes\0"],
  [/`lanes (log|show) [^`]*`/g, "\0Conversation\0"],
  [/`lanes status`/g, "\0Overview\0"],
  [/`--force` lands/g, "\0Land anyway\0 lands"],
  [/--force (removes|discards)/g, "\0Remove anyway\0 $1"],
  [/ with --into\b/g, " under \0Branch\0"],
  [/ from --check\b/g, " from \0New task\0"],
];

/**
 * A sentence from Lanes, with controls set in bold and what has to be typed as code.
 * @param {string} text
 */
export function sentence(text) {
  const reworded = REWORDINGS.reduce(
    (text, [pattern, words]) => text.replace(pattern, words),
    text.replaceAll("\0", ""),
  );
  return reworded.split("\0").flatMap((part, index) => (index % 2 ? h("strong", {}, part) : withCode(part)));
}

/**
 * What happened, which may be in an agent's or in git's words, and then one sentence of Lanes' advice.
 * @param {string} text
 */
export function account(text) {
  const start = text.trimEnd().lastIndexOf(". ") + 1;
  return [...withCode(text.slice(0, start)), ...sentence(text.slice(start))];
}

/** @param {string} text */
const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));

/** @param {unknown} error */
export const complaint = (error) => sentence(error instanceof Error ? error.message : String(error));

// Diffs: one file's hunks, and all that a task changed.

import { call } from "./api.js";
import { fold, h } from "./dom.js";
import { counted, visible } from "./words.js";

const LINE_LIMIT = 5000;
/** Files start open while the whole patch is at most this long. */
const OPEN_LIMIT = 100_000;

/** @type {Record<string, string | undefined>} */
const KINDS = { "+": "added", "-": "removed", "@": "hunk" };

/** @param {string} hunks */
export function patch(hunks) {
  const lines = hunks.replace(/\r?\n$/, "").split(/\r?\n/);
  const rows = lines
    .slice(0, LINE_LIMIT)
    .map((line) => h("span", { class: KINDS[line[0]] }, `${visible(line)}\n`));
  const rest = lines.length - rows.length;
  return h(
    "pre",
    "patch",
    ...rows,
    rest && h("span", "hunk", `${counted(rest, "more line")} not shown`),
  );
}

/** @param {string} task */
export async function changes(task) {
  const diff = await call("GetDiff", { task });
  const files = diff.patch.split(/(?<=^|\n)diff --git /).slice(1);
  const folds = files.map((file) => {
    const hunks = file.slice(file.indexOf(file.includes("\n@@") ? "\n@@" : "\n") + 1);
    const name = file.slice(0, file.indexOf("\n")).replace(/^.* "?b\/|"$/g, "");
    const [added, removed] = [/^\+/gm, /^-/gm].map((sign) => hunks.match(sign)?.length ?? 0);
    const summary = h(
      "summary",
      {},
      h("span", "path", name),
      h("span", "good", `+${added}`),
      h("span", "bad", `−${removed}`),
    );
    return fold({ class: "file", open: diff.patch.length <= OPEN_LIMIT }, summary, () => [
      patch(hunks),
    ]).element;
  });
  return [
    h(
      "p",
      "muted",
      files.length
        ? `${counted(files.length, "file")} changed since the task started.`
        : "Nothing has changed since the task started.",
    ),
    ...diff.remarks.map((remark) => h("p", "callout needs", visible(remark))),
    diff.others.length &&
      h(
        "p",
        "callout needs",
        `Others worked in this checkout too, so some edits may be theirs: ${diff.others.join(", ")}.`,
      ),
    diff.truncated && h("p", "callout needs", "The patch passed 32 MiB and was cut."),
    ...folds,
  ];
}

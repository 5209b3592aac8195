// Diffs and the other parts of a tool call, and all that a task changed.

/** @import { Part } from "./api.js" */
import { view } from "./api.js";
import { fold, h } from "./dom.js";
import { counted, place } from "./words.js";

const LINE_LIMIT = 5000;
/** Files start open while the whole patch is at most this long. */
const OPEN_LIMIT = 100_000;

/** @type {Record<string, string | undefined>} */
const KINDS = { "+": "added", "-": "removed", "@": "hunk" };

/** @param {Part} part */
export function part({ kind, text }) {
  if (kind === "patch") return patch(text, Infinity);
  if (kind === "input") return h("pre", {}, text);
  return h("p", kind === "text" ? "said" : kind, kind === "path" ? place(text) : text);
}

/**
 * @param {string} hunks
 * @param {number} limit
 */
function patch(hunks, limit) {
  const lines = hunks.replace(/\n$/, "").split("\n");
  const rows = lines
    .slice(0, limit)
    .map((line) => h("span", { class: KINDS[line[0]] }, `${line}\n`));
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
  const diff = await view("changes", { task });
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
      patch(hunks, LINE_LIMIT),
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
    ...diff.remarks.map((remark) => h("p", "callout needs", remark)),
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

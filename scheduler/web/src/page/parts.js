// The parts of a tool call: its command, arguments, paths and patches.

/** @import { Part } from "./api.js" */
import { h } from "./dom.js";
import { codeBlock, wide } from "./text.js";
import { place } from "./words.js";

/** @type {Record<string, string | undefined>} */
export const LINE_KINDS = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk" };

/**
 * @param {Part} part
 * @param {string} [directory] A path within it is shown from there.
 */
export function part({ kind, text }, directory) {
  if (kind === "input") return codeBlock(text);
  if (kind === "path")
    return h(
      "p",
      kind,
      directory && text.startsWith(`${directory}/`) ? text.slice(directory.length + 1) : place(text),
    );
  if (kind !== "patch") return h("p", kind === "text" ? "said" : kind, text);
  const patch = h("pre", "patch");
  for (const line of text.split("\n")) patch.append(h("span", { class: LINE_KINDS[line[0]] }, `${line}\n`));
  return h("div", "code", wide(patch));
}

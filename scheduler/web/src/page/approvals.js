// The requests that wait for a person, each with what it would run or change.

/** @import { Approval, Decision } from "lanes.v1" */
import { call, latest } from "./api.js";
import { button, h, show, toast } from "./dom.js";
import { patch } from "./patch.js";
import { mark, place, taskLink, visible } from "./words.js";

/** @param {string} [task] Default: every task's. */
export function approvals(task) {
  const element = h("div", "approvals");
  const refresh = latest(
    async () => {
      const { approvals } = await call("ListApprovals", { task });
      show(element, ...approvals.map(card));
    },
    (error) => task || toast(error),
  );

  /** @param {Approval} approval */
  function card({ id, task: name, task_id, tool, options }) {
    /**
     * @param {string} label
     * @param {Decision} decision
     * @param {string} [look]
     */
    const answer = (label, decision, look) =>
      button(label, () => call("Answer", { task: task_id, id, decision }).finally(refresh), look);
    const title = visible(tool?.title || "An unnamed action");
    const paths =
      tool?.paths.filter((path) => !tool.diffs.some((diff) => diff.path === path)) ?? [];
    return h(
      "section",
      { class: "approval", id: `approval-${id}`, "aria-label": `Approval: ${title}` },
      h(
        "p",
        "asker",
        mark("needs"),
        task ? "The agent" : h("a", { href: taskLink(task_id) }, name),
        " asks for permission",
      ),
      h(
        "div",
        "asked",
        h("p", "what", title),
        tool?.input && tool.input !== tool.title && h("pre", {}, visible(tool.input)),
        ...paths.map((path) => h("p", "path", visible(place(path)))),
        ...(tool?.diffs ?? []).flatMap((diff) => [
          h("p", "path", visible(place(diff.path))),
          patch(diff.patch),
        ]),
      ),
      h(
        "div",
        "buttons",
        options.includes("allow_once") && answer("Allow once", "allow", "primary"),
        options.includes("allow_always") && answer("Always allow", "allow_always"),
        answer("Deny", "deny"),
      ),
    );
  }
  return { element, refresh };
}

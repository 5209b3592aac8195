// The requests that wait for a person, each with all that it says.

/** @import { Answer, ApprovalRequest } from "./api.js" */
import { call, latest, view } from "./api.js";
import { button, complain, notice } from "./controls.js";
import { h, own, show } from "./dom.js";
import { form } from "./form.js";
import { part } from "./parts.js";
import { Steadiness } from "./steady.js";
import { mark, place, taskLink } from "./words.js";

const SHORTCUTS = { allow: "Allow once", allow_always: "Always allow", deny: "Deny" };
const LOOK_EVERY_MS = 100;

/** @type {Map<string, ReturnType<typeof form>>} What was filled in outlasts a look at another task. */
const begun = new Map();

/**
 * @param {AbortSignal} closed
 * @param {string} [task] Default: every task's.
 */
export function approvals(closed, task) {
  const element = own("div", "approvals");
  /** @type {Map<string, { element: HTMLElement, steadiness: Steadiness }>} By the request's id. */
  const cards = new Map();
  let readingMs = Infinity;
  let timer = 0;
  /** @type {number | undefined} When the press that is under way began. */
  let pressed;
  element.onpointerdown = element.onkeydown = (/** @type {Event} */ event) => {
    pressed = event.timeStamp;
  };

  const refresh = latest(
    async () => {
      const { requests, reading_ms } = await view("approvals", { task });
      readingMs = reading_ms;
      const focused = [...cards.values()].findIndex((card) => card.element.contains(document.activeElement));
      for (const id of cards.keys()) {
        if (requests.some((request) => request.id === id)) continue;
        cards.delete(id);
        begun.delete(id);
      }
      for (const request of requests) if (!cards.has(request.id)) add(request);
      const shown = [...cards.values()].map((card) => card.element);
      show(element, ...shown);
      // The next card takes the focus, and not its button, which a key meant for the last one would press.
      if (focused >= 0 && !element.contains(document.activeElement))
        (shown[focused] ?? shown.at(-1))?.focus({ preventScroll: true });
      look();
    },
    (error) => task || complain(error),
    { closed },
  );

  /** Shows which cards take an answer, and whether any goes on below the edge. */
  function look() {
    clearTimeout(timer);
    for (const card of cards.values()) {
      const waits = String(performance.now() - card.steadiness.since() < readingMs);
      for (const each of card.element.querySelectorAll(".answers button")) {
        if (each.ariaDisabled !== waits) each.ariaDisabled = waits;
      }
    }
    const below = element.scrollHeight - element.scrollTop - element.clientHeight;
    element.classList.toggle("goes-on", below > 4);
    if (cards.size && !document.hidden && !closed.aborted) timer = setTimeout(look, LOOK_EVERY_MS);
  }
  const lookAfresh = () => {
    for (const card of cards.values()) card.steadiness.restart();
    look();
  };
  document.addEventListener("visibilitychange", lookAfresh, { signal: closed });

  /** @param {ApprovalRequest} request */
  function add(request) {
    const answers = h("div", "answers");
    const steadiness = new Steadiness(answers);
    /** @param {() => unknown} act */
    const whenRead = (act) => () => {
      const began = pressed ?? performance.now();
      pressed = undefined;
      return began - steadiness.since() >= readingMs && act();
    };
    const asked = request.fields && (begun.get(request.id) ?? form(request.id, request.fields));
    if (asked) {
      begun.set(request.id, asked);
      const address = { task: request.task_id, id: request.id };
      const send = () => call("Answer", { ...address, filled: asked.filled() }).finally(refresh);
      const answer = button("Answer", whenRead(send), "primary");
      answers.append(answer, h("p", {}, "Sends it to the agent."));
      for (const set of asked.elements)
        set.onkeydown = ({ key, isComposing }) => void (key === "Enter" && !isComposing && answer.click());
    }
    // On a small screen the first may be the only one in sight.
    const narrowestFirst = request.answers.toSorted(
      (a, b) => Number(b.shortcut === "allow") - Number(a.shortcut === "allow"),
    );
    for (const answer of narrowestFirst) {
      const label = answer.shortcut && !asked ? SHORTCUTS[answer.shortcut] : answer.name;
      const press = whenRead(() => give(request, answer));
      const ownName = answer.name.toLowerCase() !== label.toLowerCase() && `${answer.name}: `;
      answers.append(
        button(label, press, answer.shortcut === "allow" ? "primary" : undefined),
        h("p", {}, ownName, answer.effect),
      );
    }
    const made = card(request, [...(asked?.elements ?? []), answers]);
    cards.set(request.id, { element: made, steadiness });
  }

  /**
   * @param {ApprovalRequest} request
   * @param {Answer} answer
   */
  async function give({ task_id, id }, { shortcut, option, name }) {
    lookAfresh();
    const choice = shortcut ? { decision: shortcut } : { option: option ?? "" };
    const answered = await call("Answer", { task: task_id, id, ...choice }).finally(refresh);
    if (!shortcut && !task) notice(`${answered.task}: you chose ${name}.`);
  }

  /**
   * The answers come last, so that the way to them leads past all that the request says.
   * @param {ApprovalRequest} request
   * @param {HTMLElement[]} answers
   */
  function card({ id, task: name, task_id, directory, kind, title, parts, fields }, answers) {
    return own(
      "div",
      {
        class: "approval",
        id: `approval-${id}`,
        role: "group",
        tabindex: -1,
        "aria-label": `Approval: ${title}`,
      },
      h(
        "p",
        "asker",
        mark("needs"),
        task ? "The agent" : h("a", { href: taskLink(task_id) }, name),
        fields ? " asks a question in " : ` asks for permission${kind && ` (${kind})`} in `,
        h("span", "path", place(directory)),
      ),
      h("div", "asked", h("p", "what", title), ...parts.map((each) => part(each))),
      ...answers,
    );
  }
  return { element, refresh };
}

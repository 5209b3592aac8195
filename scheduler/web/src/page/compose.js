// The forms that send a prompt: a follow-up, and a new task.

/** @import { Checkout, Policy, Task } from "lanes.v1" */
/** @import { View } from "./board.js" */
import { call, latest } from "./api.js";
import { board } from "./board.js";
import { h, recall, remember, show, toast } from "./dom.js";
import { complaint, isActive, place, taskLink } from "./words.js";

/**
 * @param {Element} control
 * @returns {control is HTMLInputElement & { type: "checkbox" }}
 */
const isBox = (control) => control.matches("[type=checkbox]");

/**
 * Keeps all that a form holds, across reloads too, until the scheduler has stored it. Its request id
 * changes only with an edit, so that sending again after a lost answer queues nothing twice.
 * @param {HTMLFormElement} form
 * @param {HTMLTextAreaElement} prompt
 * @param {string} key
 * @param {(request: { prompt: { text: string, files: [] }, request_id: string }, by: HTMLElement | null) => Promise<unknown>} send
 * @returns {(control: Element) => string | undefined} What a control held, for one that is filled later.
 */
function keepUntilSent(form, prompt, key, send) {
  let draft = recall(key) ?? { text: "", id: crypto.randomUUID() };
  const problem = form.appendChild(h("p", { class: "problem", role: "alert" }));
  prompt.value = draft.text;
  const controls = [...form.querySelectorAll("input"), ...form.querySelectorAll("select")];
  /** @param {Element} control */
  const kept = (control) => draft.values?.[controls.findIndex((each) => each === control)];
  for (const control of controls) {
    if (isBox(control)) control.checked = kept(control) === "true";
    else control.value = kept(control) ?? control.value;
  }
  form.oninput = () => {
    const values = controls.map((each) => String(isBox(each) ? each.checked : each.value));
    draft = { text: prompt.value, id: crypto.randomUUID(), values };
    remember(key, draft);
  };
  prompt.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (prompt.readOnly) return;
    prompt.readOnly = true;
    show(problem);
    try {
      await send(
        { prompt: { text: prompt.value, files: [] }, request_id: draft.id },
        event.submitter,
      );
      prompt.value = "";
      localStorage.removeItem(key);
    } catch (error) {
      show(problem, ...complaint(error));
    }
    prompt.readOnly = false;
  };
  return kept;
}

/**
 * @param {string} id The task's.
 * @param {() => void} sent
 */
export function followUp(id, sent) {
  const prompt = h("textarea", {
    id: "reply",
    rows: 1,
    required: true,
    dir: "auto",
    "aria-label": "Follow-up",
    placeholder: "Send a follow-up",
  });
  const send = h("button", { class: "primary", title: "Ctrl+Enter" }, "Send");
  const steer = h(
    "button",
    { title: "Interrupt the running turn, and run this next" },
    "Steer now",
  );
  const element = h("form", "follow-up", prompt, h("div", "buttons", send, steer));
  keepUntilSent(element, prompt, `draft ${id}`, (request, by) =>
    call("Send", { ...request, task: id, now: by === steer }).then(({ remarks }) => {
      toast(remarks.join("\n"));
      sent();
    }),
  );
  /** @param {Task} task */
  const update = (task) => {
    steer.hidden = !isActive(task);
    show(send, isActive(task) || task.queued ? "Queue" : "Send");
  };
  return { element, update };
}

/** @type {[Policy | "", string][]} */
const POLICIES = [
  ["", "Whatever the harness asks"],
  ["ask", "Make it ask"],
  ["reads", "Allow reads, ask for the rest"],
  ["all", "Allow everything"],
  ["none", "Deny everything"],
];

/** @type {[Checkout | "", string][]} */
const CHECKOUTS = [
  ["", "As configured"],
  ["exclusive", "Wait until it is free"],
  ["worktree", "Its own worktree"],
  ["shared", "Share with other tasks"],
];

/** @param {[value: string, label: string][]} choices */
const options = (choices) => choices.map(([value, label]) => h("option", { value }, label));

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
const field = (label, control) => h("label", {}, h("span", {}, label), control);

/** @returns {View} */
export function newTask() {
  const prompt = h("textarea", {
    rows: 7,
    required: true,
    dir: "auto",
    class: "start",
    placeholder: "What should the agent do?",
  });
  const literal = { spellcheck: "false", autocapitalize: "none" };
  const directory = h("input", { ...literal, required: true, list: "directories" });
  const [name, model] = ["From the prompt", "The harness's default"].map((placeholder) =>
    h("input", { ...literal, placeholder }),
  );
  const harness = h("select", { required: true });
  const [approve, checkout] = [POLICIES, CHECKOUTS].map((choices) =>
    h("select", {}, ...options(choices)),
  );
  const delegate = h("input", { type: "checkbox" });
  const directories = h("datalist", { id: "directories" });
  const form = h(
    "form",
    "new-task page",
    h("h1", {}, "New task"),
    field("Prompt", prompt),
    h(
      "div",
      "fields",
      field("Directory", directory),
      field("Harness", harness),
      field("Approvals", approve),
      field("Checkout", checkout),
      field("Name", name),
      field("Model", model),
    ),
    h("label", "check", delegate, "May start child tasks"),
    directories,
    h("div", "buttons", h("button", { class: "primary", title: "Ctrl+Enter" }, "Start task")),
  );
  const kept = keepUntilSent(form, prompt, "draft", async (request) => {
    const { task, remarks } = await call("Submit", {
      ...request,
      directory: directory.value.trim().replace(/^~(?=\/|$)/, () => board.places.home),
      harness: harness.value,
      name: name.value.trim(),
      options: model.value.trim() ? { model: model.value.trim() } : {},
      approve: POLICIES[approve.selectedIndex][0] || null,
      checkout: CHECKOUTS[checkout.selectedIndex][0] || null,
      delegate: delegate.checked,
    });
    addEventListener("hashchange", () => toast(remarks.join("\n")), { once: true });
    location.hash = taskLink(task?.id ?? "");
  });
  const load = latest(async () => {
    directory.value ||= place(board.places.directory);
    const known = new Set(
      [...board.tasks.values()].map((task) => place(task.worktree?.origin ?? task.directory)),
    );
    show(directories, ...[...known].map((value) => h("option", { value })));
    const installed = (await call("ListHarnesses", {})).harnesses.filter((each) => each.path);
    const chosen = harness.value || kept(harness) || installed.find((each) => each.is_default)?.name;
    show(
      harness,
      ...options([["", "Choose one"]]),
      ...options(installed.map((each) => [each.name, each.name])),
    );
    harness.value = chosen ?? "";
  }, toast);
  return { element: form, update: ({ snapshot }) => snapshot && load() };
}

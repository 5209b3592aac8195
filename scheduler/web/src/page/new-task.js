// The form that starts a task, afresh or taking over from another.

/** @import { Checkout, Harness, Policy, Project, SubmitRequest } from "lanes.v1" */
/** @import { View } from "./board.js" */
import { boundFields } from "./actions.js";
import { CallError, call, latest, view } from "./api.js";
import { attachments } from "./attachments.js";
import { board } from "./board.js";
import { LITERAL, complain, dialog, field, options, remark, tick } from "./controls.js";
import { h, own, show } from "./dom.js";
import { keepUntilSent } from "./draft.js";
import { place, project, taskLink } from "./words.js";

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

/** @type {Map<string, View>} A form outlives its view, as the answer to it may. */
const unsent = new Map();

/**
 * @param {string} source The id of the task to take over from, if any.
 */
export function newTask(source) {
  const form = unsent.get(source) ?? make(source);
  unsent.set(source, form);
  return form;
}

/**
 * @param {string} source
 * @returns {View}
 */
function make(source) {
  /** @type {Harness[]} */
  let installed = [];
  /** @type {Project | undefined} */
  let governing;

  const placeholder = source ? "Check where the work stands, and carry it on." : "What should the agent do?";
  const prompt = h("textarea", { rows: 6, required: !source, dir: "auto", class: "start", placeholder });
  const files = attachments(prompt, `new ${source}`, () => {});
  const directory = h("input", { ...LITERAL, name: "directory", required: true, list: "directories" });
  const directories = h("datalist", { id: "directories" });
  const name = h("input", { ...LITERAL, name: "name", placeholder: "From the prompt" });
  const check = h("input", { ...LITERAL, name: "check" });
  const harness = h("select", { name: "harness" });
  const model = h("input", { ...LITERAL, name: "model", list: "models" });
  const models = h("datalist", { id: "models" });
  const approve = h("select", { name: "approve" }, ...options(POLICIES));
  const checkout = h("select", { name: "checkout" }, ...options(CHECKOUTS));
  const delegate = h("input", { name: "delegate", type: "checkbox" });
  const bounds = boundFields();
  const title = h("h1");
  const form = own(
    "form",
    "new-task page",
    title,
    source &&
      h("p", "muted", "A new session gets its instructions, its result and the names of its changed files."),
    field("Prompt", prompt),
    h("div", "buttons", ...files.picker, files.list),
    h(
      "div",
      "fields",
      !source && field("Directory", directory),
      field("Checkout", checkout),
      field("Harness", harness),
      field("Model", model),
      field("Approvals", approve),
      field("Check", check),
      ...bounds.budget,
      bounds.memory,
      field("Name", name),
    ),
    tick("May start child tasks", delegate),
    directories,
    models,
    h("div", "buttons start-task", h("button", { class: "primary", title: "Ctrl+Enter" }, "Start task")),
  );
  const path = () => directory.value.trim().replace(/^~(?=\/|$)/, () => board.places.home);

  keepUntilSent(form, prompt, `draft ${source}`.trim(), async (identify) => {
    /** @type {Partial<SubmitRequest>} */
    const request = {
      prompt: { text: prompt.value, files: await files.all() },
      ...(source ? { handoff_from: source } : { directory: path() }),
      harness: harness.value,
      name: name.value.trim(),
      options: model.value.trim() ? { model: model.value.trim() } : {},
      approve: POLICIES[approve.selectedIndex][0] || null,
      checkout: CHECKOUTS[checkout.selectedIndex][0] || null,
      check: check.value.trim() || null,
      ...bounds.values(),
      delegate: delegate.checked,
    };
    const { task, remarks } = await call("Submit", await identify(request)).catch(askForTrust);
    await files.drop(request.prompt?.files ?? []);
    unsent.delete(source);
    if (!form.isConnected) return remark([`Started ${task?.name}.`, ...remarks]);
    const arrive = () => {
      remark(remarks);
      document.getElementById("reply")?.focus();
    };
    addEventListener("hashchange", arrive, { once: true });
    location.hash = taskLink(task?.id ?? "");
  });

  /**
   * @param {unknown} error
   * @returns {Promise<never>}
   */
  async function askForTrust(error) {
    if (!(error instanceof CallError) || error.reason !== "UNTRUSTED") throw error;
    const { project, path: file, commands } = await view("project", { directory: path(), task: source });
    const act = async () => {
      await call("Trust", project);
      setTimeout(() => form.requestSubmit());
    };
    const body = [
      h("p", {}, `${place(file)} would have Lanes do this, as you:`),
      h("pre", "said", commands.slice(1)),
    ];
    dialog("Accept the project's commands?", body, { label: "Accept and start", act, danger: true });
    throw new Error("Nothing starts until you have accepted the project's commands.");
  }

  function draw() {
    const usual = governing?.harness || installed.find((each) => each.is_default)?.name;
    const chosen = harness.value;
    const names = new Set([...installed.map((each) => each.name), chosen].filter(Boolean));
    const first = source ? "The same" : usual ? `${usual}, the default` : "Choose one";
    show(
      harness,
      ...options([["", first], ...[...names].map((name) => /** @type {const} */ ([name, name]))]),
    );
    harness.value = chosen;
    const meant = chosen || (source ? board.tasks.get(source)?.harness : usual);
    const offered = installed
      .find((each) => each.name === meant)
      ?.offer?.options.find((each) => each.key === "model");
    show(models, ...options(offered?.alternatives.map(({ value, title }) => [value, title]) ?? []));
    model.placeholder = offered?.default_value || "The harness's default";
    check.placeholder = governing?.check || (source ? "The same" : "A command that passes when it is done");
    checkout.options[0].text = governing?.worktree ? "A worktree, the default" : CHECKOUTS[0][1];
  }

  const loadProject = latest(
    async () => {
      // Most of what is typed on the way is no project.
      const found = await view("project", { directory: path(), task: source }).catch(() => undefined);
      governing = found?.project;
      draw();
    },
    complain,
    { pause: 200 },
  );
  const load = latest(async () => {
    title.textContent = source ? `Hand off ${board.tasks.get(source)?.name ?? source}` : "New task";
    if (!source) directory.value ||= place(board.places.directory);
    const known = new Set([...board.tasks.values()].map((task) => place(project(task))));
    show(directories, ...options([...known].map((value) => [value, ""])));
    loadProject();
    installed = (await call("ListHarnesses", {})).harnesses.filter((each) => each.path);
    draw();
  }, complain);
  directory.oninput = loadProject;
  harness.oninput = () => {
    model.value = "";
    draw();
  };
  return { element: form, update: ({ snapshot }) => snapshot && load() };
}

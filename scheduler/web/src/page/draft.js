// Keeps all that a form holds, across reloads too, until the scheduler has stored it.

import { attempt } from "./controls.js";
import { h, show } from "./dom.js";
import { complaint } from "./sentences.js";
import { recall, remember } from "./storage.js";

/**
 * `sent` is the last request that was sent, and may have arrived.
 * @typedef {{ text: string, fields?: Record<string, string>, sent?: { digest: string, id: string } }} Draft
 * @typedef {<Request extends object>(request: Request) => Promise<Request & { request_id: string }>} Identify
 */

/**
 * @param {HTMLFormElement} form
 * @param {HTMLTextAreaElement} prompt
 * @param {string} key
 * @param {(identify: Identify, by: HTMLElement | null) => Promise<unknown>} send `identify` gives the
 *   same request the same id, so that sending it again after a lost answer queues nothing twice.
 */
export function keepUntilSent(form, prompt, key, send) {
  /** @type {Draft} */
  let draft = { text: "" };
  const problem = form.appendChild(h("p", { class: "problem", role: "alert" }));
  const controls = [...form.querySelectorAll("input"), ...form.querySelectorAll("select")].filter(
    (each) => each.name,
  );
  function restore() {
    draft = recall(key) ?? { text: "" };
    prompt.value = draft.text;
    for (const control of controls) {
      const value = draft.fields?.[control.name];
      if (value === undefined) continue;
      // Its choices may come later.
      if (control instanceof HTMLSelectElement && ![...control.options].some((each) => each.value === value))
        control.append(h("option", { value, key: value }, value));
      Object.assign(control, control.type === "checkbox" ? { checked: value === "true" } : { value });
    }
  }
  restore();
  // Another tab may have changed or sent it.
  addEventListener("storage", (event) => event.key === key && restore());

  function save() {
    const values = controls.map((each) => [
      each.name,
      each.type === "checkbox" ? String(each.matches(":checked")) : each.value,
    ]);
    draft = { ...draft, text: prompt.value, fields: Object.fromEntries(values) };
    remember(key, draft);
  }

  /** @type {Identify} */
  async function identify(request) {
    const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(JSON.stringify(request)));
    const digest = new Uint32Array(hash).join();
    if (draft.sent?.digest !== digest) draft.sent = { digest, id: crypto.randomUUID() };
    const request_id = draft.sent.id;
    save();
    return { ...request, request_id };
  }

  form.addEventListener("input", () => {
    show(problem);
    save();
  });
  prompt.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  let isSending = false;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (isSending) return;
    isSending = true;
    show(problem);
    const by = event.submitter;
    // What is typed next is the next prompt, and no shortcut.
    prompt.focus();
    const text = prompt.value;
    const sendAndClear = async () => {
      await send(identify, by);
      if (prompt.value.startsWith(text)) prompt.value = prompt.value.slice(text.length);
      draft = { text: prompt.value };
      remember(key, draft.text ? draft : undefined);
    };
    const control = by ?? form.querySelector(".primary") ?? form;
    await attempt(control, sendAndClear, (error) => {
      show(problem, ...complaint(error));
      problem.scrollIntoView({ block: "nearest" });
    });
    isSending = false;
  };
}

// Buttons, dialogs and the notice. A press always gives a sign at once, and its outcome after.

/** @import { Attributes, Child } from "./dom.js" */
import { byId, h, own, show } from "./dom.js";
import { complaint, sentence } from "./sentences.js";

const SLOW_MS = 1500;
const NOTICE_MS = 20_000;

let expiry = 0;

/**
 * Says something below the view. It goes with the next press, the next view, or after a while.
 * @param {Child[]} words
 */
export function notice(...words) {
  const box = byId("notice");
  const isEmpty = !words.some(Boolean);
  show(box, !isEmpty && h("p", {}, ...words), !isEmpty && button("Dismiss", () => {}, "quiet small"));
  clearTimeout(expiry);
  const expire = () => {
    if (box.matches(":hover, :focus-within") || document.hidden) expiry = setTimeout(expire, 2000);
    else notice();
  };
  if (!isEmpty) expiry = setTimeout(expire, NOTICE_MS);
}

/** @param {string[]} sentences */
export const remark = (sentences) => notice(...sentence(sentences.join("\n")));

/** @param {unknown} error */
export const complain = (error) => notice(h("span", "bad", ...complaint(error)));

/**
 * Shows `control` as busy until `action` is done, and starts nothing while it is.
 * @param {Element} control
 * @param {() => unknown} action
 * @param {(error: unknown) => void} [failed]
 */
export async function attempt(control, action, failed = complain) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  const waiting = own("span", {}, "Lanes has not answered yet. The page keeps waiting.");
  const slow = setTimeout(() => notice(waiting), SLOW_MS);
  try {
    // The action sees the page as it was pressed, before the old notice has made way.
    const old = expiry;
    const done = action();
    if (expiry === old) notice();
    await done;
  } catch (error) {
    failed(error);
  }
  clearTimeout(slow);
  if (waiting.isConnected) notice();
  control.ariaBusy = null;
}

/**
 * The second click of a double click would land on whatever took the place of the first one's
 * target, such as the next approval, so it is dropped.
 * @param {string} label
 * @param {(button: HTMLElement) => unknown} action
 * @param {Attributes | string} [attributes]
 */
export function button(label, action, attributes = {}) {
  /** @this {HTMLElement} @param {MouseEvent} event */
  function onclick(event) {
    if (event.detail <= 1) attempt(this, () => action(this));
  }
  const given = typeof attributes === "string" ? { class: attributes } : attributes;
  return h("button", { type: "button", key: label, onclick, ...given }, label);
}

/**
 * @param {string} what
 * @param {() => string} text
 */
export function copyButton(what, text) {
  /** @param {HTMLElement} pressed */
  const copy = async (pressed) => {
    await navigator.clipboard.writeText(text());
    show(pressed, "Copied");
    setTimeout(() => show(pressed, "Copy"), 1500);
  };
  return button("Copy", copy, { class: "copy quiet small", "aria-label": `Copy ${what}` });
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export const field = (label, control) => h("label", "field", h("span", {}, label), control);

/**
 * @param {string} label
 * @param {HTMLInputElement} box
 */
export const tick = (label, box) => h("label", "check", box, label);

/** @param {(readonly [value: string, label: string])[]} choices */
export const options = (choices) =>
  choices.map(([value, label]) => h("option", { value, key: value }, label));

/** For a field that takes a path, a name or a command. */
export const LITERAL = { spellcheck: "false", autocapitalize: "none", autocomplete: "off" };

/**
 * Shows `body` over the page. With `confirm` it stays, showing any error, until that has succeeded.
 * @param {string} title
 * @param {Child[]} body
 * @param {{ label: string, act: () => unknown, danger?: boolean }} [confirm]
 */
export function dialog(title, body, confirm) {
  const problem = h("p", { class: "problem", role: "alert" });
  const go = h("button", confirm?.danger ? "danger" : "primary", confirm?.label);
  const back = button("Back", () => element.close(), { autofocus: !confirm || confirm.danger });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    show(problem);
    const act = async () => {
      await confirm?.act();
      element.close();
    };
    attempt(go, act, (error) => (element.open ? show(problem, ...complaint(error)) : complain(error)));
  };
  const buttons = h("div", "buttons", confirm && go, back);
  const form = h("form", { onsubmit }, h("h2", {}, title), ...body, problem, buttons);
  const onclose = () => {
    element.remove();
    if (document.activeElement === document.body) byId("view").focus();
  };
  const element = own("dialog", { "aria-label": title, onclose }, form);
  document.body.append(element);
  element.showModal();
}

// The fields of an agent's question. The scheduler checks the answer.

/** @import { FormField } from "./api.js" */
import { h } from "./dom.js";

const YES_OR_NO = ["Yes", "No"].map((label) => ({ value: label, label, description: "" }));

/**
 * @param {string} id The question's.
 * @param {FormField[]} fields
 */
export function form(id, fields) {
  const sets = fields.map((field, place) => fieldset(`question-${id}-${place}`, field));
  const filled = () => sets.map((set, place) => ({ field: fields[place]?.name, values: values(set) }));
  return { elements: sets, filled };
}

/**
 * @param {string} name
 * @param {FormField} field
 */
function fieldset(name, { label, description, kind, hint, choices, takes_other, secret }) {
  const listed = kind === "boolean" ? YES_OR_NO : choices;
  const type = kind === "choices" ? "checkbox" : "radio";
  const boxes = listed.map(({ value, label, description }) =>
    h("label", {}, h("input", { type, name, value }), ` ${label}`, description && `: ${description}`),
  );
  const typed = h("input", {
    type: secret ? "password" : "text",
    autocomplete: "off",
    "aria-label": takes_other ? `${label}, in your own words` : label,
    placeholder: takes_other && "Your own words",
  });
  const set = h(
    "fieldset",
    {},
    h("legend", {}, `${label} (${hint})`),
    description && h("p", {}, description),
    ...boxes,
    (takes_other || !listed.length) && typed,
  );
  // A field that takes one value has that which was given last.
  if (type === "radio") {
    set.oninput = ({ target }) => {
      if (target !== typed) typed.value = "";
      else for (const input of set.querySelectorAll("input")) input.checked = false;
    };
  }
  return set;
}

/** @param {HTMLElement} set */
function values(set) {
  const inputs = [...set.querySelectorAll("input")];
  const given = inputs.filter((input) => input.checked || !input.name);
  return given.map((input) => input.value).filter(Boolean);
}

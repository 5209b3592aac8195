// Building and updating nodes. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | false | 0 | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} [attributes] A string is the class.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(
    typeof attributes === "string" ? { class: attributes } : attributes,
  )) {
    if (value === undefined || value === false) continue;
    // The content security policy refuses a style attribute, but not the style object.
    if (name === "style") element.style.cssText = String(value);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/** @param {Child[]} children */
function nodes(children) {
  return children.flatMap((child) =>
    !child ? [] : typeof child === "string" ? new Text(child) : child,
  );
}

/**
 * Gives `parent` these children. Nodes that are already right stay, and so do focus and selection.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function show(parent, ...children) {
  const focused = document.activeElement;
  merge(parent, nodes(children));
  if (focused && !focused.isConnected && focused.id)
    document.getElementById(focused.id)?.focus({ preventScroll: true });
}

/**
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function merge(parent, wanted) {
  const present = [...parent.childNodes];
  wanted.forEach((node, index) => {
    const old = present[index];
    if (!old) parent.append(node);
    else if (old instanceof HTMLElement && node instanceof HTMLElement && alike(old, node)) {
      old.onclick = node.onclick;
      merge(old, [...node.childNodes]);
    } else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
  for (const old of present.slice(wanted.length)) old.remove();
}

/**
 * Whether a `details` is open is the reader's choice, and no difference.
 * @param {Element[]} pair
 */
function alike(...pair) {
  const [a, b] = pair.map((element) => {
    const names = element.getAttributeNames().filter((name) => name !== "open");
    return JSON.stringify([
      element.tagName,
      names.map((name) => [name, element.getAttribute(name)]),
    ]);
  });
  return a === b;
}

/**
 * A button whose failure is shown. The second click of a double click would land on whatever took
 * the place of the first one's target, such as the next approval, so it is dropped.
 * @param {string} label
 * @param {() => unknown} action
 * @param {Attributes | string} [attributes]
 */
export function button(label, action, attributes) {
  const element = h("button", attributes, label);
  element.type = "button";
  element.onclick = (event) => event.detail > 1 || Promise.resolve().then(action).catch(toast);
  return element;
}

/**
 * A `details` whose body is made only while it is open.
 * @param {Attributes | string} attributes
 * @param {HTMLElement} summary
 * @param {() => Child[]} body
 */
export function fold(attributes, summary, body) {
  const inside = h("div");
  const element = h("details", attributes, summary, inside);
  const draw = () => void (element.open && show(inside, ...body()));
  element.ontoggle = draw;
  draw();
  return { element, draw };
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {unknown} what An error or a remark, shown until it is dismissed or the view changes. */
export function toast(what) {
  const text = what instanceof Error ? what.message : String(what);
  show(
    byId("toast"),
    text && h("p", {}, text),
    text && button("Dismiss", () => toast(""), "quiet"),
  );
}

/**
 * What this browser remembers under `key`.
 * @param {string} key
 */
export function recall(key) {
  return JSON.parse(localStorage.getItem(key) ?? "null");
}

/**
 * @param {string} key
 * @param {unknown} value
 */
export function remember(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
  } catch {
    // It is past the browser's quota, and an older value would mislead.
    localStorage.removeItem(key);
  }
}

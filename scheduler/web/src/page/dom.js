// Building and updating nodes. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | false | 0 | null | undefined} Child */

/**
 * A function is a handler, such as `onclick`. `key` tells an element from its siblings, as `id` does.
 * @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes
 */

/** @type {WeakMap<Node, Attributes>} What `h` was given. Whatever else an element has, `show` leaves alone. */
const declared = new WeakMap();

/**
 * An element that `show` may use only as a pattern for one that is there already.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} [attributes] A string is the class.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  declare(element, typeof attributes === "string" ? { class: attributes } : attributes);
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @type {WeakSet<Node>} */
const owned = new WeakSet();

/**
 * An element that its maker keeps and updates. `show` puts that very one in place.
 * @type {typeof h}
 */
export const own = (tag, attributes, ...children) => {
  const element = h(tag, attributes, ...children);
  owned.add(element);
  return element;
};

/**
 * @param {HTMLElement} element
 * @param {Attributes} attributes
 */
function declare(element, attributes) {
  const old = declared.get(element) ?? {};
  declared.set(element, attributes);
  for (const name in { ...old, ...attributes }) {
    const value = attributes[name];
    if (value === old[name] || name === "key") continue;
    if (name.startsWith("on")) Object.assign(element, { [name]: value ?? null });
    // The content security policy refuses a style attribute, but not the style object.
    else if (name === "style") element.style.cssText = String(value ?? "");
    else if (value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
}

/**
 * Gives `parent` these children. Nodes that are there already stay, and so do focus and selection.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function show(parent, ...children) {
  const focused = document.activeElement;
  const hadFocus = focused instanceof HTMLElement && parent.contains(focused);
  merge(
    parent,
    children.flatMap((child) => (!child ? [] : typeof child === "string" ? new Text(child) : child)),
  );
  if (!hadFocus || document.activeElement === focused) return;
  const heir = focused.isConnected ? focused : document.getElementById(focused.id);
  (heir ?? holder(parent))?.focus({ preventScroll: true });
}

/**
 * Where the focus goes when what had it is gone.
 * @param {Element} parent
 * @returns {HTMLElement | null}
 */
const holder = (parent) => parent.closest("[tabindex]") ?? byId("view");

/**
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function merge(parent, wanted) {
  const present = [...parent.childNodes];
  const spare = Map.groupBy(present.filter((node) => !owned.has(node)).reverse(), identity);
  const nodes = wanted.map((node) => {
    const old = !owned.has(node) && spare.get(identity(node))?.pop();
    if (!old) return node;
    if (old instanceof HTMLElement) {
      declare(old, declared.get(node) ?? {});
      merge(old, [...node.childNodes]);
    } else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
    return old;
  });
  const staying = new Set(nodes);
  for (const node of present) if (!staying.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} node */
function identity(node) {
  const { id, key } = declared.get(node) ?? {};
  return `${node.nodeName} ${id ?? key}`;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Runs `draw` before the next frame, once however often it is asked for.
 * @param {() => void} draw
 */
export function eachFrame(draw) {
  let frame = 0;
  return () => {
    frame ||= requestAnimationFrame(() => {
      frame = 0;
      draw();
    });
  };
}

/**
 * Makes boxes that are filled only when they come near the visible part of `scroller`.
 * @param {HTMLElement} scroller
 */
export function deferring(scroller) {
  /** @type {WeakMap<Element, () => void>} */
  const fillers = new WeakMap();
  const observer = new IntersectionObserver(
    (entries) => entries.forEach((entry) => entry.isIntersecting && fillers.get(entry.target)?.()),
    { root: scroller, rootMargin: "1500px 0px" },
  );
  /**
   * @param {number} rows How many lines of code it will be high.
   * @param {() => Node[]} make
   */
  return (rows, make) => {
    const element = own("div", { style: `height: calc(${rows} * var(--row))` });
    const fill = () => {
      if (!fillers.delete(element)) return;
      observer.unobserve(element);
      element.style.height = "";
      element.append(...make());
    };
    fillers.set(element, fill);
    observer.observe(element);
    return { element, fill };
  };
}

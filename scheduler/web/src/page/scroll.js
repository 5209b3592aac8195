// Where a conversation is scrolled to while it loads and grows, until the reader takes over.

import { h } from "./dom.js";

/** How much of the view what waits behind the latest turn may take. */
const QUEUE_SHARE = 0.3;

/**
 * @param {HTMLElement} scroller
 * @param {HTMLElement} conversation
 * @param {AbortSignal} closed
 */
export function keepInView(scroller, conversation, closed) {
  /** @type {"end" | "result" | undefined} `result` is the start of the last message. */
  let kept;
  let scrolledTo = 0;

  /** @param {string} selector */
  const last = (selector) => [...conversation.querySelectorAll(selector)].pop()?.getBoundingClientRect();
  const origin = () => scroller.getBoundingClientRect().top - scroller.scrollTop;
  const end = () => {
    const { scrollHeight, clientHeight } = scroller;
    const bottom = (last(".turn:not(.queued), .verdict")?.bottom ?? 0) - origin();
    return Math.max(0, Math.min(scrollHeight, bottom + QUEUE_SHARE * clientHeight) - clientHeight);
  };

  /** @param {typeof kept} what */
  const keep = (what) => {
    kept = what;
    // The browser's own adjustment, when a message above is drawn, would pass for the reader's.
    scroller.style.overflowAnchor = what ? "none" : "";
    follow();
  };
  const jump = h("button", { class: "latest", hidden: true, "aria-keyshortcuts": "l" }, "↓ Latest");
  jump.onclick = () => {
    keep("end");
    scroller.focus();
  };

  function follow() {
    const result = kept === "result" && last(".turn > [open] .message");
    if (kept) scroller.scrollTop = result ? Math.min(result.top - origin() - 48, end()) : end();
    if (kept) scrolledTo = scroller.scrollTop;
    jump.hidden = scroller.scrollTop > end() - 100;
  }
  const growth = new ResizeObserver(follow);
  for (const box of [conversation, scroller]) growth.observe(box);
  closed.addEventListener("abort", () => growth.disconnect());

  scroller.addEventListener("scroll", () => {
    if (scroller.scrollTop === scrolledTo) return;
    scrolledTo = scroller.scrollTop;
    // A page that shrinks moves by itself, to its very end.
    const isAtEnd = Math.abs(scrolledTo - end()) < 4;
    keep(isAtEnd ? (kept ?? "end") : undefined);
  });
  // Unfolding something must not scroll it away.
  conversation.addEventListener("click", () => keep(undefined));
  return { keep, jump };
}

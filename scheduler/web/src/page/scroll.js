// Where a conversation is scrolled to while it loads and grows, until the reader takes over.

/**
 * @param {HTMLElement} scroller
 * @param {HTMLElement} conversation
 * @param {AbortSignal} closed
 * @returns {(what: "end" | "result") => void} `result` is the start of the last message.
 */
export function keepInView(scroller, conversation, closed) {
  /** @type {"end" | "result" | undefined} */
  let kept;
  let scrolledTo = 0;
  /** @param {typeof kept} what */
  const keep = (what) => {
    kept = what;
    // The browser's own adjustment, when a message above is drawn, would pass for the reader's.
    scroller.style.overflowAnchor = what ? "none" : "";
  };

  const growth = new ResizeObserver(() => {
    if (!kept || conversation.hidden) return;
    const result = [...conversation.querySelectorAll(".turn[open] .message")].pop();
    if (kept === "result" && result) result.scrollIntoView();
    else scroller.scrollTo(0, scroller.scrollHeight);
    scrolledTo = scroller.scrollTop;
  });
  for (const box of [conversation, scroller]) growth.observe(box);
  closed.addEventListener("abort", () => growth.disconnect());

  scroller.addEventListener("scroll", () => {
    const { scrollHeight, scrollTop, clientHeight } = scroller;
    if (scrollTop !== scrolledTo)
      keep(scrollHeight - scrollTop - clientHeight < 8 ? "end" : undefined);
    scrolledTo = scrollTop;
  });
  // Unfolding something must not scroll it away.
  conversation.addEventListener("click", () => keep(undefined));
  return keep;
}

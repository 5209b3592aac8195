// The box below a task: a further turn, words for the running one, and a review's comments.

/** @import { Steered, Task } from "lanes.v1" */
import { call } from "./api.js";
import { attachments } from "./attachments.js";
import { Comments, asPrompt } from "./comments.js";
import { remark } from "./controls.js";
import { h, show } from "./dom.js";
import { keepUntilSent } from "./draft.js";
import { counted } from "./words.js";

/** @type {Record<Steered, string>} */
const STEERED = {
  into_turn: "The running turn took your words.",
  next_turn: "The running turn could not take your words, so they are the next turn.",
  unknown: "The lane ended as your words were sent. They may have arrived, and are not sent again.",
};

/** @type {Map<string, ReturnType<typeof make>>} A form outlives its view, as the answer to it may. */
const forms = new Map();

/** @param {string} id The task's. */
export function followUp(id) {
  const form = forms.get(id) ?? make(id);
  forms.set(id, form);
  return form;
}

/** @param {string} id */
function make(id) {
  const comments = new Comments(id);
  /** @type {Task | undefined} */
  let task;
  const prompt = h("textarea", { id: "reply", rows: 1, dir: "auto", "aria-label": "Follow-up" });
  const files = attachments(prompt, id, draw);
  const send = h("button", { class: "primary", title: "Ctrl+Enter" });
  const steer = h("button", { title: "Put these words into the running turn" }, "Steer");
  const now = h("button", { title: "Interrupt the running turn, and run this next" }, "Steer now");
  const element = h(
    "form",
    "follow-up",
    files.list,
    prompt,
    h("div", "buttons", send, steer, now, ...files.picker),
  );

  keepUntilSent(element, prompt, `draft ${id}`, async (identify, by) => {
    const review = comments.written();
    const text = [prompt.value, review.length && asPrompt(review)].filter(Boolean).join("\n\n");
    const texts = review.map((comment) => comment.text);
    // Which button sends it again makes no difference to whether it has arrived.
    const request = await identify({ task: id, prompt: { text, files: await files.all() } });
    if (by === steer) {
      const { steered } = await call("Steer", { task: id, text, request_id: request.request_id });
      remark([STEERED[steered ?? "unknown"]]);
    } else remark((await call("Send", { ...request, now: by === now })).remarks);
    // What was added while the answer was on its way stays.
    files.drop(request.prompt.files);
    comments.drop(review.filter((comment, place) => comment.text === texts[place]));
    element.dispatchEvent(new Event("sent"));
  });
  comments.addEventListener("change", draw);
  draw();

  function draw() {
    const steers = Boolean(task?.actions.includes("steer"));
    const count = comments.written().length;
    now.hidden = !steers;
    steer.hidden = !steers || files.count() > 0;
    prompt.required = !count;
    prompt.placeholder = count ? "Add to your comments" : "Send a follow-up";
    element.classList.toggle("has-more", count + files.count() > 0);
    show(send, (steers || task?.queued ? "Queue" : "Send") + (count ? ` ${counted(count, "comment")}` : ""));
  }

  return {
    element,
    comments,
    /** @param {Task} now */
    update(now) {
      task = now;
      draw();
    },
  };
}

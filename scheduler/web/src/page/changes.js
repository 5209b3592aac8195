// What a task changed, in all or in one turn, for review.

/** @import { Task, Turn } from "lanes.v1" */
/** @import { ChangedFile } from "./api.js" */
/** @import { Comments } from "./comments.js" */
import { latest, view } from "./api.js";
import { board } from "./board.js";
import { button, options } from "./controls.js";
import { deferring, h, own, show } from "./dom.js";
import { FileView, fileLabel } from "./file.js";
import { complaint, sentence } from "./sentences.js";
import { recall, remember } from "./storage.js";
import { clock, counted, isJob, plusMinus } from "./words.js";

/** While an agent works, git is asked again after this long, or after ten times as long as it took. */
const LOOK_AGAIN_MS = 3000;
/** The list of more files than this starts folded. */
const LISTED = 15;
const READ_LIMIT = 5000;

/**
 * @param {string} task
 * @param {Comments} comments
 * @param {AbortSignal} closed
 */
export function changes(task, comments, closed) {
  /** @type {{ turn: number, stamp: string, remarks: string[], time: number, files: FileView[] } | undefined} */
  let shown;
  /** @type {unknown} */
  let problem;
  let isAtWork = false;
  /** A shell would run them. */
  let takesComments = false;
  let timer = 0;
  /** @type {Set<string>} The stamps of the files that have been read. One that changes is unread again. */
  const read = new Set(recall(`read ${task}`));

  const page = h("div", "changes");
  const scroller = h(
    "div",
    { class: "scroller", tabindex: 0, role: "tabpanel", "aria-label": "Changes" },
    page,
  );
  const element = h("div", { class: "pane", inert: true }, scroller);
  const defer = deferring(scroller);
  const scope = own("select", { "aria-label": "Changes of", onchange: () => load() });
  const status = own("div", "status-line");
  const bar = own("div", "toolbar", scope, status);
  const index = own("details", { class: "index", ontoggle: drawIndex });
  const strays = own("div", "strays");

  const load = latest(
    async () => {
      clearTimeout(timer);
      if (element.inert || document.hidden) return;
      const [turn, began] = [Number(scope.value), Date.now()];
      const old = shown?.turn === turn ? shown : undefined;
      if (!old) shown = undefined;
      draw();
      try {
        const { files, ...rest } = await view("changes", { task, turn, known: old?.stamp ?? "" });
        // The lines under a comment stay while it is being written.
        if (old && page.querySelector(".comment:focus-within"))
          return void (timer = setTimeout(load, LOOK_AGAIN_MS));
        const kept = new Map(old?.files.map((each) => [each.file.stamp, each]));
        const review = { comments, takesComments, turn, defer, isRead, setRead };
        const views = files?.map((file) => kept.get(file.stamp) ?? new FileView(file, review));
        shown = { ...rest, turn, time: began, files: views ?? old?.files ?? [] };
        if (!old?.files.length) index.open = shown.files.length <= LISTED;
        problem = undefined;
      } catch (error) {
        problem = error;
      }
      draw();
      if (isAtWork) timer = setTimeout(load, Math.max(LOOK_AGAIN_MS, 10 * (Date.now() - began)));
    },
    reportError,
    { closed },
  );
  document.addEventListener("visibilitychange", () => load(), { signal: closed });
  comments.addEventListener(
    "replaced",
    () => {
      shown = undefined;
      load();
    },
    { signal: closed },
  );

  /** @param {ChangedFile} file */
  function isRead(file) {
    return read.has(file.stamp);
  }

  /**
   * @param {ChangedFile} file
   * @param {boolean} isRead
   */
  function setRead(file, isRead) {
    read[isRead ? "add" : "delete"](file.stamp);
    remember(`read ${task}`, [...read].slice(-READ_LIMIT));
    drawIndex();
  }

  function drawIndex() {
    const views = shown?.files ?? [];
    const files = views.map((each) => each.file);
    /** @param {"added" | "removed"} lines */
    const sum = (lines) => files.reduce((sum, file) => sum + file[lines], 0);
    /** @param {FileView} view */
    const row = ({ file, element }) => {
      const onclick = () => {
        element.dispatchEvent(new Event("visit"));
        element.focus({ preventScroll: true });
        element.scrollIntoView();
      };
      const tick = isRead(file) && h("span", { class: "good", role: "img", "aria-label": "read" }, "✓");
      return h("li", { key: file.stamp }, h("button", { onclick }, ...fileLabel(file), tick));
    };
    show(
      index,
      h(
        "summary",
        {},
        h("span", "name", counted(files.length, "file")),
        plusMinus({ added: sum("added"), removed: sum("removed") }),
        h("span", "muted", `${files.filter(isRead).length} read`),
      ),
      index.open && h("ul", {}, ...views.map(row)),
    );
  }

  function draw() {
    const files = shown?.files ?? [];
    const asOf = shown ? `As of ${clock(shown.time, true)}` : problem ? "" : "Asking git…";
    show(
      status,
      h("span", isAtWork ? "active" : "muted", isAtWork && shown ? `Still at work. ${asOf}` : asOf),
      button(problem ? "Try again" : "Refresh", load, { class: "quiet small", key: "refresh" }),
    );
    drawIndex();
    const elsewhere = comments.written().filter((comment) => !files.some((file) => file.has(comment)));
    show(
      strays,
      h("h2", {}, "Comments on lines that are not in this view"),
      ...elsewhere.map((each) => comments.box(each)),
    );
    show(
      page,
      bar,
      Boolean(problem) &&
        h("p", { class: "callout bad", role: "alert", key: "problem" }, ...complaint(problem)),
      ...(shown?.remarks ?? []).map((remark) => h("p", "callout needs", ...sentence(remark))),
      shown && elsewhere.length > 0 && strays,
      shown && !files.length && h("p", { class: "muted", key: "none" }, "Nothing has changed."),
      files.length > 0 && index,
      files.length > 0 &&
        takesComments &&
        h("p", { class: "footnote", key: "hint" }, "Press a line's number to comment on it."),
      ...files.map((file) => file.element),
    );
  }

  return {
    element,
    /** @param {boolean} isShown */
    setShown(isShown) {
      element.inert = !isShown;
      load();
    },
    /**
     * @param {Task} now
     * @param {Turn[]} turns
     */
    update(now, turns) {
      const ran = turns.filter((turn) => turn.start_time && !isJob(turn.kind));
      const choices = ran.map(
        ({ seq, title }) => /** @type {const} */ ([String(seq), `Turn ${seq}: ${title.slice(0, 40)}`]),
      );
      show(scope, ...options([["0", "The whole task"], ...choices]));
      takesComments = !board.places.plain_harnesses.includes(now.harness);
      isAtWork = ["running", "starting", "after_turn", "background"].includes(now.lane_state ?? "");
      load();
    },
  };
}

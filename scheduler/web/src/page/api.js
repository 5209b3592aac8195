// Calls to the gateway. The types of `lanes.v1` are made from the `.proto` files by the type check.

/** @import { Methods, Plan, Presence, Project, ReadTranscriptRequest, SchedulerStatus, Span, Task, ToolStatus, Turn, Usage, UsageReport } from "lanes.v1" */
import { signer } from "./token.js";

/**
 * What the gateway makes for the page to draw. Its text is clean, or has hidden characters spelled out.
 * @typedef {{
 *   approvals: { request: { task?: string }, reply: { requests: ApprovalRequest[], reading_ms: number } },
 *   board: { request: { start: boolean }, reply: BoardReply },
 *   changes: { request: { task: string, turn: number, known: string },
 *     reply: { files: ChangedFile[] | null, remarks: string[], stamp: string } },
 *   overview: { request: {}, reply: Overview },
 *   project: { request: { directory: string, task: string }, reply: { project: Project, path: string, commands: string } },
 *   search: { request: Search & { page_token: string }, reply: { tasks: Partial<Row>[], next_page_token: string } },
 *   task: { request: { task: string, from: number, look_afresh: boolean },
 *     reply: { task: Partial<Row>, turns: Turn[], children: Partial<Row>[], from: number } },
 *   transcript: { request: ReadTranscriptRequest, reply: { pieces: Piece[], cursor?: number } },
 * }} Views
 *
 * @typedef {Task & { group: "needs" | "failed" | "ready" | "ended" | "working" | "queued", rank: number }} Row
 * @typedef {[id: string, activity: Task["activity"], millis: number, footprint: [number, number] | null,
 *   cost: number | null]} Stir
 * @typedef {{ words: string, state: string, directory: string, hours: number }} Search
 * @typedef {{ snapshot?: boolean, tasks?: Partial<Row>[], activities?: Stir[], removed?: string[],
 *   cap?: number, status_changed?: boolean, outage?: "restart" | "crash" | "no_start", why?: string,
 *   frozen?: boolean }} BoardReply
 * @typedef {{ scheduler: SchedulerStatus, usage: UsageReport, guests: Presence[], spans: Span[],
 *   has_earlier_spans: boolean }} Overview
 *
 * @typedef {{ old_start: number, new_start: number, within: string, lines: string[] }} Hunk
 * @typedef {{ path: string, old_path: string | null, status: string, facts: string[], added: number,
 *   removed: number, hunks: Hunk[], picture: string | null, stamp: string }} ChangedFile
 *
 * @typedef {{ kind: "text" | "input" | "argument" | "path" | "patch", text: string }} Part
 *
 * @typedef {{ shortcut: "allow" | "allow_always" | "deny" | null, option: string | null,
 *   name: string, effect: string }} Answer
 *
 * @typedef {{ id: string, task_id: string, task: string, directory: string, kind: string,
 *   title: string, parts: Part[], answers: Answer[], fields: FormField[] | null,
 *   parked: boolean }} ApprovalRequest
 * @typedef {{ name: string, label: string, description: string, kind: string, hint: string,
 *   choices: { value: string, label: string, description: string }[], takes_other: boolean,
 *   secret: boolean }} FormField
 *
 * @typedef {{ kind: "tool", id: string, title: string, status: ToolStatus, parts?: Part[],
 *   output?: string, more_output?: string }} ToolPiece
 *
 * @typedef {ToolPiece
 *   | { kind: "prompt" | "steer" | "text" | "thought" | "note" | "after_turn" | "errors", text: string }
 *   | { kind: "answer", text: string, allowed: boolean }
 *   | { kind: "plan", plan: Plan }
 *   | { kind: "usage", usage: Usage }
 *   | { kind: "end" }} Piece
 */

/** The gateway sends a line at least every 20 seconds. */
const SILENCE_MS = 50_000;
const RETRY_MS = 3000;

export class CallError extends Error {
  /**
   * @param {string} code A gRPC code such as `NotFound`, or `Offline` when the gateway did not answer.
   * @param {string} message
   * @param {string} [reason] Such as `SHUTDOWN`.
   */
  constructor(code, message, reason = "") {
    super(message);
    this.code = code;
    this.reason = reason;
  }
}

const offline = () => new CallError("Offline", "No answer from `lanes web`. It is safe to try again.");

/**
 * @param {string} path
 * @param {string} body
 * @param {Record<string, string>} headers
 * @param {AbortSignal} [signal]
 */
function send(path, body, headers, signal) {
  return fetch(path, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body,
    signal,
    // Under the page's own policy, `no-referrer`, some browsers would send `Origin: null`.
    referrerPolicy: "strict-origin",
  }).catch(() => {
    throw offline();
  });
}

/**
 * Says nothing but a challenge to a server until that has shown that it has the token.
 * @param {string} path
 * @param {unknown} request
 * @param {AbortSignal} [signal]
 */
export async function post(path, request, signal) {
  const challenge = crypto.randomUUID();
  const hello = await send("/hello", JSON.stringify({ challenge }), {}, signal);
  const welcome = await hello.json().catch(() => undefined);
  if (!welcome) throw offline();
  const sign = await signer(challenge, welcome);
  if (!sign) throw new CallError("Unauthenticated", "The server does not have this browser's token.");

  // Half of a surrogate pair, as a cut or a paste may leave, is no JSON to the gateway.
  const body = JSON.stringify(request, (_, value) =>
    typeof value === "string" ? value.toWellFormed() : value,
  );
  const response = await send(path, body, { authorization: await sign(path, body) }, signal);
  if (response.ok) return response;
  // The gateway that gave the ticket has been replaced.
  if (response.status === 401) throw offline();
  if (response.status === 413)
    throw new CallError("ResourceExhausted", "A prompt with its files may hold at most 16 MiB.");
  throw new CallError("InvalidArgument", await response.text());
}

/**
 * The lines of a reply. It throws a `CallError` unless the last one says that they are complete.
 * @param {string} path
 * @param {unknown} request
 * @param {AbortSignal} [signal]
 */
async function* lines(path, request, signal) {
  const done = new AbortController();
  const fuse = () => setTimeout(() => done.abort(), SILENCE_MS);
  let silence = fuse();
  try {
    const either = AbortSignal.any(signal ? [signal, done.signal] : [done.signal]);
    const { body } = await post(path, request, either);
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    let partial = "";
    /** @type {CallError | undefined} */
    let status;
    while (true) {
      const chunk = await reader?.read().catch(() => undefined);
      if (!chunk || chunk.done) break;
      clearTimeout(silence);
      silence = fuse();
      const lines = chunk.value.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? "";
      for (const reply of lines.filter(Boolean).map((line) => JSON.parse(line))) {
        if (reply.status)
          status = new CallError(reply.status.code, reply.status.message, reply.status.reason);
        else yield reply;
      }
    }
    if (status?.code !== "Ok") throw status ?? offline();
  } finally {
    clearTimeout(silence);
    done.abort();
  }
}

/**
 * @template Reply
 * @param {AsyncGenerator<Reply>} replies
 */
async function only(replies) {
  const all = [];
  for await (const reply of replies) all.push(reply);
  return all[0];
}

/**
 * @template {keyof Methods} Method
 * @param {Method} method
 * @param {Partial<Methods[Method]["request"]>} request
 * @returns {Promise<Methods[Method]["reply"]>}
 */
export const call = (method, request) => only(lines(`/api/${method}`, request));

/**
 * @template {keyof Views} Name
 * @param {Name} name
 * @param {Views[Name]["request"]} request
 * @param {AbortSignal} [signal]
 * @returns {AsyncGenerator<Views[Name]["reply"]>}
 */
export const follow = (name, request, signal) => lines(`/view/${name}`, request, signal);

/**
 * @template {keyof Views} Name
 * @param {Name} name
 * @param {Views[Name]["request"]} request
 */
export const view = (name, request) => only(follow(name, request));

/**
 * Runs `load` one at a time, and once more if it was asked for meanwhile, so that the newest
 * answer is the last one shown. After a lost connection it tries again by itself.
 * @param {() => Promise<unknown>} load
 * @param {(error: unknown) => void} failed Not told of a lost connection, which the page reports once.
 * @param {{ closed?: AbortSignal, pause?: number }} [terms] `pause` is the least time between two runs.
 */
export function latest(load, failed, { closed, pause } = {}) {
  let running = false;
  let wanted = false;
  let retry = 0;
  return async function again() {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted && !closed?.aborted) {
      wanted = false;
      clearTimeout(retry);
      await load().catch((error) => (isLoss(error) ? (retry = setTimeout(again, RETRY_MS)) : failed(error)));
      if (pause) await new Promise((resolve) => setTimeout(resolve, pause));
    }
    running = false;
  };
}

/**
 * Has the gateway work on texts. A long turn has thousands, so those that wait go in one request.
 * @template Question, Answer
 * @param {string} path
 * @returns {(question: Question) => Promise<Answer | undefined>} Nothing if the gateway is out of reach.
 */
export function batched(path) {
  /** @type {{ question: Question, done: (answer?: Answer) => void }[]} */
  const waiting = [];
  const askAll = latest(async () => {
    await Promise.resolve();
    const batch = waiting.splice(0);
    if (!batch.length) return;
    const answers = await post(
      path,
      batch.map(({ question }) => question),
    )
      .then((response) => response.json())
      .catch(() => []);
    batch.forEach(({ done }, index) => done(answers[index] ?? undefined));
  }, reportError);
  return (question) =>
    new Promise((done) => {
      waiting.push({ question, done });
      askAll();
    });
}

/** @param {unknown} error */
function isLoss(error) {
  return (
    error instanceof CallError && ["Offline", "Unavailable", "Unknown", "Cancelled"].includes(error.code)
  );
}

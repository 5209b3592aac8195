// Calls to the gateway. The types of `lanes.v1` are made from the `.proto` files by the type check.

/** @import { Methods } from "lanes.v1" */
import { recall } from "./dom.js";

/** The gateway sends a line at least every 20 seconds. */
const SILENCE_MS = 50_000;

export class Refusal extends Error {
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

const offline = () => new Refusal("Offline", "No answer from lanes web. It is safe to try again.");

/**
 * @param {string} path
 * @param {RequestInit & { headers?: Record<string, string> }} [init]
 */
export async function post(path, init = {}) {
  const headers = { authorization: `Bearer ${recall("token")}`, ...init.headers };
  // Under the page's own policy, `no-referrer`, some browsers would send `Origin: null`.
  const response = await fetch(path, {
    ...init,
    method: "POST",
    headers,
    referrerPolicy: "strict-origin",
  }).catch(() => {
    throw offline();
  });
  if (response.ok) return response;
  if (response.status === 413)
    throw new Refusal("ResourceExhausted", "A prompt may hold at most 16 MiB.");
  throw new Refusal(
    response.status === 401 ? "Unauthenticated" : "InvalidArgument",
    await response.text(),
  );
}

/**
 * A method's replies. It throws a `Refusal` unless the scheduler says that they are complete.
 * @template {keyof Methods} Method
 * @param {Method} method
 * @param {Partial<Methods[Method]["request"]>} request
 * @param {{ signal?: AbortSignal, start?: boolean }} [options] `start` starts a scheduler if none runs.
 * @returns {AsyncGenerator<Methods[Method]["reply"]>}
 */
export async function* stream(method, request, { signal, start } = {}) {
  const done = new AbortController();
  const fuse = () => setTimeout(() => done.abort(), SILENCE_MS);
  let silence = fuse();
  try {
    const { body } = await post(`api/${method}`, {
      headers: { "content-type": "application/json", ...(start && { "lanes-start": "yes" }) },
      body: JSON.stringify(request),
      signal: AbortSignal.any(signal ? [signal, done.signal] : [done.signal]),
    });
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    let [partial, status] = ["", /** @type {Refusal | undefined} */ (undefined)];
    for (let text; (text = (await reader?.read().catch(() => undefined))?.value);) {
      clearTimeout(silence);
      silence = fuse();
      const lines = text.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? "";
      for (const reply of lines.filter(Boolean).map((line) => JSON.parse(line))) {
        if (reply.status)
          status = new Refusal(reply.status.code, reply.status.message, reply.status.reason);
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
 * @template {keyof Methods} Method
 * @param {Method} method
 * @param {Partial<Methods[Method]["request"]>} request
 * @returns {Promise<Methods[Method]["reply"]>}
 */
export async function call(method, request) {
  const replies = [];
  for await (const reply of stream(method, request)) replies.push(reply);
  return replies[0];
}

/**
 * Runs `load` one at a time, and once more if it was asked for meanwhile, so that the newest
 * answer is the last one shown.
 * @param {() => Promise<unknown>} load
 * @param {(error: unknown) => void} failed Not told of a lost connection, which the page reports once.
 */
export function latest(load, failed) {
  let [running, wanted] = [false, false];
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      await load().catch((error) => isLoss(error) || failed(error));
    }
    running = false;
  };
}

/** @param {unknown} error */
export function isLoss(error) {
  return (
    error instanceof Refusal &&
    ["Offline", "Unavailable", "Unknown", "Cancelled"].includes(error.code)
  );
}

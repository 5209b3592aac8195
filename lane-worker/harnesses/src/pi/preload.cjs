// Node loads this into Pi's adapter, where it listens to what Pi tells the adapter.
//
// The adapter drops what Pi says of extension commands and refused prompts, so this passes that on
// to Lanes. It also ends a prompt that an extension has handled, for which the adapter waits for ever.
"use strict";
const channels = require("node:diagnostics_channel");
const readline = require("node:readline");

/** How long a run that a command asked for may take to begin, in milliseconds. */
const RUN_PATIENCE = 1000;
/** The events that matter here. The others are many and large, and are not parsed. */
const WANTED = /"type":"(response|agent_start|extension_error)"|"role":"custom"/;

/**
 * @param {string} method
 * @param {object} params
 */
function tellLanes(method, params) {
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", method, params })}\n`);
}

/** @param {import("node:child_process").ChildProcessWithoutNullStreams} pi */
function listen(pi) {
  /** No run has begun since the latest prompt. */
  let waiting = false;
  const write = pi.stdin.write.bind(pi.stdin);
  pi.stdin.write = (/** @type {any} */ line, /** @type {any[]} */ ...rest) => {
    if (String(line).includes('"type":"prompt"')) waiting = true;
    return write(line, ...rest);
  };
  // The adapter asks only once the session is open, when the first prompt may be ahead of it.
  write('{"type":"get_commands","id":"lanes"}\n');

  /** @type {NodeJS.Timeout | undefined} */
  let timer;
  function settle() {
    tellLanes("_lanes/handled", {});
    pi.stdout.emit("data", Buffer.from('\n{"type":"agent_settled"}\n'));
  }

  /** @param {any} event */
  function take(event) {
    if (event.type === "agent_start") {
      waiting = false;
      clearTimeout(timer);
    } else if (event.type === "extension_error" && event.event === "command") {
      tellLanes("_lanes/failed", { message: event.error });
    } else if (event.type === "message_end" && event.message?.display) {
      tellLanes("_lanes/shown", { content: event.message.content });
    } else if (event.command === "get_commands") {
      tellLanes("_lanes/commands", event.data ?? {});
    } else if (event.command === "prompt" && !event.success) {
      tellLanes("_lanes/failed", { message: event.error });
    } else if (event.data?.disposition === "handled" && waiting) {
      timer = setTimeout(settle, RUN_PATIENCE);
    }
  }

  readline.createInterface({ input: pi.stdout }).on("line", (line) => {
    try {
      if (WANTED.test(line)) take(JSON.parse(line));
    } catch {
      // An extension may print anything.
    }
  });
}

channels.subscribe("child_process", (/** @type {any} */ { process: child }) => {
  child.once("spawn", () => child.spawnargs.includes("rpc") && listen(child));
});

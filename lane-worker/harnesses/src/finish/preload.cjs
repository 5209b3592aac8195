// Node or Bun loads this into an agent that keeps no trace of why its model's reply ended. Whatever
// library fetches the reply, each piece of it goes through `JSON.parse`, and the last has the reason.
"use strict";
const children = require("node:child_process");
const { syncBuiltinESMExports } = require("node:module");

/** The program that Lanes starts may only start the agent, in another Node. */
function followRelaunch() {
  const option = `--require=${__filename}`;
  if (!process.execArgv.includes(option)) process.execArgv.push(option);
  const { spawnSync } = children;
  /** @type {any} */ (children).spawnSync = (/** @type {[string, string[], any]} */ ...call) => {
    if (call[0] === process.execPath && call[1]?.includes?.("--acp")) call[1] = [option, ...call[1]];
    return spawnSync(...call);
  };
  syncBuiltinESMExports();
}

/**
 * As the APIs of OpenAI, Google and Anthropic give it.
 * @param {any} piece
 */
const reasonIn = (piece) =>
  piece?.choices?.[0]?.finish_reason ??
  piece?.response?.incomplete_details?.reason ??
  (piece?.response ?? piece)?.candidates?.[0]?.finishReason ??
  piece?.delta?.stop_reason;

function watch() {
  // An agent may later redirect its standard output, to keep stray text out of ACP.
  const write = process.stdout.write.bind(process.stdout);
  const { parse } = JSON;
  JSON.parse = (text, reviver) => {
    const piece = parse(text, reviver);
    const reason = reasonIn(piece);
    if (reason && typeof reason === "string")
      write(`${JSON.stringify({ jsonrpc: "2.0", method: "_lanes/finish", params: { reason } })}\n`);
    return piece;
  };
}

if (process.argv.includes("--acp")) {
  if (!process.versions.bun) followRelaunch();
  watch();
}

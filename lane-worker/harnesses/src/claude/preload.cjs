// Node loads this into Claude's adapter, which tells the cost only when a turn is over: too late for
// a budget. This asks Claude for it after each call of the model, and passes the answer on to Lanes.
"use strict";
const channels = require("node:diagnostics_channel");
const readline = require("node:readline");

/** A reply has ended, or a tool has; only the latter shows of a subagent. */
const AFTER_A_CALL = /"type":"(message_stop|tool_result)"/;
/** The adapter passes over an answer to a request that is not its own. */
const REQUEST = { type: "control_request", request: { subtype: "get_session_cost" } };
const ID = "lanes-cost-";

/** @param {import("node:child_process").ChildProcessWithoutNullStreams} claude */
function listen(claude) {
  let asked = 0;
  readline.createInterface({ input: claude.stdout }).on("line", (line) => {
    if (line.startsWith('{"type":"control_response"') && line.includes(`"request_id":"${ID}`)) {
      process.stdout.write(`{"jsonrpc":"2.0","method":"_lanes/cost","params":${line}}\n`);
    } else if (AFTER_A_CALL.test(line) && claude.stdin.writable) {
      claude.stdin.write(`${JSON.stringify({ ...REQUEST, request_id: ID + ++asked })}\n`);
    }
  });
}

channels.subscribe("child_process", (/** @type {any} */ { process: child }) => {
  child.once("spawn", () => child.spawnargs.includes("stream-json") && listen(child));
});

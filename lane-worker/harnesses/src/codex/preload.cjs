// Node loads this into Codex's adapter. When its input ends, that stops Codex and then lives on for
// two seconds, for a timer that would have killed it. Codex has stored its session once it has exited.
"use strict";
const channels = require("node:diagnostics_channel");

channels.subscribe("child_process", (/** @type {any} */ { process: child }) => {
  child.once("close", () => {
    if (child.spawnargs.includes("app-server") && process.stdin.readableEnded) {
      setImmediate(() => process.stdout.write("", () => process.exit()));
    }
  });
});

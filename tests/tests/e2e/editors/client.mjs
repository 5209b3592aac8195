// A client on ACP's own SDK: `client.mjs AGENT new PROMPT`, or `client.mjs AGENT load`.
// It prints the agent's messages, fills each form with `Blue`, and allows each call
// but `unwanted`, for which it cancels the turn.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { client, methods, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";

const [program, verb, text] = process.argv.slice(2);
const child = spawn(program, { stdio: ["pipe", "pipe", "inherit"] });
const input = /** @type {ReadableStream<Uint8Array>} */ (Readable.toWeb(child.stdout));
/** @type {import("@agentclientprotocol/sdk").NewSessionRequest} */
const place = { cwd: process.cwd(), mcpServers: [] };
const { session } = methods.agent;

await client({ name: "lanes-test" })
  .onNotification(methods.client.session.update, ({ params: { update } }) => {
    if (update.sessionUpdate === "agent_message_chunk" && update.content.type === "text") {
      console.log(update.content.text);
    }
  })
  .onRequest(methods.client.session.requestPermission, async ({ params, signal, agent }) => {
    const { sessionId, toolCall, options } = params;
    if (toolCall.title === "unwanted") {
      await Promise.all([once(signal, "abort"), agent.notify(session.cancel, { sessionId })]);
      return { outcome: { outcome: "cancelled" } };
    }
    const [{ optionId }] = options.filter((option) => option.kind === "allow_once");
    return { outcome: { outcome: "selected", optionId } };
  })
  .onRequest(methods.client.elicitation.create, () => {
    return { action: "accept", content: { answer: "Blue" } };
  })
  .connectWith(ndJsonStream(Writable.toWeb(child.stdin), input), async (lanes) => {
    await lanes.request(methods.agent.initialize, {
      protocolVersion: PROTOCOL_VERSION,
      clientCapabilities: { elicitation: { form: {} } },
    });
    /** @type {(sessionId: string, text: string) => Promise<{ stopReason: string }>} */
    const prompt = (sessionId, text) =>
      lanes.request(session.prompt, { sessionId, prompt: [{ type: "text", text }] });

    if (verb === "new") {
      await prompt((await lanes.request(session.new, place)).sessionId, text);
      return;
    }
    const [{ sessionId }] = (await lanes.request(session.list, { cwd: place.cwd })).sessions;
    await lanes.request(session.load, { sessionId, ...place });
    await lanes.request(session.setMode, { sessionId, modeId: "plan" });
    await lanes.request(session.setConfigOption, { sessionId, configId: "model", value: "large" });
    console.log((await prompt(sessionId, "print model")).stopReason);
    console.log((await prompt(sessionId, "ask unwanted")).stopReason);
    await prompt(sessionId, "error Broken").catch(console.log);
  });
child.stdin.end();

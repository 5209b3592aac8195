// A client on ACP's own SDK: `client.mjs AGENT new PROMPT`, or `client.mjs AGENT load`.
// It prints the agent's messages, allows what it is asked, and fills each form with `Blue`.

import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";
import { client, methods, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";

const [program, verb, text] = process.argv.slice(2);
const agent = spawn(program, { stdio: ["pipe", "pipe", "inherit"] });
const input = /** @type {ReadableStream<Uint8Array>} */ (Readable.toWeb(agent.stdout));
const place = { cwd: process.cwd(), mcpServers: [] };
const { session } = methods.agent;

await client({ name: "lanes-test" })
  .onNotification(methods.client.session.update, ({ params: { update } }) => {
    if (update.sessionUpdate === "agent_message_chunk" && update.content.type === "text") {
      console.log(update.content.text);
    }
  })
  .onRequest(methods.client.session.requestPermission, ({ params: { options } }) => {
    const [{ optionId }] = options.filter((option) => option.kind === "allow_once");
    return { outcome: { outcome: "selected", optionId } };
  })
  .onRequest(methods.client.elicitation.create, () => {
    return { action: "accept", content: { answer: "Blue" } };
  })
  .connectWith(ndJsonStream(Writable.toWeb(agent.stdin), input), async (lanes) => {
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
    await prompt(sessionId, "error Broken").catch(console.log);
  });
agent.stdin.end();

// An extension that does what Pi's adapter does not expect.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { existsSync } from "node:fs";
import { setTimeout } from "node:timers/promises";

export default function (pi: ExtensionAPI): void {
  pi.registerCommand("slow", {
    async handler(_, context) {
      context.ui.notify("Begun.");
      while (!existsSync("go")) await setTimeout(20);
      context.ui.notify("Finished.");
    },
  });
  pi.registerCommand("quiet", { async handler() {} });
  pi.registerCommand("broken", {
    async handler() {
      throw new Error("The script is missing");
    },
  });
  pi.registerCommand("forward", {
    async handler(prompt) {
      pi.sendUserMessage(prompt);
    },
  });
  pi.on("input", ({ text }, context) => {
    if (!text.includes("secret")) return { action: "continue" };
    context.ui.notify("No secrets here.", "warning");
    return { action: "handled" };
  });
  pi.on("tool_call", async (call, context) => {
    if (call.toolName !== "bash" || call.input.command !== "deploy") {
      return void context.ui.notify("Mind the gap.");
    }
    const place: string | undefined = await context.ui.select("Where to?", ["production", "staging"]);
    return { block: true, reason: `Deployed to ${place ?? "nowhere"}` };
  });
}

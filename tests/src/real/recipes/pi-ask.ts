// Pi asks permission only through an extension. This one asks before every shell command.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default function (pi: ExtensionAPI): void {
  pi.on("tool_call", async (call, context) => {
    const allowed: boolean =
      call.toolName !== "bash" || (await context.ui.confirm("Run this?", String(call.input.command)));
    return allowed ? undefined : { block: true, reason: "Denied" };
  });
}

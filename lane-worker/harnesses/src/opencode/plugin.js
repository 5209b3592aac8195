// OpenCode loads this plugin into the process that speaks ACP to Lanes. It says what OpenCode's
// adapter leaves out: how each reply ended and what it used, how long a retry waits, and what
// subagents do and ask. It can also make OpenCode ask first, which no setting does without
// overriding the person's `deny` rules.
import { realpathSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";

/** @typedef {"allow" | "ask" | "deny"} Action */
/** @typedef {Record<string, Action | Record<string, Action>>} Rules The last that matches wins. */

/** @type {Record<string, string>} What must be asked for, with the kind that ACP gives its calls. */
const GUARDED = { bash: "execute", edit: "edit", webfetch: "fetch" };
/**
 * OpenCode's own agents that may not edit, by rules that those of the config would outrank.
 * @type {Record<string, Record<string, Action>>}
 */
const OWN_EDIT_RULES = {
  plan: { "*": "deny", ".opencode/plans/*.md": "ask" },
  explore: { "*": "deny" },
};
/** OpenCode retries these for ever. Each is given up after this many in a row. */
const MOST_IN_A_ROW = { cut: 5, compaction: 3 };
/** An adapter that gets no session for this many milliseconds was started ahead of its turn. */
const AHEAD = 1500;
const OPTIONS = [
  { optionId: "once", kind: "allow_once", name: "Allow once" },
  { optionId: "always", kind: "allow_always", name: "Always allow" },
  { optionId: "reject", kind: "reject_once", name: "Reject" },
];

/** @type {NodeJS.Timeout | undefined} */
let rehearsal;

/** @param {object} message */
function send(message) {
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
}

/**
 * The patterns of `rules` that bear on one permission, in order, with `ask` for `allow`.
 * @param {Rules | Action | undefined} rules
 * @param {string} permission
 * @returns {[string, Action][]}
 */
function tightened(rules, permission) {
  /** @type {(value: any) => [string, any][]} */
  const entries = (value) => Object.entries(typeof value === "string" ? { "*": value } : (value ?? {}));
  /** @param {string} name */
  const covers = (name) => {
    const pattern = name.replace(/[^\w*?]/g, "\\$&").replaceAll("*", ".*").replaceAll("?", ".");
    return new RegExp(`^${pattern}$`).test(permission);
  };
  const patterns = entries(rules).flatMap(([name, value]) => (covers(name) ? entries(value) : []));
  return patterns.map(([pattern, action]) => [pattern, action === "allow" ? "ask" : action]);
}

/**
 * Makes `patterns` the last word of `holder` on one permission.
 * @param {{permission?: any}} holder
 * @param {string} permission
 * @param {[string, string][]} patterns
 */
function overrule(holder, permission, patterns) {
  if (patterns.length === 0) return;
  /** @type {Record<string, string>} */
  const rule = {};
  for (const [pattern, action] of patterns) {
    delete rule[pattern];
    rule[pattern] = action;
  }
  const given = holder.permission;
  const rules = typeof given === "string" ? { "*": given } : { ...given };
  delete rules[permission];
  holder.permission = { ...rules, [permission]: rule };
}

/**
 * Turns what is allowed into a question, and leaves what is denied.
 * @param {any} config
 * @returns {string[]} The kinds of tool call of which the person denies some.
 */
function askFirst(config) {
  const agents = (config.agent ??= {});
  const denied = [];
  for (const [permission, kind] of Object.entries(GUARDED)) {
    const common = tightened(config.permission, permission);
    const persons = [...common];
    overrule(config, permission, [["*", "ask"], ...common]);
    const builtIn = permission === "edit" ? OWN_EDIT_RULES : {};
    for (const name of new Set([...Object.keys(agents), ...Object.keys(builtIn)])) {
      const agent = (agents[name] ??= {});
      const own = tightened(agent.permission, permission);
      const beneath = name in builtIn ? [...Object.entries(builtIn[name]), ...common] : [];
      overrule(agent, permission, [...beneath, ...own]);
      persons.push(...own);
    }
    if (persons.some(([, action]) => action === "deny")) denied.push(kind);
  }
  return denied;
}

/**
 * Calls `take` with each response that Lanes sends.
 * @param {(response: any) => void} take
 */
function onResponse(take) {
  const decoder = new StringDecoder();
  let rest = "";
  process.stdin.on("data", (bytes) => {
    const lines = decoder.write(bytes).split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) if (line.includes('"outcome"')) take(parsed(line));
  });
}

/** @param {string} line */
function parsed(line) {
  try {
    return JSON.parse(line);
  } catch {
    // The line began before this listened.
    return {};
  }
}

/**
 * @param {{client: any, directory: string}} opencode
 * @param {{mustAsk: boolean, toolVariables: Record<string, string>, project: string}} settings
 */
export default async function lanes({ client, directory }, { mustAsk, toolVariables, project }) {
  clearTimeout(rehearsal);
  // It was started in this file's folder, so that it leaves the project alone until it has a session.
  if (realpathSync(directory) === realpathSync(import.meta.dirname)) {
    process.chdir(project);
    // Half of opening a session is the first reading of its list of models.
    rehearsal = setTimeout(() => client.config.providers().catch(() => {}), AHEAD);
    return {};
  }

  /** @type {string | undefined} The session that Lanes prompts. All others are subagents'. */
  let root;
  /** @type {Map<string, string>} The session of each request of a subagent's that waits. */
  const waiting = new Map();
  /** @type {string | undefined} */
  let lastReply;
  /** @type {Map<string, {cut: number, compaction: number}>} By session. */
  const inARow = new Map();
  /** @type {Map<string, string>} The provider that each session last asked. */
  const providers = new Map();
  let isListening = false;

  /** @param {any} answer */
  function answered({ id, result }) {
    const session = waiting.get(id);
    if (!waiting.delete(id)) return;
    const response = result?.outcome?.optionId ?? "reject";
    const path = { id: session, permissionID: id };
    client.postSessionIdPermissionsPermissionId({ path, body: { response } }).catch(() => {});
  }

  /** @param {any} request */
  function ask({ id, sessionID, permission, patterns, metadata, tool }) {
    // No sooner: a listener that came before the adapter's own would take its first message.
    if (!isListening) onResponse(answered);
    isListening = true;
    waiting.set(id, sessionID);
    const title = `A subagent: ${permission} ${patterns.join(" ")}`;
    const kind = GUARDED[permission] ?? "other";
    const toolCall = { toolCallId: tool?.callID ?? id, title, kind, rawInput: metadata };
    const params = { sessionId: root, toolCall, options: OPTIONS };
    send({ id, method: "session/request_permission", params });
  }

  /** @param {any} part A subagent's tool call, which is shown once it has ended. */
  function show({ callID, tool, state }) {
    if (!["completed", "error"].includes(state.status) || state.time?.compacted) return;
    const update = {
      sessionUpdate: "tool_call",
      toolCallId: callID,
      title: `A subagent: ${tool} ${state.title ?? ""}`,
      kind: GUARDED[tool] ?? "other",
      status: state.status === "error" ? "failed" : "completed",
      rawInput: state.input,
      content: [{ type: "content", content: { type: "text", text: state.output ?? state.error } }],
    };
    send({ method: "session/update", params: { sessionId: root, update } });
  }

  /** @param {any} step One call of a model. */
  function spent({ tokens: { input, output, reasoning, cache }, cost }) {
    const usage = {
      inputTokens: input,
      outputTokens: output + reasoning,
      cachedReadTokens: cache.read,
      cachedWriteTokens: cache.write,
    };
    send({ method: "_lanes/spent", params: { usage, cost } });
  }

  /** @param {string} session */
  function counts(session) {
    if (!inARow.has(session)) inARow.set(session, { cut: 0, compaction: 0 });
    return /** @type {{cut: number, compaction: number}} */ (inARow.get(session));
  }

  /** @param {any} reply */
  function replied({ id, sessionID, providerID: provider, finish, summary, error, time }) {
    providers.set(sessionID, provider);
    if (sessionID === root) {
      const status = error?.data?.statusCode;
      send({ method: "_lanes/reply", params: { id, provider, finish, summary, status } });
    }
    if (!time.completed || !finish || id === lastReply) return;
    lastReply = id;
    const fault = summary ? "compaction" : finish === "unknown" ? "cut" : undefined;
    if (!fault) {
      inARow.delete(sessionID);
    } else if (++counts(sessionID)[fault] === MOST_IN_A_ROW[fault]) {
      send({ method: "_lanes/stuck", params: { fault } });
      client.session.abort({ path: { id: root } }).catch(() => {});
    }
  }

  return {
    /** @param {any} config */
    async config(config) {
      send({ method: "_lanes/ready", params: { denied: mustAsk ? askFirst(config) : [] } });
      // The adapter lists them too, but perhaps only after the first prompt is on its way.
      client.command.list().then(
        (/** @type {any} */ { data }) => {
          const names = (data ?? []).map((/** @type {any} */ { name }) => ({ name }));
          send({ method: "_lanes/commands", params: { availableCommands: names } });
        },
        () => {},
      );
    },

    /** @param {{sessionID: string}} message */
    async "chat.message"({ sessionID }) {
      root ??= sessionID;
      inARow.delete(sessionID);
    },

    /** @type {(input: unknown, output: {env: Record<string, string>}) => Promise<void>} */
    async "shell.env"(_, { env }) {
      // Tools get the person's own values, so an OpenCode that one starts has no such plugin.
      Object.assign(env, toolVariables);
    },

    /** @param {{event: {type: string, properties: any}}} event */
    async event({ event: { type, properties } }) {
      if (root === undefined) return;
      const { info, part, requestID, sessionID, status } = properties;
      if (type === "message.updated" && info.role === "assistant") {
        replied(info);
      } else if (type === "message.part.updated" && part.type === "tool") {
        // Some providers give no finish reason with a tool call.
        inARow.delete(part.sessionID);
        if (part.sessionID !== root) show(part);
      } else if (type === "message.part.updated" && part.type === "step-finish") {
        spent(part);
      } else if (type === "session.status" && status.type === "retry") {
        const wait = Math.round(status.next - Date.now());
        send({ method: "_lanes/retry", params: { message: status.message, provider: providers.get(sessionID), wait } });
      } else if (type === "permission.asked" && sessionID !== root) {
        ask(properties);
      } else if (type === "permission.replied" && waiting.delete(requestID)) {
        send({ method: "$/cancel_request", params: { requestId: requestID } });
      }
    },
  };
}

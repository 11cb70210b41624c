// The plugin that `memkraft setup openclaw` copies into OpenClaw, overwriting changes. `--remove` deletes it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const SETTINGS = fileURLToPath(new URL("memkraft.json", import.meta.url));
const { python, env, tools, instructions } = JSON.parse(readFileSync(SETTINGS, "utf8"));
const BLOCK_MS = 8_000;
const TOOL_MS = 40_000;
const MODEL_MS = 120_000;
const NO_ANSWER = "The memory did not answer; go on without it.";
// The session's key is the one name of a chat that every hook and tool gets alike. A thread belongs to its chat.
const CHAT_KEY = /^agent:[^:]+:([^:]+):(?:[^:]+:)??(direct|group|channel):(.+?)(?::(?:thread|topic):.*)?$/;
// The model writes these from any chat, and OpenClaw would show them in the others.
const COMMON_FILES = ["USER.md", "MEMORY.md"];

function chatOf(sessionKey = "", sender, name) {
  const [, platform, kind, id] = CHAT_KEY.exec(sessionKey) ?? [];
  const agent = /^agent:([^:]+):/.exec(sessionKey)?.[1] ?? "main";
  return { agent, platform, id, is_private: kind === "direct", sender: String(sender ?? ""), sender_name: name ?? "" };
}

// A gateway loads and registers a plugin several times, and all of those share one child.
const shared = (globalThis[Symbol.for("memkraft")] ??= { child: null, waiting: new Map(), count: 0 });

function send(api, message) {
  shared.api = api;
  shared.child ??= start();
  shared.child.stdin.write(`${JSON.stringify(message)}\n`);
}

function start() {
  const words = ["-P", "-m", "memkraft.hosts.openclaw", SETTINGS];
  const child = spawn(python, words, { env: { ...process.env, ...env }, windowsHide: true });
  const warn = (problem) => shared.api.logger.warn(`memkraft: ${problem}`);
  child.on("error", warn);
  child.stdin.on("error", warn);
  // The next message starts another.
  child.on("close", () => {
    if (shared.child !== child) return;
    shared.child = null;
    for (const settle of shared.waiting.values()) settle();
  });
  createInterface({ input: child.stderr }).on("line", warn);
  createInterface({ input: child.stdout }).on("line", (line) => receive(child, line).catch(warn));
  // The child ends by itself when its input closes, so it need not keep the host running.
  for (const handle of [child, child.stdin, child.stdout, child.stderr]) handle.unref?.();
  return child;
}

async function receive(child, line) {
  const { id, result, ask, agent } = JSON.parse(line);
  if (!ask) return shared.waiting.get(id)?.(result);
  let answer = "";
  try {
    const messages = [{ role: "user", content: ask }];
    const signal = AbortSignal.timeout(MODEL_MS);
    const reply = shared.api.runtime.llm.complete({ agentId: agent, messages, purpose: "memkraft.learn", signal });
    answer = (await Promise.race([reply, once(signal, "abort")])).text ?? "";
  } finally {
    child.stdin.write(`${JSON.stringify({ answer })}\n`);
  }
}

// Resolves to nothing if the child fails or is late.
function request(api, patience, method, chat, ...rest) {
  return new Promise((resolve) => {
    const id = ++shared.count;
    const timer = setTimeout(settle, patience);
    function settle(result) {
      clearTimeout(timer);
      shared.waiting.delete(id);
      resolve(result);
    }
    shared.waiting.set(id, settle);
    send(api, { id, method, chat, arguments: rest });
  });
}

function register(api) {
  // Unlike `message_received`, this also gets the talk of a group with `ingest` that does not address the agent.
  function heard({ sessionKey, context: { content, timestamp, messageId, metadata } }) {
    const chat = chatOf(sessionKey, metadata?.senderId, metadata?.senderName);
    send(api, { method: "heard", chat, arguments: [content ?? "", timestamp, messageId] });
  }
  api.registerHook("message:received", heard, { name: "memkraft-heard" });

  api.on("message_sent", ({ content, success }, { sessionKey }) => {
    if (success) send(api, { method: "replied", chat: chatOf(sessionKey), arguments: [content ?? ""] });
  });

  api.on("before_prompt_build", async ({ currentUserMessage, prompt }, { sessionKey, senderId }) => {
    const block = await request(api, BLOCK_MS, "block", chatOf(sessionKey, senderId), currentUserMessage ?? prompt);
    return { appendSystemContext: instructions, prependContext: block || undefined };
  });

  function withoutCommonFiles({ sessionKey, context }) {
    if (!chatOf(sessionKey).id) return;
    context.bootstrapFiles = context.bootstrapFiles.filter((file) => !COMMON_FILES.includes(file.name));
  }
  api.registerHook("agent:bootstrap", withoutCommonFiles, { name: "memkraft-common-files" });

  api.on("gateway_stop", () => {
    shared.child?.stdin.end();
    shared.child = null;
  });

  const toolsFor = ({ sessionKey, requesterSenderId }) =>
    tools.map((tool) => ({
      ...tool,
      label: tool.name,
      async execute(_, given) {
        const text = await request(api, TOOL_MS, "call", chatOf(sessionKey, requesterSenderId), tool.name, given);
        return { content: [{ type: "text", text: text ?? NO_ANSWER }], details: {} };
      },
    }));
  api.registerTool(toolsFor, { names: tools.map((tool) => tool.name) });
}

export default { id: "memkraft", name: "MemKraft", kind: "memory", register };

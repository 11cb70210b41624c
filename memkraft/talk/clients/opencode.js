// Written by `memkraft setup opencode`, which overwrites changes. `--remove` deletes it.
import { spawnSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

const HOOKS = {};
const DATA = join(process.env.XDG_DATA_HOME || join(homedir(), ".local", "share"), "opencode");

// Each release channel has a database of its own. This one has just written its first message.
function findDatabase() {
  if (process.env.OPENCODE_DB) return resolve(DATA, process.env.OPENCODE_DB);
  const files = readdirSync(DATA).filter((name) => /^opencode(-.+)?\.db(-wal)?$/.test(name));
  const written = (name) => statSync(join(DATA, name)).mtimeMs;
  const [newest = "opencode.db"] = files.sort((one, other) => written(other) - written(one));
  return join(DATA, newest.replace(/-wal$/, ""));
}

export const MemKraft = async ({ directory }) => {
  const briefs = new Map();
  let database;

  // It waits for the hook, since `opencode run` exits as soon as the session is idle. A hook that fails adds nothing.
  function run(name, session, fields = {}) {
    if (!HOOKS[name]) return "";
    const { words, env, timeout } = HOOKS[name];
    try {
      database ??= findDatabase();
      const input = JSON.stringify({ session_id: session, cwd: directory, transcript_path: database, ...fields });
      const done = spawnSync(words[0], words.slice(1), { input, timeout, env: { ...process.env, ...env } });
      return JSON.parse(done.stdout.toString()).hookSpecificOutput.additionalContext;
    } catch {
      return "";
    }
  }

  // The brief comes before the first prompt's hook, so that the two show nothing twice.
  function brief(session) {
    if (!briefs.has(session)) briefs.set(session, run("session-start", session, { source: "startup" }));
    return briefs.get(session);
  }

  return {
    "experimental.chat.system.transform": async ({ sessionID }, output) => {
      if (sessionID && brief(sessionID)) output.system.push(brief(sessionID));
    },
    "chat.message": async ({ sessionID }, output) => {
      brief(sessionID);
      const typed = output.parts.filter((part) => part.type === "text" && !part.synthetic);
      const prompt = typed.map((part) => part.text).join("\n\n");
      const text = prompt && run("prompt", sessionID, { prompt });
      if (text) output.parts.push({ ...typed[0], id: `${typed[0].id}m`, text, synthetic: true });
    },
    "tool.execute.after": async ({ tool, sessionID, args }, output) => {
      if (!["bash", "read", "edit", "write", "patch", "apply_patch"].includes(tool)) return;
      const result = output.metadata?.exit ? { error: output.output } : { tool_response: { stdout: output.output } };
      const text = run("tool", sessionID, { tool_name: tool, tool_input: args, ...result });
      if (text) output.output += `\n\n${text}`;
    },
    event: async ({ event }) => {
      const session = event.properties?.sessionID;
      if (event.type === "session.idle") run("stop", session);
      if (event.type === "session.compacted") {
        briefs.set(session, run("session-start", session, { source: "compact" }));
      }
    },
  };
};

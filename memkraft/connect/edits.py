"""What setup owns in a client's files: the server, the standing instruction, the hooks and one permission.

Each function works out a `Change` and writes nothing. Given None, it takes our part out.
"""

import json
import re
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from memkraft.connect import files, json_edit, toml_edit
from memkraft.connect.files import Change
from memkraft.markdown.document import Document
from memkraft.results import Json
from memkraft.talk.clients.record import Event

NAME = "memkraft"
ALLOW_OUR_TOOLS = f"mcp__{NAME}"

_OUR_KEYS = ("type", "command", "args", "env", "environment", "url", "httpUrl", "headers", "bearer_token_env_var")
_OUR_HOOK_KEYS = ("type", "command", "args", "shell", "server", "tool", "input")
EMBED_PREFIXES = ("MEMKRAFT_EMBED_QUERY_PREFIX", "MEMKRAFT_EMBED_PASSAGE_PREFIX")
_OUR_VARIABLES = ("PYTHONPATH", "MEMKRAFT_CACHE_DIR", "MEMKRAFT_EMBED_URL", "MEMKRAFT_EMBED_MODEL", *EMBED_PREFIXES)
_OUR_HOOK = re.compile(r"""(?:^|[\s/\\])memkraft(?:\.exe)?['"]? hook """)
_PLUGIN_MARK = "Written by `memkraft setup"
_READ_AGENTS = "@AGENTS.md"
_BEGIN, _END = "<!-- memkraft:begin -->", "<!-- memkraft:end -->"
_RULE_HEADER = "---\ndescription: When to recall and save memory\nalwaysApply: true\n---\n"


def _json_change(what: str, path: Path, old: Document, new: str, preview: str) -> Change:
    emptied = new.strip() == "{}"
    return Change(what, path, old, (old.raw if old.raw.strip() in ("", "{}") else "") if emptied else new, preview)


def _json_text(document: Document) -> str:
    return document.raw if document.raw.strip() else "{}\n"


def _merged(held: object, entry: Json) -> Json:
    """`entry`, with the time-outs, approvals and variables that the user added to the last one."""
    held = held if isinstance(held, dict) else {}
    merged = entry | {key: value for key, value in held.items() if key not in _OUR_KEYS}
    if "env_vars" in entry and isinstance(held.get("env_vars"), list):
        merged["env_vars"] = held["env_vars"] + [name for name in entry["env_vars"] if name not in held["env_vars"]]
    key = "environment" if entry.get("type") == "local" else "env"
    if "command" in entry and isinstance(held.get(key), dict):
        theirs = {name: value for name, value in held[key].items() if name not in _OUR_VARIABLES}
        merged |= {key: entry.get(key, {}) | theirs} if theirs else {}
    return merged


def server(path: Path, key: str, entry: Json | None) -> Change:
    old = files.read(path)
    toml = path.suffix == ".toml"
    settings = files.parsed(path, old.raw)
    servers = files.part(path, settings, key, dict)
    wanted = entry and _merged(servers.get(NAME), entry)
    if servers.get(NAME) == wanted:
        return Change("server", path, old, old.raw)
    preview = json.dumps(entry, ensure_ascii=False) if entry else ""
    if not toml:
        text, place = _json_text(old), (key, NAME)
        new = json_edit.put(text, place, wanted) if wanted else json_edit.delete(text, place)
        return _json_change("server", path, old, new, preview)
    new = toml_edit.put(old, NAME, wanted)
    expected = {name: value for name, value in (servers | {NAME: wanted}).items() if value is not None}
    if not toml_edit.reads_as(new, settings | {toml_edit.SERVERS: expected}):
        raise files.damaged(path, f"servers are written inline, not each as a [{toml_edit.SERVERS}.NAME] table")
    return Change("server", path, old, new, preview)


def instruction(path: Path, text: str | None, *, hides_agents_file: bool = False) -> Change:
    """`hides_agents_file` says that the client reads AGENTS.md only while there is no file at `path`."""
    old = files.read(path)
    found = re.search(f"(?s){_BEGIN}.*?{_END}(?:\r?\n)?", old.raw)
    if (old.raw.count(_BEGIN), old.raw.count(_END)) != (bool(found), bool(found)):
        raise files.damaged(path, f"expected one {_BEGIN} and then one {_END}, or neither")
    header = _RULE_HEADER if path.suffix == ".mdc" else ""
    if text and hides_agents_file:
        ours = found[0] if found else ""
        if _READ_AGENTS in ours or old.raw == ours:
            text += f"\n\n{_READ_AGENTS}"
    block = f"{_BEGIN}\n## Memory\n\n{text}\n{_END}\n" if text else ""
    new = files.spliced(old.with_raw(old.raw or header), found and found.span(), block)
    return Change("instruction", path, old, "" if new == header else new, text or "")


def plugin(path: Path, client: str, hooks: dict[str, Json]) -> Change:
    """The script that runs `hooks`. The file is ours alone."""
    old = files.read(path)
    if old.raw and _PLUGIN_MARK not in old.raw:
        raise files.damaged(path, "this is not the plugin that setup writes")
    script = resources.files("memkraft.talk.clients").joinpath(f"{client}.js").read_text("utf-8")
    new = script.replace("const HOOKS = {};", f"const HOOKS = {json.dumps(hooks)};") if hooks else ""
    return Change("plugin", path, old, new, "\n".join(" ".join(hook["words"]) for hook in hooks.values()))


def had_capture(change: Change) -> bool:
    return change.what in ("hooks", "plugin") and bool(
        re.search(r"memkraft.{0,80}\bhook\W+stop\b", change.old.raw, re.S)
    )


def permission(path: Path, old: Document, allowed: bool) -> Change:
    text = _json_text(old)
    rules = files.part(path, files.part(path, files.parsed(path, text), "permissions", dict), "allow", list)
    if allowed and ALLOW_OUR_TOOLS not in rules:
        text = json_edit.put(text, ("permissions", "allow", len(rules)), ALLOW_OUR_TOOLS)
    elif not allowed and ALLOW_OUR_TOOLS in rules:
        text = json_edit.delete(text, ("permissions", "allow", rules.index(ALLOW_OUR_TOOLS)))
    return _json_change("permission", path, old, text, f"allow {ALLOW_OUR_TOOLS}" if allowed else "")


def _listed(holder: Any, key: str) -> list[Any]:
    return holder[key] if isinstance(holder, dict) and isinstance(holder.get(key), list) else []


def served_hook(event: Event) -> Json:
    """A hook that the client sends to our server, filling in the fields."""
    fields = {name: f"${{{name}}}" for name in event.fields}
    return {"type": "mcp_tool", "server": NAME, "tool": "hook", "input": {"event": event.hook, **fields}}


def _hook_line(hook: Any) -> str:
    match hook:
        case {"type": "mcp_tool", "server": server, "tool": tool, "input": {"event": event}}:
            return f"{server} {tool} {event} (through the server)"
    return " ".join(map(str, [hook.get("command"), *_listed(hook, "args")])) if isinstance(hook, dict) else ""


def our_hooks(settings: Json) -> list[tuple[tuple[str, str, int, str, int], Json]]:
    """Each hook that runs `memkraft hook`, and its place."""
    events = settings["hooks"] if isinstance(settings.get("hooks"), dict) else {}
    return [
        (("hooks", event, at, "hooks", within), hook)
        for event in events
        for at, group in enumerate(_listed(events, event))
        for within, hook in enumerate(_listed(group, "hooks"))
        if _OUR_HOOK.search(_hook_line(hook))
    ]


def hooks(path: Path, old: Document, by_event: dict[str, Json], events: Mapping[str, Event]) -> Change:
    """A hook keeps its place, since Codex ties the user's approval to it."""
    text, missing = _json_text(old), dict(by_event)
    for place, held in reversed(our_hooks(files.parsed(path, text))):
        _, event, at, _, _ = place
        group = files.parsed(path, text)["hooks"][event][at]
        if event in missing and group.get("matcher", "") == events[event].matcher:
            hook = missing.pop(event) | {key: value for key, value in held.items() if key not in _OUR_HOOK_KEYS}
            text = text if hook == held else json_edit.put(text, place, hook)
        else:
            text = json_edit.delete(text, place[:3] if len(group["hooks"]) == 1 else place)
    for event, hook in missing.items():
        groups = files.part(path, files.part(path, files.parsed(path, text), "hooks", dict), event, list)
        matcher = {"matcher": events[event].matcher} if events[event].matcher else {}
        text = json_edit.put(text, ("hooks", event, len(groups)), {**matcher, "hooks": [hook]})
    preview = "\n".join(f"{event}: {_hook_line(hook)}" for event, hook in by_event.items())
    return _json_change("hooks", path, old, text, preview)

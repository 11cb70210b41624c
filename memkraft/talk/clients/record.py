"""What there is to know of a client: its files, its events, what it sends to hooks, and its transcripts."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from memkraft.results import Json

if TYPE_CHECKING:
    from memkraft.talk.clients.turns import Turns

Variables = dict[str, str]
EMBED_KEY = "MEMKRAFT_EMBED_KEY"


class Files(NamedTuple):
    """Where `setup` writes. It may once have written to the `former` ones, which the client no longer reads."""

    servers: str
    instruction: str | None = None
    hooks: str | None = None
    plugin: str | None = None  # a script of ours, for a client that has no hooks of its own
    former_servers: tuple[str, ...] = ()
    former_instruction: str | None = None
    hides_agents_file: bool = False  # the client reads AGENTS.md only while there is no `instruction` file


class Event(NamedTuple):
    hook: str  # the word after `memkraft hook`
    timeout: int  # in the client's own unit
    matcher: str = ""  # for the tools after which it runs
    fields: tuple[str, ...] = ()  # of its input, if the client can send it to the MCP server
    settings: Mapping[str, object] = {}  # further keys of its entry


def command_entry(words: list[str], env: Variables) -> Json:
    return {"command": words[0], "args": words[1:], **({"env": env} if env else {})}


def bearer(reference: str) -> Json:
    """Make the header that sends a token. `reference` is how the client's settings name its variable."""
    return {"headers": {"Authorization": f"Bearer {reference}"}}


class Client(NamedTuple):
    name: str
    user_files: Callable[[], Files] | None = None  # None if `setup` cannot connect it
    project_files: Callable[[str], Files] | None = None
    gateway_entry: Callable[[str, str], Json] | None = None  # from the address, and the name of the token's variable
    server_entry: Callable[[list[str], Variables], Json] = command_entry
    servers_key: str = "mcpServers"
    commented_files: tuple[str, ...] = ()  # patterns for its JSON files that may hold comments
    passes_python_path: bool = True
    needs_permission: bool = False  # a rule in the hooks' file lets our tools run
    takes_hook_arguments: bool = False  # beside the command, so that no shell reads them
    events: Mapping[str, Event] = {}
    program: str = ""  # its command, which tells its version
    serves_hooks_from: tuple[int, ...] = ()  # the first version that is known to send hooks to an MCP server
    # What `setup` tells the user.
    notes: tuple[str, ...] = ()
    project_notes: tuple[str, ...] = ()
    needs_pasted_instruction: bool = False
    # The files and folders that hold this machine's conversations.
    history: Callable[[], list[str]] = list
    wrote: Callable[[Json], bool] = lambda line: False
    # Tells `Turns` what one line says. False for a line that it does not know.
    read: Callable[[Json, Turns], bool] = lambda line, talk: False
    project_of: Callable[[str], str | None] = lambda transcript: None  # where the lines name no folder
    is_export: bool = False  # each line is a whole conversation, of no project


def home(variable: str, *default: str) -> str:
    """The folder that a variable names, else `default` within the user's home."""
    return os.path.abspath(os.path.expanduser(os.environ.get(variable) or os.path.join("~", *default)))


def matching(folder: str, *patterns: str) -> list[str]:
    import glob  # only `setup` and a first capture need it

    return sorted(os.path.join(folder, name) for pattern in patterns for name in glob.glob(pattern, root_dir=folder))


SESSION_FIELDS = ("hook_event_name", "session_id", "transcript_path", "cwd")
CALL_FIELDS = (*SESSION_FIELDS, "tool_name", "tool_input")
# SessionStart also fires on a resume or a fork, and after compaction.
USUAL_EVENTS = {
    "SessionStart": Event("session-start", 30),
    "SubagentStart": Event("subagent-start", 30),
    "UserPromptSubmit": Event("prompt", 10, fields=(*SESSION_FIELDS, "prompt")),
    "Stop": Event("stop", 10),
    "PreCompact": Event("stop", 10),
    "SessionEnd": Event("stop", 10),
}
ALLOWED_NOTE = "MemKraft's tools are allowed to run without asking; --remove undoes that."

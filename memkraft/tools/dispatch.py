"""Runs one tool call and never raises: whatever goes wrong comes back as a refusal that a model can act on."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from memkraft import control, core, limits
from memkraft.core import Workspace
from memkraft.core.rights import ALL, Rights
from memkraft.errors import InvalidInputError, MemKraftError, NotFoundError, PolicyError, StorageError, collecting
from memkraft.markdown import names
from memkraft.memory import MemKraft, confined, workspace
from memkraft.results import Json
from memkraft.text import secrets
from memkraft.text.citing import short
from memkraft.tools import replies, table
from memkraft.tools.arguments import checked
from memkraft.tools.handlers import Handlers
from memkraft.tools.table import TOOLS, Refusal, Schemas, Tool

_WARNINGS, _ECHOED_CHARS = 5, 2000
# The library's parameters that have another name in a tool.
_KNOWN_AS = {"replaces": "supersedes", "body": "text", "new": "text", "invalid_at": "valid_to"}
# For the refusals that no other arguments would lift, the example is a call that only reads.
_FINAL = ("read_only", "write_scope", "write_shared", "confirm.person", "other_scope", "supersede_instead", "paused")


class Outcome(NamedTuple):
    """`text` is for the model and `data` is the library's result. `error.code` is the rule that refused the call.

    `example` is then a corrected call, as {"name", "arguments"}. `created` says that a new memory was stored.
    """

    text: str
    data: Any = None
    error: MemKraftError | None = None
    example: Json | None = None
    created: bool = False
    warnings: Sequence[str] = ()


def run(
    name: str, arguments: object, open_memory: Callable[..., MemKraft], rights: Rights, extra: Schemas | None = None
) -> Outcome:
    """Call the tool `name`. Of a host's `extra` arguments, those that were sent go to `open_memory` as keywords."""
    tool = table.for_client(TOOLS[name], rights)
    given: Json = {}
    try:
        if tool.writes and rights.read_only:
            raise Refusal("read_only", f"This client is read-only, so it cannot use {name}.")
        given = checked(tool, arguments, extra)
        memory = open_memory(**{key: value for key, value in given.items() if key not in tool.parameters})
        return _perform(tool, {key: given[key] for key in tool.parameters if key in given}, memory, rights)
    except Exception as error:
        return _refused(tool, given, explained(error), rights)


def explained(error: Exception) -> MemKraftError:
    """Turn any error into one of ours. Another's own message is left out, since it may quote a memory."""
    if isinstance(error, MemKraftError):
        return error
    if isinstance(error, OSError):
        return StorageError(f"The folder cannot be used: {error.strerror or 'an I/O error'}.")
    bug = MemKraftError(f"A bug in MemKraft ({type(error).__name__}); please report it.", code="internal")
    bug.__cause__ = error
    return bug


def is_callers_fault(error: MemKraftError) -> bool:
    return isinstance(error, InvalidInputError | NotFoundError)


def _for_call(tool: Tool, arguments: Json, space: Workspace) -> Rights:
    """The rights of one call: it changes only the scope that it names, or else the client's project.

    A read's `scope` argument is completed in place.
    """
    rights = space.rights._replace(by_model=True)
    named = arguments.get("scope", rights.home)
    if isinstance(named, str) and rights.home and names.fold(named) == names.fold(rights.home):
        named = rights.home  # a model may capitalise its project
    if tool.writes and isinstance(named, str) and not rights.is_sealed:
        rights = rights._replace(home=core.scope_map.followed(space, named))
    if tool.writes and control.pauses.is_paused(space, rights.home or ALL):
        raise Refusal("paused", "The user has paused the memory, so nothing is saved until they resume it.")
    if isinstance(named, str) and "," in named and not tool.writes and not core.scopes.is_known(space, named):
        parts = limits.words("scope", named)  # "Lee, Kim" may be one scope that is still empty
        named = parts if all(core.scopes.is_known(space, part) for part in parts) else named
    if named and "scope" in tool.parameters:
        arguments["scope"] = named
    return rights


def _perform(tool: Tool, arguments: Json, memory: MemKraft, rights: Rights) -> Outcome:
    with collecting() as messages:
        rights = _for_call(tool, arguments, workspace(confined(memory, rights)))
        handlers = Handlers(confined(memory, rights))
        data, text = getattr(handlers, tool.name)(arguments)
    # A warning about a damaged file names it, and it may belong to another scope.
    shown = [line for line in dict.fromkeys(messages) if rights.reads_all or ".md" not in line.lower()][:_WARNINGS]
    text += "".join(f"\nWarning: {short(line, 300)}" for line in shown)
    return Outcome(text, data, created=tool.name == "save_memory" and data["created"], warnings=shown)


def _refused(tool: Tool, given: Json, error: MemKraftError, rights: Rights) -> Outcome:
    wrong_call, named = is_callers_fault(error), error.argument or ""
    if (known_as := _KNOWN_AS.get(named, "")) in tool.parameters:
        error = type(error)(str(error).replace(named, known_as, 1), code=error.code, argument=known_as)
    lines = [f"{'Refused' if wrong_call else 'Failed'} (rule {error.code}): {short(str(error), 2000)}"]
    if tool.writes and error.code != "internal":
        lines.append("Nothing was written.")
    example = _example(tool, given, error, rights) if wrong_call else None
    if example:
        lines.append(f"Example: {replies.call(example['name'], example['arguments'])}")
    return Outcome("\n".join(lines), error=error, example=example)


def _mended(tool: Tool, given: Json, error: MemKraftError, rights: Rights) -> tuple[Tool, Json]:
    """The caller's own call with the fault mended, or the call to make first; failing both, one that works."""
    hosts = {key: value for key, value in given.items() if key not in tool.parameters}
    if error.code in ("read_scope", "write_scope", "write_shared") and error.argument == "scope":
        return tool, given | {"scope": (rights.read if error.code == "read_scope" else rights.writable)[0]}
    if error.code in ("no_match", "not_unique", "heading", "exists") and tool.name == "edit_note":
        return TOOLS["get_memory"], {"id": given["name"].partition("#")[0], **hosts}
    if error.code == "tombstoned" and "id" in given:
        return TOOLS["update_memory"], {"id": given["id"], "action": "restore", **hosts}
    if error.code in _FINAL or isinstance(error, NotFoundError):
        return TOOLS["recall_memory"], TOOLS["recall_memory"].example | hosts
    if isinstance(error, Refusal) and error.fix is not None:
        return tool, given | error.fix
    if isinstance(error, PolicyError) and error.example and error.example.keys() <= tool.parameters.keys():
        return tool, given | error.example
    if error.argument in given:
        return tool, given | {error.argument: tool.example.get(error.argument)}
    return tool, tool.example | hosts


def _example(tool: Tool, given: Json, error: MemKraftError, rights: Rights) -> Json:
    tool, mended = _mended(tool, given, error, rights)
    arguments = {}
    for key, value in mended.items():
        # What is too long to repeat, or holds a secret, gives way to the tool's own example.
        unfit = len(str(value)) > _ECHOED_CHARS or secrets.find(str(value))
        if (shown := tool.example.get(key) if unfit else value) is not None:
            arguments[key] = shown
    if tool.writes and "scope" in arguments and not rights.may_write(arguments["scope"]):
        arguments["scope"] = rights.writable[0]
    return {"name": tool.name, "arguments": arguments}

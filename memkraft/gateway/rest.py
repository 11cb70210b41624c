"""REST: each route but `view`, `episodes` and `messages` is one of the MCP tools, with the library's result as JSON."""

from collections.abc import Callable
from typing import Any

from memkraft import limits, talk
from memkraft.core import transaction
from memkraft.errors import MemKraftError, collecting, quoted
from memkraft.gateway import pages
from memkraft.gateway.caller import Caller
from memkraft.gateway.home import KINDS
from memkraft.gateway.web import (
    FORBIDDEN,
    HttpRefusal,
    HttpRequest,
    Response,
    error_response,
    json_response,
    parse_json,
)
from memkraft.memory import workspace
from memkraft.results import Json
from memkraft.talk import messages
from memkraft.tools.table import TOOLS, Tool

PREFIX = "/v1/banks/"
VIEW, EPISODES, MESSAGES = "view", "add_episode", "record_message"
ROUTES = {
    "memories": {"GET": "list_memories", "POST": "save_memory"},
    "memories/{id}": {"GET": "get_memory", "POST": "update_memory"},
    "recall": {"GET": "recall_memory", "POST": "recall_memory"},
    "facts": {"GET": "get_facts", "POST": "add_fact"},
    "inject": {"GET": "get_context", "POST": "get_context"},
    "reflect": {"GET": "reflect_memory"},
    "episodes": {"POST": EPISODES},
    "messages": {"POST": MESSAGES},
    "view": {"GET": VIEW},
}
_FIELDS: dict[str, Json] = {
    EPISODES: dict.fromkeys(("episode_id", "messages", "scope", "source")),
    MESSAGES: {"channel_id": None, "speaker": None, "text": None, "role": "user", "at": None, "id": None},
}


def known_bank(word: str) -> str:
    if word not in KINDS:
        raise HttpRefusal(404, "bank.unknown", 'The token picks the bank; say only "personal" or "team".')
    return word


def respond(caller: Caller, request: HttpRequest) -> Response:
    bank, *segments = request.path.removeprefix(PREFIX).split("/")
    route = "/".join(segments[:1] + ["{id}"] * len(segments[1:]))
    caller.choose(known_bank(bank))
    if route not in ROUTES:
        raise HttpRefusal(404, "route.unknown", f"There is no such route; use one of {', '.join(ROUTES)}.")
    name = caller.operation = ROUTES[route][request.allowed(*ROUTES[route])]
    if name == VIEW:
        return pages.snapshot(caller)
    if name in _FIELDS:
        return _add_talk(caller, bank, name, _body(caller, request))
    in_path = {"bank": bank} | ({"id": segments[1]} if segments[1:] else {})
    outcome = caller.run(name, _arguments(TOOLS[name], request.query(), _body(caller, request), in_path))
    if outcome.error:
        example = outcome.example["arguments"] if outcome.example and outcome.example["name"] == name else {}
        return refused(caller, outcome.error, {key: value for key, value in example.items() if key not in in_path})
    data = outcome.data if isinstance(outcome.data, dict) else {"text": outcome.data}
    if outcome.warnings:
        data = {**data, "warnings": [caller.home.discreet(line) for line in outcome.warnings]}
    return json_response(201 if outcome.created or data.get("added") else 200, data)


def _add_talk(caller: Caller, bank: str, name: str, body: Json) -> Response:
    if bank != KINDS[0]:
        raise HttpRefusal(403, "bank.personal_only", 'Conversations are kept only in the bank "personal"; post there.')
    with collecting() as warnings, caller.opened(writes=True) as memory:
        given: Json = {field: body.pop(field, default) for field, default in _FIELDS[name].items()}
        for field in body.keys() - {"author"}:
            limits.choice("A field", field, given)
        # A client's hook says of each message that it is from a transcript.
        is_captured = any(isinstance(one, dict) and one.get("captured") for one in messages.listed(given, "messages"))
        store: Callable[..., Any] = talk.adding.capture if is_captured else talk.adding.add
        store = talk.channels.record if name == MESSAGES else store
        added: Json = {**transaction.run(workspace(memory), store, *given.values())}
    caller.record()
    if warnings:
        added["warnings"] = [caller.home.discreet(line) for line in warnings]
    return json_response(201 if added["added"] else 200, added)


def _body(caller: Caller, request: HttpRequest) -> Json:
    data = request.body(caller.home.settings.max_body_bytes) if request.method == "POST" else b""
    body = parse_json(data) if data else {}
    if not isinstance(body, dict):
        raise HttpRefusal(400, "request.json", f"The body must be a JSON object, not {quoted(body)}.")
    return body


def _arguments(tool: Tool, query: dict[str, list[str]], *objects: Json) -> Json:
    """The tool's arguments. Every value counts, wherever and however often it was sent."""
    sent: dict[str, list[Any]] = {**query}
    for name, value in (pair for source in objects for pair in source.items()):
        sent[name] = [*sent.get(name, []), value]
    return {name: _combined(tool, name, values) for name, values in sent.items() if name != "author"}


def _combined(tool: Tool, name: str, values: list[Any]) -> Any:
    if all(value == values[0] for value in values):
        return values[0]
    if name == "tags":
        values = [value.split(",") if isinstance(value, str) else value for value in values if value]
    if name == "scope" or tool.parameters.get(name, {}).get("type") == "array":
        return [item for value in values for item in (value if isinstance(value, list) else [value])]
    raise HttpRefusal(400, "argument.repeated", f"{quoted(name)} takes one value and was given several; send just one.")


def refused(caller: Caller, error: MemKraftError, example: Json | None = None) -> Response:
    if error.code in FORBIDDEN:  # no other arguments would help
        return error_response(error)._replace(headers=[("WWW-Authenticate", 'Bearer error="insufficient_scope"')])
    response = error_response(error, example)
    return response._replace(body=caller.home.discreet(response.body.decode()).encode())

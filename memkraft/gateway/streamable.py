"""MCP over Streamable HTTP: one POST, one JSON answer, and no session."""

from collections.abc import Callable

from memkraft.errors import MemKraftError
from memkraft.gateway.caller import BANK_ARGUMENT, Caller
from memkraft.gateway.web import HttpRefusal, HttpRequest, Response, headers_of, parse_json, status_of
from memkraft.results import Json
from memkraft.tools import protocol, table
from memkraft.tools.dispatch import Outcome

PATH = "/mcp"
_HEADERS = ("mcp-protocol-version", "mcp-method", "mcp-name")
_BANKS = ' Every tool takes a bank: "personal" (the default) is yours alone, and "team" is shared with your team.'


def respond(caller: Caller, request: HttpRequest, count_request: Callable[[], None]) -> Response:
    request.allowed("POST")
    data = request.body(caller.home.settings.max_body_bytes)
    if isinstance(message := parse_json(data), list):
        for _ in message[1 : protocol.BATCH_MESSAGES]:  # a batch is no way around the rate limit
            count_request()

    def call(tool: str, arguments: Json) -> Outcome:
        outcome = caller.run(tool, arguments)
        plain = not (outcome.error or outcome.warnings)
        return outcome if plain else outcome._replace(text=caller.home.discreet(outcome.text))

    rights = caller.rights()
    tools = table.listing(table.offered(rights), BANK_ARGUMENT)
    server = protocol.Server(tools, call, table.instructions(rights) + _BANKS)
    status, body = server.respond(data, _headers(request))
    if b'"error":{' in body:  # only a JSON-RPC error spells this: in a string the quotes would be escaped
        caller.operation = caller.bank = None
        caller.record(HttpRefusal(status, "mcp.protocol", "The message was refused."))
        body = caller.home.discreet(body.decode()).encode()
    return Response(status, body)


def refused(caller: Caller, request: HttpRequest, error: MemKraftError) -> Response:
    """As a JSON-RPC error, since that is the only kind whose message the SDKs pass on."""
    code = protocol.PARSE_ERROR if error.code in ("request.json", "limit.depth") else protocol.INVALID_REQUEST
    message = caller.home.discreet(f"{error} (rule {error.code})")
    reply = protocol.failure(status_of(error), code, message, protocol.version_in(_headers(request)))
    return Response(*reply, headers=headers_of(error))


def _headers(request: HttpRequest) -> dict[str, str]:
    return {name: value for name in _HEADERS if (value := request.header(name)) is not None}

"""MCP: one message in, one reply out, and the stdio transport. The era is decided per request."""

from __future__ import annotations

import binascii
import json
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, BinaryIO, NoReturn

from memkraft import __version__
from memkraft.errors import quoted
from memkraft.results import Json
from memkraft.tools.table import TOOLS

if TYPE_CHECKING:
    from memkraft.tools.dispatch import Outcome


MODERN = "2026-07-28"
LEGACY = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
VERSIONS = (MODERN, *LEGACY)
_NULL_ID_VERSIONS = LEGACY[1:]
MESSAGE_BYTES = 4 * 1024 * 1024
_TOO_LARGE = f"The message is over {MESSAGE_BYTES:,} bytes; send less at a time."
BATCH_MESSAGES = 32

PARSE_ERROR, INVALID_REQUEST, NO_METHOD, INVALID_PARAMS = -32700, -32600, -32601, -32602
HEADER_MISMATCH, UNSUPPORTED_VERSION = -32020, -32022

_META = "io.modelcontextprotocol/"
_VERSION_HEADER = "mcp-protocol-version"
_ID = rb'"id": *(0|-?[1-9]\d*|"[\w .:/-]*")'
_SERVER = {"name": "memkraft", "version": __version__}
# What is offered depends on who asks, so no shared cache may keep it.
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}

Headers = Mapping[str, str]
# The status for HTTP, and one line of JSON, which is empty when there is nothing to answer.
Reply = tuple[int, bytes]


class _Fault(Exception):
    def __init__(self, code: int, message: str, status: int = 400, **data: Any) -> None:
        self.status = status
        self.error = {"code": code, "message": message, **({"data": data} if data else {})}


def _reply(status: int, message: object) -> Reply:
    # ASCII, so that no encoding or idea of a line break on the way can damage it.
    return status, json.dumps(message, separators=(",", ":")).encode() if message else b""


def version_in(headers: Headers) -> str:
    """A request over HTTP that names no version is of the last one that had no such header."""
    return headers.get(_VERSION_HEADER, "").strip() or "2025-03-26"


def _error(request_id: object, error: Json, version: str) -> Json:
    """Where the id is unknown, JSON-RPC sends null. The later schemas forbid that, and let the id be left out."""
    if request_id is None and version not in _NULL_ID_VERSIONS:
        return {"jsonrpc": "2.0", "error": error}
    return {"jsonrpc": "2.0", "id": request_id, "error": error}


def failure(status: int, code: int, message: str, version: str, request_id: object = None) -> Reply:
    """An error for a message that was never understood."""
    return _reply(status, _error(request_id, {"code": code, "message": message}, version))


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def strict_json(data: bytes) -> Any:
    """JSON in UTF-8, without the NaN and Infinity that Python also takes."""
    return json.loads(data.decode("utf-8-sig"), parse_constant=_no_constant)


class Server:
    """`tools` is what `table.listing` gave for this client. `call(name, arguments)` runs any tool of the table."""

    def __init__(self, tools: list[Json], call: Callable[[str, Json], Outcome], instructions: str = "") -> None:
        self.tools = tools
        self.call = call
        self._about = {"capabilities": {"tools": {}}, "instructions": instructions}
        self.hook: Callable[[Json], str] | None = None  # answers the tool for a client's hooks, which is not listed
        self.version = MODERN  # or the one that a handshake agreed on; it shapes only errors without an id

    def respond(self, data: bytes, headers: Headers | None = None) -> Reply:
        """Answer one message or batch. Over HTTP, pass the request's headers with their names in lower case."""
        version = self.version if headers is None else version_in(headers)
        if len(data) > MESSAGE_BYTES:
            return failure(413, INVALID_REQUEST, _TOO_LARGE, version)
        try:
            message = strict_json(data)
        except RecursionError:
            return failure(400, PARSE_ERROR, "The message is nested too deeply; flatten it.", version)
        except ValueError as error:
            return failure(400, PARSE_ERROR, f"The message is not JSON in UTF-8: {error}.", version)
        if not isinstance(message, list):
            return _reply(*self._answer(message, headers, version))
        if not 0 < len(message) <= BATCH_MESSAGES:
            problem = f"A batch holds 1 to {BATCH_MESSAGES} messages, not {len(message)}."
            return failure(400, INVALID_REQUEST, problem, version)
        answers = [answer for item in message if (answer := self._answer(item, headers, version)[1])]
        return _reply(200 if answers else 202, answers)

    def _answer(self, message: object, headers: Headers | None, version: str) -> tuple[int, Json | None]:
        given = message if isinstance(message, dict) else {}
        request_id = given.get("id") if type(given.get("id")) in (str, int) else None
        try:
            if given.get("jsonrpc") != "2.0":
                raise _Fault(INVALID_REQUEST, 'A message is a JSON object with "jsonrpc": "2.0".')
            if "method" not in given and ("result" in given or "error" in given):
                return 202, None
            if not isinstance(given.get("method"), str):
                raise _Fault(INVALID_REQUEST, "A request needs a method, as a string.")
            if "id" not in given:
                return 202, None
            if request_id is None:
                raise _Fault(INVALID_REQUEST, f"An id is a string or an integer, not {quoted(given['id'])}.")
            result = self._result(given["method"], given.get("params"), headers)
        except _Fault as fault:
            return fault.status, _error(request_id, fault.error, version)
        return 200, {"jsonrpc": "2.0", "id": request_id, "result": result}

    def _result(self, method: str, given: object, headers: Headers | None) -> Json:
        params = _object("params", given)
        meta = _object("_meta", params.get("_meta"))
        announced = (headers or {}).get(_VERSION_HEADER, "").strip()
        if not (_META + "protocolVersion" in meta or method == "server/discover" or announced not in ("", *LEGACY)):
            return self._legacy(method, params)
        _check_modern(method, params, meta, headers)
        return {**self._modern(method, params), "resultType": "complete", "_meta": {_META + "serverInfo": _SERVER}}

    def _legacy(self, method: str, params: Json) -> Json:
        if method == "initialize":
            wanted = params.get("protocolVersion")
            self.version = wanted if wanted in LEGACY else LEGACY[0]
            return {"protocolVersion": self.version, "serverInfo": _SERVER, **self._about}
        if method == "ping":
            return {}
        # Under any other status, clients of this era lose the error's code.
        return self._tools(method, params, unknown=200)

    def _modern(self, method: str, params: Json) -> Json:
        if method == "server/discover":
            return {"supportedVersions": VERSIONS, **self._about, **_UNCACHED}
        return self._tools(method, params, unknown=404) | (_UNCACHED if method == "tools/list" else {})

    def _tools(self, method: str, params: Json, unknown: int) -> Json:
        if method == "tools/list":
            if params.get("cursor"):
                raise _Fault(INVALID_PARAMS, "The tool list has one page; send no cursor.", 200)
            return {"tools": self.tools}
        if method != "tools/call":
            raise _Fault(NO_METHOD, f"There is no method {quoted(method)}; this server offers tools only.", unknown)
        name = params.get("name")
        if name == "hook" and self.hook:
            text = self.hook(_object("arguments", params.get("arguments"), 200))
            return {"content": [{"type": "text", "text": text}], "isError": False}
        if not isinstance(name, str) or name not in TOOLS:
            offered = ", ".join(tool["name"] for tool in self.tools)
            raise _Fault(INVALID_PARAMS, f"There is no tool {quoted(name)}; use one of: {offered}.", 200)
        outcome = self.call(name, _object("arguments", params.get("arguments"), 200))
        # Text alone: given structured content too, hosts show the model only that, without the fences.
        return {"content": [{"type": "text", "text": outcome.text}], "isError": outcome.error is not None}


def _object(what: str, value: object, status: int = 400) -> Json:
    if value is not None and not isinstance(value, dict):
        raise _Fault(INVALID_PARAMS, f"{what} must be a JSON object, not {quoted(value)}.", status)
    return value or {}


def _check_modern(method: str, params: Json, meta: Json, headers: Headers | None) -> None:
    version = meta.get(_META + "protocolVersion")
    if not isinstance(version, str) or not isinstance(meta.get(_META + "clientCapabilities"), dict):
        raise _Fault(INVALID_PARAMS, f"params._meta needs {_META}protocolVersion and {_META}clientCapabilities.")
    if headers is not None:
        expected = {_VERSION_HEADER: [version], "mcp-method": [method]}
        if method == "tools/call" and isinstance(tool := params.get("name"), str):
            encoded = binascii.b2a_base64(tool.encode(errors="replace"), newline=False).decode()
            expected["mcp-name"] = [tool, f"=?base64?{encoded}?="]
        for name, spellings in expected.items():
            if name not in headers or headers[name].strip() not in spellings:
                raise _Fault(HEADER_MISMATCH, f"The header {name} must be {quoted(spellings[0])}, as in the body.")
    if version not in VERSIONS:
        message = f"Protocol version {quoted(version)} is not supported; use one of: {', '.join(VERSIONS)}."
        raise _Fault(UNSUPPORTED_VERSION, message, supported=VERSIONS, requested=version)


def serve(server: Server, source: BinaryIO, sink: BinaryIO, answered: Callable[[], object] = lambda: None) -> None:
    """Answer one message a line until `source` ends. They stay bytes, so that no locale can touch the text."""
    while line := source.readline(MESSAGE_BYTES + 1):
        if len(line) > MESSAGE_BYTES:
            head, tail = line[:1000], line[-1000:]
            while line and not line.endswith(b"\n"):  # the rest is dropped piece by piece, never held
                line = source.readline(MESSAGE_BYTES)
                tail = (tail + line)[-1000:]
            # Without its id the client would go on waiting.
            found = re.match(rb"\s*\{[^{]*?" + _ID, head) or re.search(_ID + rb"[^{}]*\}\s*$", tail)
            body = failure(413, INVALID_REQUEST, _TOO_LARGE, MODERN, found and json.loads(found[1]))[1]
        else:
            body = b"" if line.isspace() else server.respond(line)[1]
        if body:
            sink.write(body + b"\n")
            sink.flush()
            answered()

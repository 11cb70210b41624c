"""Requests, responses and refusals, on top of WSGI."""

import json
import logging
import re
import time
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import parse_qs, quote, unquote
from wsgiref.types import WSGIEnvironment

from memkraft.errors import InvalidInputError, MemKraftError, NotFoundError, PolicyError
from memkraft.gateway import settings
from memkraft.tools.dispatch import is_callers_fault
from memkraft.tools.protocol import strict_json

Headers = Sequence[tuple[str, str]]
FORBIDDEN = ("read_only", "bank.no_team", "bank.personal_only")
LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
TOKEN_PREFIX = "mkt_"
_NESTS = (dict, list)
_ALWAYS = [("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")]


class HttpRefusal(InvalidInputError):
    """A request that the gateway itself turns down."""

    def __init__(self, status: int, code: str, message: str, headers: Headers = ()) -> None:
        super().__init__(message, code=code)
        self.status, self.headers = status, headers


class Response(NamedTuple):
    status: int
    body: bytes = b""
    content_type: str = "application/json"
    headers: Headers = ()

    def head(self) -> tuple[str, list[tuple[str, str]]]:
        """The arguments for WSGI's `start_response`."""
        described = [("Content-Type", self.content_type)] if self.body else []
        status = f"{self.status} {HTTPStatus(self.status).phrase}"
        return status, [*described, ("Content-Length", str(len(self.body))), *_ALWAYS, *self.headers]


def json_response(status: int, value: object, headers: Headers = ()) -> Response:
    # A lone surrogate becomes its JSON escape.
    return Response(status, json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace"), headers=headers)


def error_response(error: MemKraftError, example: object = None) -> Response:
    described = {"rule": error.code, "message": str(error), **({"example": example} if example else {})}
    return json_response(status_of(error), {"error": described}, headers_of(error))


def headers_of(error: MemKraftError) -> Headers:
    if isinstance(error, HttpRefusal):
        return error.headers
    return [("Retry-After", "1")] if error.code == "busy" else ()


def hidden(text: str) -> str:
    """`text` without tokens, even ones that a message has cut short."""
    return re.sub(TOKEN_PREFIX + r"[\w-]{20,}", "[REDACTED:memkraft-token]", text)


def log(message: str) -> None:
    """A line for the operator: on standard error, unless the host has set up logging."""
    logging.getLogger("memkraft.gateway").error("%s %s", time.strftime("%Y-%m-%dT%H:%M:%S%z"), hidden(message))


def _path_below(mount: str, environ: WSGIEnvironment) -> str:
    """The path as it was sent: PATH_INFO is already decoded, so `%2F` could not be told from `/` in it."""
    decoded: str = environ.get("PATH_INFO", "")
    sent: str = (environ.get("RAW_URI") or environ.get("REQUEST_URI") or "").partition("?")[0]
    if not sent:
        return decoded
    if unquote(sent, "latin-1") == decoded:  # there is no mount, or a proxy has taken it off
        return sent
    segments = sent.split("/")
    return "/".join(segments[:1] + segments[1 + mount.count("/") :])


class HttpRequest:
    """`mount` is where the application is mounted, such as "/mem" or "". `path` is the rest."""

    def __init__(self, environ: WSGIEnvironment) -> None:
        self._environ = environ
        self.method: str = environ["REQUEST_METHOD"]
        mount = environ.get("SCRIPT_NAME", "").rstrip("/")
        self.mount: str = quote(mount, encoding="latin-1")
        self.path = _path_below(mount, environ) or "/"
        self.query_string: str = environ.get("QUERY_STRING", "")

    def header(self, name: str) -> str | None:
        key = name.upper().replace("-", "_")
        value: str | None = self._environ.get(key if key.startswith("CONTENT_") else "HTTP_" + key)
        return None if value is None else value.strip()

    def allowed(self, *methods: str) -> str:
        """The method, if it is one of these."""
        if self.method not in methods:
            allow = [("Allow", ", ".join(methods))]
            raise HttpRefusal(405, "route.method", f"This route takes {' or '.join(methods)}.", allow)
        return self.method

    def is_canonical(self) -> bool:
        """No route needs an escape, so a path with any is refused, as are empty and dot segments."""
        return self.path == "/" or bool(re.fullmatch(r"(?:/(?!\.\.?(?:/|$))[^/%\\;#\x00-\x20\x7f]+)+", self.path))

    def query(self) -> dict[str, list[str]]:
        return fields(self.query_string.encode("latin-1"))

    def body(self, limit: int) -> bytes:
        declared = self.header("Content-Length") or ""
        if declared and not re.fullmatch(r"[0-9]{1,18}", declared):
            raise HttpRefusal(400, "request.malformed", "Content-Length must be a whole number of bytes.")
        too_large = HttpRefusal(413, "limit.body", f"The body is over {limit:,} bytes; send less at a time.")
        if declared and int(declared) > limit:
            raise too_large
        if not declared and not self._environ.get("wsgi.input_terminated"):
            return b""
        try:
            data: bytes = self._environ["wsgi.input"].read(int(declared) if declared else limit + 1)
        except OSError:
            raise cut_short() from None
        if len(data) > limit:
            raise too_large
        if declared and len(data) < int(declared):
            raise cut_short()
        return data


def cut_short() -> HttpRefusal:
    return HttpRefusal(400, "request.malformed", "The request ended before it was whole; send it again.")


def fields(encoded: bytes) -> dict[str, list[str]]:
    """A query string or form, with every value of a repeated key."""
    try:
        return parse_qs(encoded.decode(), keep_blank_values=True, errors="strict", max_num_fields=settings.QUERY_FIELDS)
    except ValueError:
        raise HttpRefusal(
            400, "request.malformed", f"The query must be UTF-8, with at most {settings.QUERY_FIELDS} fields."
        ) from None


def parse_json(data: bytes) -> Any:
    too_deep = HttpRefusal(400, "limit.depth", f"The JSON is nested over {settings.JSON_DEPTH} levels; flatten it.")
    try:
        value = strict_json(data)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise HttpRefusal(400, "request.json", f"The body is not JSON in UTF-8 ({error}); send an object.") from None
    level = [value]
    for _ in range(settings.JSON_DEPTH):
        containers = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, _NESTS))
        if not (level := [part for container in containers for part in container]):
            return value
    if any(isinstance(item, _NESTS) for item in level):
        raise too_deep
    return value


def status_of(error: MemKraftError) -> int:
    if isinstance(error, HttpRefusal):
        return error.status
    if isinstance(error, PolicyError):
        return 422
    if isinstance(error, NotFoundError):
        return 404
    if error.code in FORBIDDEN:
        return 403
    return 400 if is_callers_fault(error) else 500 if error.code == "internal" else 503

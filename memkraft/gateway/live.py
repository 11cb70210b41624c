"""The live page over HTTP, as the gateway serves it, and as `memkraft view` does for one folder."""

import hashlib
import secrets
from collections.abc import Collection, Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from memkraft.errors import collecting
from memkraft.gateway import settings
from memkraft.gateway.web import LOOPBACK, HttpRefusal, HttpRequest, Response, error_response, json_response, parse_json
from memkraft.memory import MemKraft
from memkraft.tools.dispatch import explained
from memkraft.view import live, page

ACT = "act"
_STEPS_BYTES = 2 * 1024 * 1024  # a corrected note is sent whole


def html(status: int, markup: str, policy: str, *headers: tuple[str, str]) -> Response:
    # Under "no-referrer", a browser would post with the Origin "null".
    guards = [("Content-Security-Policy", f"{policy}; frame-ancestors 'none'"), ("Referrer-Policy", "same-origin")]
    return Response(status, markup.encode(errors="replace"), "text/html; charset=utf-8", [*guards, *headers])


def frame(options: dict[str, object]) -> Response:
    return html(200, page.filled(options, live=True), page.content_security_policy(live=True))


def check_origin(request: HttpRequest, public_names: Collection[str] = ()) -> None:
    """Refuse what another site sends through the person's browser. Another port of this host is another site."""
    origin = request.header("Origin")
    authority = (origin or "").partition("://")[2]
    is_ours = origin is None or authority == request.header("Host") or settings.host_name(authority) in public_names
    if not is_ours or (request.method == "POST" and request.header("Sec-Fetch-Site") not in (None, "same-origin")):
        raise HttpRefusal(403, "origin.foreign", "Only the page itself may send this.")


def steps_in(request: HttpRequest) -> object:
    request.allowed("POST")
    # A form cannot send this type, and a script of another site would first have to be given leave.
    if request.header("Content-Type") != "application/json":
        raise HttpRefusal(415, "request.json", "Send the steps as application/json.")
    return parse_json(request.body(_STEPS_BYTES))


def act(memory: MemKraft, steps: object, *, is_local: bool = False) -> Response:
    with collecting() as warnings:
        undo = live.act(memory, steps, is_local=is_local)
    return json_response(200, {"undo": undo, "warnings": warnings})


def answer(memory: MemKraft, request: HttpRequest, question: str, *, is_local: bool = False) -> Response:
    """Answer a question, or say only that the answer is unchanged: the page asks again and again."""
    request.allowed("GET")
    given = {name: values[0] for name, values in request.query().items()}
    with collecting():  # the page lists damaged files itself
        found = live.answer(memory, question, given, is_local=is_local)
    response = json_response(200, found)
    tag = f'"{hashlib.sha256(response.body).hexdigest()[:32]}"'
    if request.header("If-None-Match") == tag:
        response = Response(304)
    return response._replace(headers=[("ETag", tag)])


class LocalPage:
    """Serves one folder by WSGI. Every path starts with the secret, since another port could read a cookie."""

    def __init__(self, memory: MemKraft) -> None:
        self._memory = memory
        self._secret = secrets.token_urlsafe(24)
        self.path = f"/{self._secret}/"
        self._tickets: dict[str, str] = {}

    def ticket(self) -> str:
        """Make a path that leads to the page once. It is for a browser's command line, which other users can see."""
        path = f"/{secrets.token_urlsafe(24)}"
        self._tickets[path] = self.path
        return path

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = HttpRequest(environ)
        try:
            response = self._respond(request)
        except Exception as error:
            response = error_response(explained(error))
        start_response(*response.head())
        return [b"" if request.method == "HEAD" else response.body]

    def _respond(self, request: HttpRequest) -> Response:
        if settings.host_name(request.header("Host") or "") not in LOOPBACK:
            raise HttpRefusal(403, "host.foreign", "This page answers only to this machine's own name.")
        check_origin(request)
        if request.method == "GET" and (target := self._tickets.pop(request.path, None)):
            return Response(303, headers=[("Location", target)])
        secret, _, route = request.path[1:].partition("/")
        if not secrets.compare_digest(secret.encode(), self._secret.encode()):
            raise HttpRefusal(403, "secret", "Open the address that `memkraft view` printed when it started.")
        if route == ACT:
            return act(self._memory, steps_in(request), is_local=True)
        if route:
            return answer(self._memory, request, route, is_local=True)
        request.allowed("GET")
        return frame({"api": self.path, "writes": True, "isLocal": True, **page.shell_of(self._memory)})

"""The WSGI application. A request passes, in order: Host and Origin, the path's form, the token, the rate limit."""

import os
import sys
import threading
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from memkraft import upkeep
from memkraft.errors import MemKraftError, StorageError
from memkraft.gateway import audit, lanes, live, pages, rest, sessions, settings, streamable, tokens
from memkraft.gateway.caller import Caller
from memkraft.gateway.home import BANKS, KINDS, Home
from memkraft.gateway.web import LOOPBACK, HttpRefusal, HttpRequest, Response, fields, json_response, log
from memkraft.memory import workspace
from memkraft.tools.dispatch import explained

_FORM_BYTES = 4096
_SWITCH_SECONDS = 0.0005
_HEALTH_PATH = "/healthz"


class Gateway:
    """`address` is what the server listens on. Clients may use it as the gateway's name, unless it is a wildcard.

    `threads` is how many requests that server runs at once, where that is known.
    """

    def __init__(self, home: Home, address: str = "", threads: int | None = None) -> None:
        self._home = home
        self._lanes = lanes.Lanes(threads)
        own = f"[{address}]" if ":" in address else address
        self._names = {*LOOPBACK, own.lower()} - {"", "0.0.0.0", "[::]"}
        self._limiter = lanes.Limiter(home)
        self._probing = threading.Lock()  # so that asking for the health cannot crowd the disk
        self._last_problem = ""
        # Beside a thread that computes, each system call of another waits this long to go on, and a recall makes many.
        sys.setswitchinterval(min(sys.getswitchinterval(), _SWITCH_SECONDS))

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = HttpRequest(environ)
        is_page = request.path == pages.PATH or request.path.startswith(pages.PREFIX)
        via = "page" if is_page else "mcp" if request.path == streamable.PATH else "rest"
        caller = Caller(self._home, self._lanes, via)
        try:
            response = self._respond(caller, request)
        except Exception as error:
            response = self._refused(caller, request, explained(error))
        start_response(*response.head())
        return [b"" if request.method == "HEAD" else response.body]

    def _respond(self, caller: Caller, request: HttpRequest) -> Response:
        self._check_names(request)
        if not request.is_canonical():
            raise HttpRefusal(400, "path.canonical", "The path has an empty, dot or escaped segment; spell it exactly.")
        if request.path == _HEALTH_PATH:
            request.allowed("GET", "HEAD")
            return self._health()
        if request.path == pages.PATH:
            is_form = request.allowed("GET", "POST") == "POST"
            return self._sign_in(caller, request) if is_form else self._front(caller, request)
        if request.path.startswith(pages.PREFIX):
            return self._page(caller, request)
        scheme, _, secret = (request.header("Authorization") or "").partition(" ")
        number = self._admit(caller, secret if scheme.lower() == "bearer" else "")
        if request.path == streamable.PATH:
            return streamable.respond(caller, request, lambda: self._count(number))
        if request.path.startswith(rest.PREFIX):
            return rest.respond(caller, request)
        raise HttpRefusal(404, "route.unknown", f"There is no such route; use /mcp, /healthz or {rest.PREFIX}...")

    def _health(self) -> Response:
        """Anyone may ask, so the reason goes only to the operator's log."""
        with self._probing:
            if (problem := _problem(self._home)) and problem != self._last_problem:
                log(f"Unhealthy: {problem}")
            self._last_problem = problem
        return json_response(503 if problem else 200, {"status": "unavailable" if problem else "ok"})

    def _check_names(self, request: HttpRequest) -> None:
        """A web page must not reach the gateway through its visitor's browser, under a name of its own."""
        ours = self._names.union(self._home.settings.public_names)
        remedy = f"if it is, add it to public_names in {settings.PATH}."
        if settings.host_name(request.header("Host") or "") not in ours:
            raise HttpRefusal(403, "host.foreign", f"The Host is not known as this gateway's name; {remedy}")
        if (origin := request.header("Origin")) is not None:
            scheme, _, authority = origin.partition("://")
            if scheme not in ("http", "https") or settings.host_name(authority) not in ours:
                raise HttpRefusal(403, "origin.foreign", f"The Origin is not known as this gateway's name; {remedy}")

    def _admit(self, caller: Caller, secret: str) -> int:
        """Make the caller the token's holder, and return the token's number."""
        if not secret.strip():
            message = "A token is needed; send it in the header `Authorization: Bearer TOKEN`, never in the URL."
            raise HttpRefusal(401, "token.missing", message, [("WWW-Authenticate", "Bearer")])
        return self._admit_holder(caller, tokens.hashed(secret.strip()))

    def _admit_holder(self, caller: Caller, token_hash: str) -> int:
        if not (found := tokens.find(self._home, token_hash)):
            message = "The token is unknown or revoked; ask whoever runs the gateway for a new one."
            raise HttpRefusal(401, "token.invalid", message, [("WWW-Authenticate", 'Bearer error="invalid_token"')])
        number, caller.token = found
        self._count(number)
        return number

    def _count(self, number: int) -> None:
        allowance = self._home.settings.requests_per_minute
        if seconds := self._limiter.wait(number, allowance):
            message = f"This token may make {allowance:,} requests a minute; try again in {seconds} s."
            raise HttpRefusal(429, "limit.rate", message, [("Retry-After", str(seconds))])

    def _sign_in(self, caller: Caller, request: HttpRequest) -> Response:
        form = {name: values[0] for name, values in fields(request.body(_FORM_BYTES)).items()}
        caller.operation = rest.VIEW
        self._admit(caller, form.get("token", ""))
        caller.choose(bank := rest.known_bank(form.get("bank", KINDS[0])))
        if "session" not in form:  # a program's post is answered with the snapshot
            return pages.snapshot(caller)
        live.check_origin(request, self._home.settings.public_names)
        return pages.begin_session(caller, request, bank)

    def _front(self, caller: Caller, request: HttpRequest) -> Response:
        bank = rest.known_bank(request.query().get("bank", KINDS)[0])
        if not (token_hash := sessions.token_hash(self._home, request)):
            return pages.sign_in(request, team=bank == "team")
        self._admit_holder(caller, token_hash)
        caller.choose(bank)
        return pages.frame(caller, request, bank)

    def _page(self, caller: Caller, request: HttpRequest) -> Response:
        live.check_origin(request, self._home.settings.public_names)
        if request.path == pages.SIGN_OUT:
            request.allowed("POST")
            return json_response(200, {}, [sessions.end(self._home, request)])
        if not (token_hash := sessions.token_hash(self._home, request)):
            raise HttpRefusal(401, "session.missing", "You are signed out; sign in again.")
        self._admit_holder(caller, token_hash)
        bank, _, route = request.path.removeprefix(pages.PREFIX).partition("/")
        caller.choose(rest.known_bank(bank))
        return pages.respond(caller, request, route)

    def _refused(self, caller: Caller, request: HttpRequest, error: MemKraftError) -> Response:
        # Strangers share one allowance of log lines, or anyone could fill the disk.
        if caller.token or not self._limiter.wait(lanes.STRANGERS, settings.STRANGERS_LOGGED_PER_MINUTE):
            caller.record(error)
        if request.path == streamable.PATH:
            return streamable.refused(caller, request, error)
        response = rest.refused(caller, error)
        is_page = request.path == pages.PATH or request.path.endswith("/" + rest.VIEW)
        if is_page and "text/html" in (request.header("Accept") or ""):
            problem = "" if error.code == "token.missing" else self._home.discreet(str(error))
            team = "/team/" in request.path or "bank=team" in request.query_string
            return pages.sign_in(request, response.status, problem, response.headers, team=team)
        return response


def _problem(home: Home) -> str:
    """Try what a call would do, and say what fails."""
    where = home.root
    try:
        audit.append(home)
        if not os.path.isdir(os.path.join(home.root, BANKS)):
            raise StorageError(f"{BANKS}/ is missing; restore it from a backup.")
        promised = {bank for token in tokens.every(home) if not token.revoked for bank in token.banks.values()}
        for where in sorted(promised.union(home.bank_ids())):
            upkeep.initialise.probe(workspace(home.bank(where)))  # it takes no lock, so a slow write passes
    except (MemKraftError, OSError) as error:
        return f"{where}: {error}"
    return ""

"""The built-in WSGI server: a thread for each connection, up to a limit."""

import socket
import socketserver
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from email.utils import formatdate
from typing import Any
from urllib.parse import unquote
from wsgiref.types import WSGIApplication, WSGIEnvironment

from memkraft.errors import InvalidInputError, quoted
from memkraft.gateway import settings
from memkraft.gateway.web import HttpRefusal, error_response, log
from memkraft.gateway.wire import RequestBody, Wire

_POLL_SECONDS = 0.2
_LINGER_SECONDS = 2.0


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # there it would let two servers share a port
    request_queue_size = 1024
    timeout = _POLL_SECONDS

    def __init__(self, app: WSGIApplication, host: str, port: int, limits: settings.Settings) -> None:
        self.app, self.limits = app, limits
        self.stopping = False
        self._open = 0
        self._changed = threading.Condition()
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Connection)
        except (OSError, OverflowError, TypeError, ValueError) as error:
            raise InvalidInputError(
                f"Cannot listen on {quoted(host)}, port {port} ({error}); choose another address or --port."
            ) from None
        self.port: int = self.socket.getsockname()[1]
        self.url = f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    def run(self) -> None:
        """Serve until `stop`, and then finish the requests in flight."""
        while not self.stopping:
            self.handle_request()
        # Clients that are connected already may have sent their request.
        self.socket.setblocking(False)
        with suppress(OSError):
            for _ in range(self.request_queue_size):
                self.process_request(*self.get_request())
        self.server_close()
        with self._changed:
            self._changed.wait_for(lambda: not self._open, settings.DRAIN_SECONDS)

    def stop(self) -> None:
        """Safe in a signal handler."""
        self.stopping = True

    def process_request(self, request: Any, client_address: Any) -> None:
        with self._changed:
            self._open += 1
            full = self._open > self.limits.max_connections
        if not full:
            with suppress(RuntimeError, MemoryError):  # the system has no thread to give
                return super().process_request(request, client_address)
        # Turned away without a thread, and without waiting for the client.
        request.setblocking(False)
        with suppress(OSError):
            message = "The gateway has too many connections; try again in a moment."
            _refuse(request, HttpRefusal(503, "limit.connections", message, [("Retry-After", "1")]))
            request.recv(1 << 16)
        return self.shutdown_request(request)

    def shutdown_request(self, request: Any) -> None:
        with self._changed:
            self._open -= 1
            self._changed.notify_all()
        super().shutdown_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        log(f"A connection failed: {type(sys.exception()).__name__}")


class _Connection(socketserver.BaseRequestHandler):
    server: Server

    def handle(self) -> None:
        self._wire = Wire(self.request)
        with suppress(OSError):  # the client has gone, or does not read
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            try:
                while self._request_starts() and self._exchange():
                    pass
            except HttpRefusal as refusal:
                _refuse(self.request, refusal)
                self._linger()

    def _request_starts(self) -> bool:
        """Wait for a request's first byte. False if the client leaves or idles, or the server is stopping."""
        idle_until = time.monotonic() + self.server.limits.timeout_seconds
        self.request.settimeout(_POLL_SECONDS)
        while not self._wire.buffer:
            try:
                self._wire.buffer += self.request.recv(1 << 16)
                return bool(self._wire.buffer)
            except TimeoutError:
                if self.server.stopping or time.monotonic() > idle_until:
                    return False
        return True

    def _exchange(self) -> bool:
        """Answer one request. True if the connection may carry another."""
        self._wire.deadline = time.monotonic() + self.server.limits.timeout_seconds
        request_line, sent = self._wire.head()
        body = RequestBody(self._wire, sent)
        started: list[Any] = []
        parts: list[bytes] = []

        def start_response(status: str, headers: Any, exc_info: object = None) -> Callable[[bytes], None]:
            started[:] = status, headers
            return parts.append

        parts += self.server.app(self._environ(request_line, sent, body), start_response)
        closes = request_line[2] == "HTTP/1.0" or "close" in sent.get("connection", "").lower()
        keep = body.finished and not closes and not self.server.stopping
        self.request.settimeout(self.server.limits.timeout_seconds)
        _send(self.request, started[0], started[1], b"".join(parts), keep=keep)
        if not body.finished:
            self._linger()
        return keep

    def _environ(self, request_line: tuple[str, ...], sent: dict[str, str], body: RequestBody) -> WSGIEnvironment:
        method, target, version = request_line
        path, _, query = target.partition("?")
        # A name with an underscore could pass for the same name with a hyphen.
        headers = {name.upper().replace("-", "_"): value for name, value in sent.items() if "_" not in name}
        return {
            **{name if name.startswith("CONTENT_") else "HTTP_" + name: value for name, value in headers.items()},
            "REQUEST_METHOD": method, "RAW_URI": target, "SCRIPT_NAME": "",
            "PATH_INFO": unquote(path, "latin-1"), "QUERY_STRING": query, "SERVER_PROTOCOL": version,
            "SERVER_NAME": self.server.server_address[0], "SERVER_PORT": str(self.server.port),
            "wsgi.version": (1, 0), "wsgi.url_scheme": "http", "wsgi.input": body, "wsgi.input_terminated": True,
            "wsgi.errors": sys.stderr, "wsgi.multithread": True, "wsgi.multiprocess": False, "wsgi.run_once": False,
        }  # fmt: skip

    def _linger(self) -> None:
        """Closing on unread bytes would reset the connection before the client has read why it was refused."""
        self.request.shutdown(socket.SHUT_WR)
        self._wire.deadline = time.monotonic() + _LINGER_SECONDS
        with suppress(HttpRefusal):
            while True:
                self._wire.buffer.clear()
                self._wire.receive()


def _send(
    connection: socket.socket, status: str, headers: Iterable[tuple[str, str]], body: bytes, *, keep: bool
) -> None:
    lines = [f"HTTP/1.1 {status}", f"Date: {formatdate(usegmt=True)}", *(f"{name}: {text}" for name, text in headers)]
    head = "\r\n".join(lines if keep else [*lines, "Connection: close"]) + "\r\n\r\n"
    connection.sendall(head.encode("latin-1") + body)


def _refuse(connection: socket.socket, refusal: HttpRefusal) -> None:
    response = error_response(refusal)
    _send(connection, *response.head(), response.body, keep=False)

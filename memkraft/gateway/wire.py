"""HTTP/1.1 requests, read strictly and against a deadline.

`http.server` would not do: it rewrites a path that starts with `//`, repeats the request line in its
errors, and times each read rather than the request, so that a trickling client could stay for ever.
"""

import re
import socket
import time

from memkraft.gateway import settings
from memkraft.gateway.web import HttpRefusal, cut_short

_WORD = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
_REQUEST_LINE = re.compile(rf"({_WORD}) ([^\x00-\x20\x7f]+) (HTTP/1\.[01])")
_HEADER = re.compile(rf"({_WORD}):([^\x00\r\n]*)")
_ONCE = ("host", "content-length", "transfer-encoding", "authorization", "origin")


def _malformed(what: str) -> HttpRefusal:
    return HttpRefusal(400, "request.malformed", f"{what}; send a plain HTTP/1.1 request.")


class Wire:
    """The receiving side of one connection."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.buffer = bytearray()
        self.deadline = 0.0

    def receive(self) -> None:
        try:
            if (left := self.deadline - time.monotonic()) <= 0:
                raise TimeoutError
            self.connection.settimeout(left)
            data = self.connection.recv(1 << 16)
        except TimeoutError:
            raise HttpRefusal(408, "limit.timeout", "The request took too long to arrive; send it again.") from None
        if not data:
            raise cut_short()
        self.buffer += data

    def take(self, size: int) -> bytes:
        while len(self.buffer) < size:
            self.receive()
        data = bytes(self.buffer[:size])
        del self.buffer[:size]
        return data

    def until(self, end: bytes) -> str:
        while (at := self.buffer.find(end, 0, settings.HEAD_BYTES)) < 0:
            if len(self.buffer) >= settings.HEAD_BYTES:
                raise HttpRefusal(431, "limit.head", f"The URL and headers are over {settings.HEAD_BYTES:,} bytes.")
            if b"\n" in self.buffer and b"\r\n" not in self.buffer:
                raise _malformed("Lines must end with CR LF")
            self.receive()
        return self.take(at + len(end))[:at].decode("latin-1")

    def head(self) -> tuple[tuple[str, ...], dict[str, str]]:
        """Read the request line, as method, target and version, and then the headers."""
        first, *lines = self.until(b"\r\n\r\n").removeprefix("\r\n").split("\r\n")
        if not (request := _REQUEST_LINE.fullmatch(first)):
            raise _malformed("The request line cannot be read")
        headers: dict[str, str] = {}
        for line in lines:
            if not (header := _HEADER.fullmatch(line)):
                raise _malformed("A header cannot be read")
            name, value = header[1].lower(), header[2].strip(" \t")
            if name in headers and name in _ONCE:
                raise _malformed(f"The {name} header is repeated")
            headers[name] = f"{headers[name]},{value}" if name in headers else value
        return request.groups(), headers


class RequestBody:
    """`wsgi.input`. Nothing is asked of the client until the application has let the request in."""

    def __init__(self, wire: Wire, headers: dict[str, str]) -> None:
        length, coding = headers.get("content-length", "0"), headers.get("transfer-encoding")
        if coding is not None and (coding.lower() != "chunked" or "content-length" in headers):
            raise _malformed("A body needs either Content-Length or chunked encoding")
        if not re.fullmatch(r"[0-9]{1,18}", length):
            raise _malformed("Content-Length is not a number of bytes")
        self._wire, self._left, self._chunks_to_come = wire, int(length), coding is not None
        self._waits = headers.get("expect", "").lower() == "100-continue"

    @property
    def finished(self) -> bool:
        return not (self._left or self._chunks_to_come)

    def read(self, size: int) -> bytes:
        if self._waits:
            self._waits = False
            self._wire.connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        data = bytearray()
        while len(data) < size and (self._left or (self._chunks_to_come and self._next_chunk())):
            part = self._wire.take(min(self._left, size - len(data)))
            data += part
            self._left -= len(part)
            if self._chunks_to_come and not self._left and self._wire.take(2) != b"\r\n":
                raise _malformed("A chunk is longer than it says")
        return bytes(data)

    def _next_chunk(self) -> bool:
        if not (size := re.fullmatch(r"([0-9A-Fa-f]{1,15})(?:;[^\r\n]*)?", self._wire.until(b"\r\n"))):
            raise _malformed("A chunk's size cannot be read")
        self._left = int(size[1], 16)
        if not self._left:
            while self._wire.until(b"\r\n"):  # trailers
                pass
            self._chunks_to_come = False
        return bool(self._left)

"""Signed-in browsers. A session is a file, named by the hash of its cookie, that holds its token's hash."""

import secrets
import time
from contextlib import suppress
from pathlib import Path

from memkraft.gateway import tokens
from memkraft.gateway.home import RUN, Home
from memkraft.gateway.web import HttpRequest

SECONDS = 30 * 24 * 3600


def _cookie_name(home: Home) -> str:
    """Browsers share cookies among a host's ports, so two gateways on one host must not use one name."""
    return "memkraft-" + tokens.hashed(home.root)[:8]


def _folder(home: Home) -> Path:
    return Path(home.root, RUN, "sessions")


def _file_of(home: Home, request: HttpRequest) -> Path | None:
    cookies = dict(pair.strip().partition("=")[::2] for pair in (request.header("Cookie") or "").split(";"))
    secret = cookies.get(_cookie_name(home))
    return _folder(home) / tokens.hashed(secret) if secret else None


def _is_current(file: Path) -> bool:
    return file.stat().st_mtime > time.time() - SECONDS


def _cookie(home: Home, request: HttpRequest, secret: str, seconds: int) -> tuple[str, str]:
    secure = "; Secure" if (request.header("Origin") or "").startswith("https:") else ""
    rules = f"Path={request.mount or '/'}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"
    return "Set-Cookie", f"{_cookie_name(home)}={secret}; {rules}"


def token_hash(home: Home, request: HttpRequest) -> str | None:
    with suppress(FileNotFoundError):
        if (file := _file_of(home, request)) and _is_current(file):
            return file.read_text("ascii")
    return None


def begin(home: Home, request: HttpRequest, token: tokens.Token) -> tuple[str, str]:
    """Returns the header that gives the browser its cookie."""
    end(home, request)
    _folder(home).mkdir(0o700, parents=True, exist_ok=True)
    for file in _folder(home).iterdir():
        with suppress(FileNotFoundError):  # another worker is clearing up too
            if not _is_current(file):
                file.unlink()
    secret = secrets.token_urlsafe(32)
    (_folder(home) / tokens.hashed(secret)).write_text(token.sha256, "ascii")
    return _cookie(home, request, secret, SECONDS)


def end(home: Home, request: HttpRequest) -> tuple[str, str]:
    if file := _file_of(home, request):
        file.unlink(missing_ok=True)
    return _cookie(home, request, "", 0)

"""Posting to an address that the user has named."""

import time
import urllib.request
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http.client import HTTPResponse
from urllib.parse import urlsplit

_TRIES = 5
_free_at: dict[str, float] = {}  # by address: the time until which its server has asked to be left alone


def _retry_at(reply: HTTPResponse) -> float:
    """When a busy server wants the request again; 0 if it does not say."""
    asked = reply.headers.get("Retry-After", "") if reply.status in (429, 503) else ""
    with suppress(ValueError):
        return parsedate_to_datetime(asked).timestamp() if ":" in asked else time.time() + float(asked)
    return 0


def post(url: str, body: bytes, headers: dict[str, str], timeout: float, patience: float) -> HTTPResponse:
    """Post, and return the reply whatever its status. A busy server is waited for, up to `patience` seconds.

    No redirect is followed, so text and keys go to this address and no other.
    """
    opener = urllib.request.OpenerDirector()
    is_local = urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
    proxies = urllib.request.ProxyHandler({} if is_local else None)
    for handler in (proxies, urllib.request.HTTPHandler(), urllib.request.HTTPSHandler()):
        opener.add_handler(handler)
    deadline = time.time() + patience
    if _free_at.get(url, 0) > deadline:
        raise ConnectionError(f"it asked for no request in the next {_free_at[url] - time.time():.0f} s")
    for tries_left in reversed(range(_TRIES)):
        time.sleep(max(0, _free_at.get(url, 0) - time.time()))
        reply: HTTPResponse = opener.open(urllib.request.Request(url, body, headers), timeout=timeout)
        _free_at[url] = retry_at = _retry_at(reply)
        if not (tries_left and 0 < retry_at <= deadline):
            break
        reply.close()
    return reply

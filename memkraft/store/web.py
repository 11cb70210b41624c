"""Posting to an address that the user has named."""

import urllib.request
from http.client import HTTPResponse
from urllib.parse import urlsplit


def post(url: str, body: bytes, headers: dict[str, str], timeout: float) -> HTTPResponse:
    """The reply, whatever its status. No redirect is followed, so text and keys go to this address and no other."""
    opener = urllib.request.OpenerDirector()
    is_local = urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
    proxies = urllib.request.ProxyHandler({} if is_local else None)
    for handler in (proxies, urllib.request.HTTPHandler(), urllib.request.HTTPSHandler()):
        opener.add_handler(handler)
    reply: HTTPResponse = opener.open(urllib.request.Request(url, body, headers), timeout=timeout)
    return reply

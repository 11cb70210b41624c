"""Finds long random tokens, whoever issued them. Hashes, ids, and the parts of paths and addresses are left alone."""

import re
import string
from collections.abc import Iterator

# Services' ids have up to about 28 random characters, and their keys 32 or more. Far beyond that, it is encoded data.
_FEWEST_CHARS, _MOST_CHARS = 30, 300
_LETTERS = f"{string.ascii_letters}{string.digits}_+/.-".encode()
_OUTLINE = bytes(ord("x" if byte in _LETTERS else " ") for byte in range(256))
# Base64 that is wrapped over several lines counts as one token.
_TOKEN = re.compile(r"[\w+/.-]++(?:(?<=[\w+/]{60})[\r\n]{1,4}+[\w+/]{30,}+)*+=*+", re.ASCII)
_UNBROKEN = re.compile(r"(?<![A-Za-z0-9])[A-Za-z0-9]{13}")  # longer than any part of a UUID
# Between the signs of a token: a word, a number or a hash.
_PLAIN = r"(?:[A-Z]?[a-z]++|[A-Z]++)\d*+|[A-Za-z]{0,2}(?:[\da-f]+|[\dA-F]+)"
_PATH = r"(?:^|/)(?:[a-z_.-]{3,}+|[A-Z][a-z]{3,}+|\.++)(?:/|$)|[.-].*/|/.*[._-]|\.[a-z][a-z\d]{0,4}$"
_WITHIN_ADDRESS = r"""(?:/[^\s"'`<>(),;\\]*+|:\\[^\s"'`]*+)\Z"""
# The words by which the text just before a token says that it is no secret.
_LABEL = (
    r"(?:(?:\b|_|(?<=[a-z])(?=[A-Z]))(?i:u?ids?|sha\d*|\w\d:|hash|digest|(?:check)?sum|integrity|fingerprint|signature"
    r"|etag|nonce|cursor|(?:page|next|continuation|public|publishable|site)[ _-]?(?:token|key)|pk_live|pk_test|ssh-\w+"
    r"|nistp\d+|base64|address|wallet|channel|scope|task|agent|episode|author)(?: is)?[\W_]{0,8}|\b(?:from|to|by):)\Z"
)


def outline(text: str) -> bytes:
    """The text with an x for each character that a token may hold. Long runs are found in it at no cost."""
    return text.encode("ascii", "replace").translate(_OUTLINE)


def _is_noise(text: str) -> bool:
    """Whether it looks random. Noise changes often between sorts of character, and little of it reads as words."""
    if len(set(text)) < 12:  # a filler such as a1B2a1B2
        return False
    if text.islower() or text.isupper():
        return any(len(re.findall(r"\d++", piece)) > 2 for piece in re.findall(r"[A-Za-z\d]{24,}", text))
    runs = re.findall(r"[A-Z]?[a-z]++|[A-Z]+(?![a-z])|\d++", text)
    in_words = sum(len(run) for run in runs if len(run) > 2 and re.search("[aeiouy]|[AEIOU][a-z]", run))
    length, capitals = sum(map(len, runs)), sum(map(str.isupper, text))
    return length < 3.6 * len(runs) and in_words < 0.27 * length + capitals and in_words < 0.65 * length


def _is_explained(before: str, prefix: str) -> bool:
    """Whether the text before a token, or the token's own first words, show it to be an id or part of an address."""
    labels = (before[-50:], before[-50:] + prefix)
    return bool(re.search(_WITHIN_ADDRESS, before)) or any(re.search(_LABEL, label) for label in labels)


def find(text: str, field: str) -> Iterator[tuple[int, int]]:
    """The start and end of each. `field` is what the text is the value of."""
    runs, end = outline(text), 0
    while (start := runs.find(b"x" * _FEWEST_CHARS, end)) >= 0 and (match := _TOKEN.match(text, start)):
        start += text[start - 1 : start + 1] in ("\\n", "\\r", "\\t")
        end = match.end()
        token = text[start:end].rstrip(".")
        if len(token) > _MOST_CHARS or not _UNBROKEN.search(token) or re.search(_PATH, token):
            continue
        if not (mixed := [piece for piece in re.finditer(r"[A-Za-z\d]+", token) if not re.fullmatch(_PLAIN, piece[0])]):
            continue
        first, last = mixed[0].start(), mixed[-1].end()
        before = text[max(start - _MOST_CHARS, 0) : start] or f"{field}:"
        if last - first >= _FEWEST_CHARS and _is_noise(token[first:last]) and not _is_explained(before, token[:first]):
            yield start, start + len(token)

"""Keep a framework's data usable after redaction, which knows only text.

JSON in a string, such as a call's arguments, stays JSON. Ciphertext and images stay whole, though by chance they may
hold the shape of a key.
"""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from typing import Any

from memkraft.text import secrets

_OPAQUE = "memkraft-opaque"
_CIPHERTEXT_FIELDS = ("encrypted_content", "encrypted_index")
_BASE64 = re.compile(r"(data:[\w/+.;=-]*;base64,)?[\w+/=-]++", re.ASCII)
_BLOB_CHARS = 1000
_JSON_SCALAR = re.compile(r'"(?:[^"\\]|\\.)*+"|[\w.+-]++')
_HEX = "#"
_PIECE_CHARS = 1000


def protected(value: Any, field: str = "") -> Any:
    """`value` without its secrets where it is JSON, and with opaque text in a form that redaction leaves alone."""
    if isinstance(value, dict):
        return {name: protected(part, name) for name, part in value.items()}
    if isinstance(value, list):
        return [protected(part, field) for part in value]
    if not isinstance(value, str) or not secrets.find(value):
        return value
    if _is_opaque(field, value):
        return {_OPAQUE: [_hidden(value[at : at + _PIECE_CHARS]) for at in range(0, len(value), _PIECE_CHARS)]}
    return _redacted(value) if _is_json(value) else value


def restored(value: Any) -> Any:
    if isinstance(value, dict) and list(value) == [_OPAQUE]:
        return "".join(bytes.fromhex(piece[1:]).decode() if piece[:1] == _HEX else piece for piece in value[_OPAQUE])
    if isinstance(value, dict):
        return {name: restored(part) for name, part in value.items()}
    return list(map(restored, value)) if isinstance(value, list) else value


def _is_opaque(field: str, text: str) -> bool:
    if field in _CIPHERTEXT_FIELDS:
        return True
    encoded = _BASE64.fullmatch(text)
    is_key = secrets.find(text)[0][0] == 0 or secrets.is_secret_pair(field, text)
    if not encoded or is_key:
        return False
    return bool(encoded[1]) or field.endswith("signature") or len(text) >= _BLOB_CHARS


def _hidden(piece: str) -> str:
    return _HEX + piece.encode().hex() if piece[0] == _HEX or secrets.find(piece) else piece


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False


def _redacted(text: str) -> str:
    """In JSON, only the strings and numbers that hold part of a secret change."""
    if not _is_json(text):
        return secrets.redact(text)[0]
    found = secrets.find(text)
    ends = [end for _, end, _ in found]

    def replace(scalar: re.Match[str]) -> str:
        at = bisect_right(ends, scalar.start())
        if at == len(found) or found[at][0] >= scalar.end():
            return scalar[0]
        value = json.loads(scalar[0])
        # If it is a secret only by what stands around it, all of it goes.
        has_own_secret = isinstance(value, str) and secrets.find(value)
        return json.dumps(_redacted(value) if has_own_secret else f"[REDACTED:{found[at][2]}]")

    return _JSON_SCALAR.sub(replace, text)

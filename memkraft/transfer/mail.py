"""A saved mail as text: its main headers, then its body."""

from __future__ import annotations

import codecs
import email
import email.policy
from contextlib import suppress
from email.message import EmailMessage, Message
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from memkraft.transfer import web_page

_SHOWN = ("From", "To", "Cc", "Date", "Message-ID")


class Mail(NamedTuple):
    text: str
    date: str | None
    attachments: list[str]


def parse(data: bytes, given_encoding: str | None) -> Mail:
    """Read a mail. `given_encoding` stands over the one that it declares. ValueError if it cannot be read."""
    message = email.message_from_bytes(data.removeprefix(codecs.BOM_UTF8).lstrip(), policy=email.policy.default)
    if not any(name in message for name in ("Subject", *_SHOWN)):
        raise ValueError("it has no mail headers such as From or Subject")
    return _read(message, given_encoding)


def _read(message: EmailMessage, given_encoding: str | None) -> Mail:
    headers = [f"{name}: {value}" for name in _SHOWN if (value := _header(message, name))]
    bodies = (message.get_body((kind,)) for kind in ("plain", "html"))
    parts = [f"# {_header(message, 'Subject') or '(no subject)'}", "\n".join(headers)]
    parts.append(next(filter(None, (_body(part, given_encoding) for part in bodies if part is not None)), ""))
    attachments = []
    for part in message.iter_attachments():
        if part.get_content_type() == "message/rfc822":
            forwarded = _read(part.get_content(), given_encoding)
            parts.append("Forwarded:\n\n#" + forwarded.text)
            attachments += forwarded.attachments
        elif part.get_content_type() == "text/plain" and not part.get_filename():
            parts.append(_body(part, given_encoding))  # the body goes on after an inline picture
        else:
            attachments.append(_mended(part.get_filename() or part.get_content_type()))
    date = None
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(_header(message, "Date")).isoformat()
    return Mail("\n\n".join(filter(None, parts)), date, attachments)


def _mended(text: str) -> str:
    """On one line, with raw UTF-8 decoded."""
    return " ".join(text.encode(errors="surrogateescape").decode(errors="replace").split())


def _header(message: EmailMessage, name: str) -> str:
    try:
        return _mended(str(message.get(name, "")))
    except (ValueError, IndexError, AttributeError, TypeError):  # the parser's ways to fail on a broken address
        return _mended(next((value for key, value in message.raw_items() if key.lower() == name.lower()), ""))


def _body(part: Message[str, str], given_encoding: str | None) -> str:
    payload, encoding = part.get_payload(decode=True), given_encoding or part.get_content_charset("UTF-8")
    try:
        text = (payload if isinstance(payload, bytes) else b"").decode(encoding).replace("\r\n", "\n")
    except (LookupError, UnicodeDecodeError):
        raise ValueError(f"its body is not valid {encoding}, so pass --encoding with the right one") from None
    return web_page.to_text(text) if part.get_content_subtype() == "html" else text.strip()

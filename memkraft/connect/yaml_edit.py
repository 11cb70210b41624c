"""Edits that set or remove one key of a YAML text, and leave the other lines as they are. They raise ValueError."""

from collections.abc import Sequence
from typing import Any

from memkraft.markdown import yaml_subset
from memkraft.markdown.document import Document


def _span(lines: list[str], key: str) -> tuple[int, int] | None:
    """The lines of one key of the map that `lines` hold, without the comments that follow it."""
    filled = [at for at, line in enumerate(lines) if not yaml_subset.is_filler(line) and line.strip() != "---"]
    keys = {at: yaml_subset.KEY.match(lines[at].rstrip(), len(_margin(lines))) for at in filled}
    if filled and not keys[filled[0]]:
        raise ValueError("expected 'key: value'")
    starts = [at for at, found in keys.items() if found]
    start = max((at for at, found in keys.items() if found and yaml_subset.key_text(found[1]) == key), default=None)
    if start is None:
        return None
    following = min((at for at in starts if at > start), default=len(lines))
    return start, max(at for at in filled if at < following) + 1


def _margin(lines: list[str]) -> str:
    first = next((line for line in lines if not yaml_subset.is_filler(line)), "")
    return first[: len(first) - len(first.lstrip())]


def section(text: str, key: str) -> Any:
    """The value of one top-level key. The others are not parsed, since they may use more of YAML than we read."""
    lines = Document(text).lines()
    span = _span(lines, key)
    return yaml_subset.value("", "".join(lines[slice(*span)]).splitlines())[key] if span else None


def put(text: str, path: Sequence[str], value: Any) -> str:
    """Set a key of a top-level map. None removes it, and then the map too if that is left empty."""
    (outer, inner), newline = path, Document(text).newline
    lines = Document(text if text.endswith("\n") or not text else text + newline).lines()
    start, end = _span(lines, outer) or (len(lines), len(lines))
    wanted = {key: held for key, held in ((section(text, outer) or {}) | {inner: value}).items() if held is not None}
    head, *body = lines[start:end] or [f"{outer}:{newline}"]
    if not yaml_subset.is_filler(head.partition(":")[2]):  # the map stands in braces
        head, body = f"{outer}: {yaml_subset.dump(wanted)}{newline}", []
    else:
        line = f"{_margin(body) or '  '}{inner}: {yaml_subset.dump(value)}{newline}"
        body[slice(*_span(body, inner) or (len(body), len(body)))] = [] if value is None else [line]
    lines[start:end] = [head, *body] if wanted else []
    return "".join(lines)

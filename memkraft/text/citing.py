"""How a hit or a memory is introduced, wherever it is shown: in a tool's reply, a prompt or a terminal."""

from collections.abc import Mapping
from typing import Any

from memkraft.results import Hit
from memkraft.text import render
from memkraft.text.budget import Bullet

Record = Mapping[str, Any]
_TALK = "conversation, unverified"
_GUESS = "a guess: it has none of your words"


def short(text: str, room: int = 120) -> str:
    """Stored text as part of a line of ours."""
    return render.clip(render.inline(text[: room * 4]), room)


def cite(name: str) -> str:
    return f"[{short(name, 300)}]"


def standing(record: Record, *, usual: bool = True) -> list[str]:
    """How far it can be relied on. Without `usual`, a confirmed one has no badge. The badges hold stored text."""
    badges = ["retracted" if record.get("tombstoned") else record["status"]]
    if successor := record.get("superseded_by"):
        badges = [badge for badge in badges if badge not in ("confirmed", "working", "superseded")]
        badges.append(f"superseded by {successor}")
    badges = [_TALK if badge == "said" else badge for badge in badges]
    if record.get("guess"):
        badges.append(_GUESS)
    return [badge for badge in badges if usual or badge != "confirmed"]


def _talk_badges(record: Record) -> str:
    """Talk is never called confirmed. Any other state that a person gave it is shown."""
    badges = [short(badge, 320) for badge in standing(record, usual=False) if badge not in (_TALK, _GUESS)]
    return ", ".join([_TALK, *badges])


def about(record: Record, *, terse: bool = False) -> str:
    """What follows the id. A prompt is `terse`: its block has one scope, and shows only what holds."""
    if record.get("excerpt"):
        earlier = f"; earlier, see {record['later']}" if "later" in record else ""
        guess = f"; {_GUESS}" if record.get("guess") else ""
        return f"({_talk_badges(record)}, {record['said_at'][:10]}{earlier}{guess})"
    if "speaker" in record:
        return f"({_talk_badges(record)}) {short(record['speaker'], 60)} said on {record['said_at'][:10]}:"
    badges = [short(badge, 320) for badge in standing(record, usual=not terse)]
    if not terse:
        badges.append(f"scope {short(record['scope'], 60)}" if record["scope"] else "shared")
        badges.append(f"updated {record['updated_at'][:10]}")
    return f"({', '.join(badges)})" if badges else ""


def label(record: Record, *, terse: bool = False) -> str:
    return f"{cite(record.get('exchange') or record['id'])} {about(record, terse=terse)}".rstrip()


def words(hit: Hit) -> str:
    if excerpt := hit.get("excerpt"):
        return excerpt
    if "speaker" in hit:
        return f'"{hit["snippet"]}"'
    return f"{hit['entity']}, {hit['snippet']}" if "entity" in hit else hit["snippet"].removeprefix("- ")


def bullet(hit: Hit, rank: float = 0, *, terse: bool = False) -> Bullet:
    name = hit.get("exchange") or hit["id"]
    return Bullet(label(hit, terse=terse), words(hit), rank, hit["trust"], hit["source"], id=name, paths=(hit["file"],))

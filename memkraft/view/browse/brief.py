"""A project's brief, cut into its items, each with the file or the quoted rule that it stands for."""

import re

from memkraft.agents import format as context, logs, project, prompt, sections
from memkraft.core import resolve
from memkraft.index.rows import PROSE, Row
from memkraft.results import Json
from memkraft.text.budget import Bullet
from memkraft.view.browse.part import Part

# Stored text is always indented after its first line, so none of it can start an item.
_ITEM_START = r"(?m)^(?=## |- |_\d)"


def items(part: Part, brief: project.Brief, agent: str) -> list[Json]:
    """Their texts add up to exactly what the session-start hook gives."""
    waiting = {f"## {section.title}\n": list(section.bullets) for section in brief.sections}
    found: list[Json] = []
    title = ""
    for text in re.split(_ITEM_START, f"{project.opening(agent)}\n\n{brief.block.text}"):
        title = text if text in waiting else title
        bullet = next((one for one in waiting.get(title, []) if text.startswith(f"- {one.label}")), None)
        if bullet:
            waiting[title].remove(bullet)
        found.append({"text": text, **(_subject(part, title[3:-1], bullet, agent) if bullet else {})})
    return found


def _subject(part: Part, title: str, bullet: Bullet, agent: str) -> Json:
    if title == project.RULES:
        return {"rule": _rule(bullet)}
    if title == prompt.WORKING:
        return _key(part, bullet, agent)
    row = _cited(part, title, bullet)
    if not row:
        return {}
    if row.kind in PROSE:
        return {"note": part.whole(row)}
    return {"note": part.versioned(row)}


def _cited(part: Part, title: str, bullet: Bullet) -> Row | None:
    if title == project.CONVERSATIONS:
        target = resolve.conversation(part.gate, bullet.cites)
        return target and target.row
    if title in (project.OPEN, project.JUST_COMPLETED):
        return next(iter(resolve.logs(part.gate, "task", bullet.cites)), None)
    return resolve.one(part.gate, bullet.id) if bullet.id else None


def _rule(bullet: Bullet) -> Json:
    return {
        "exchange": bullet.cites,
        "words": bullet.quote,
        "evidence": f"The user said {bullet.text} {bullet.label}",
        "version": bullet.key,
    }


def _key(part: Part, bullet: Bullet, agent: str) -> Json:
    if not (rows := resolve.logs(part.gate, "agent", agent)):
        return {}
    row, log = rows[-1], logs.keys(part.gate, "agent", agent)
    keys = zip(context.without_handoffs(context.state(log)), sections.keys(log), strict=True)
    key = next((key for key, other in keys if other.key == bullet.key), None)
    return {} if key is None else {"note": part.versioned(row), "key": key, "value": bullet.text}

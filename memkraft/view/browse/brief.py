"""What a project is told: its brief, item by item with the file or rule behind each, and the hooks' log."""

import re
from collections.abc import Mapping

from memkraft.agents import format as context, logs, project, prompt, sections
from memkraft.core import resolve
from memkraft.core.gate import LIVE_STATES
from memkraft.index.rows import PROSE, Filter, Row
from memkraft.results import Json
from memkraft.talk import recall
from memkraft.text.budget import Bullet
from memkraft.view.browse import boards
from memkraft.view.browse.part import Part

# Stored text is always indented after its first line, so none of it can start an item.
_ITEM_START = r"(?m)^(?=## |- |_\d)"


def shown(part: Part, scope: str, brief: project.Brief, agent: str, limit: int) -> Json:
    """Gather the brief's items, the agents with a working memory, and the last `limit` conversations."""
    talks = recall.threads.newest(part.gate.admitting(LIVE_STATES), Filter(shared=False), limit + 1)
    return {
        "project": part.scope(scope),
        "items": _items(part, brief, agent),
        "agents": sorted(row.details["id"] for row in part.gate.rows(Filter(("agent",), readable=True))),
        "entries": [{"note": part.place(files[0]), "at": part.local(files[-1].created)} for files in talks[:limit]],
        "more": len(talks) > limit,
    }


def told(part: Part, entry: Mapping[str, object]) -> Json:
    """Give an entry of the hooks' log its local time, and its conversation if that is stored."""
    stored = resolve.conversation(part.gate.admitting(LIVE_STATES), str(entry["conversation"]))
    return {**entry, "at": boards.local(part, entry["at"]), "note": stored and part.place(stored.row)}


def _items(part: Part, brief: project.Brief, agent: str) -> list[Json]:
    """Cut the brief into items, whose texts add up to exactly what the session-start hook gives."""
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
        return {"rule": _rule(part, bullet)}
    if title == prompt.WORKING:
        return _key(part, bullet, agent)
    if not (row := _cited(part, title, bullet)):
        return {}
    return {"note": part.whole(row) if row.kind in PROSE else part.versioned(row)}


def _cited(part: Part, title: str, bullet: Bullet) -> Row | None:
    if title == project.CONVERSATIONS:
        target = resolve.conversation(part.gate, bullet.cites)
        return target and target.row
    if title in (project.OPEN, project.JUST_COMPLETED):
        return next(iter(resolve.logs(part.gate, "task", bullet.cites)), None)
    return resolve.one(part.gate, bullet.id) if bullet.id else None


def _rule(part: Part, bullet: Bullet) -> Json:
    said_in = resolve.conversation(part.gate, bullet.cites)
    return {
        "exchange": bullet.cites,
        "words": bullet.quote,
        "said": f"{bullet.label} {bullet.text}",
        "source": said_in and f"episode:{said_in.row.details['id']}",
        "version": bullet.key,
    }


def _key(part: Part, bullet: Bullet, agent: str) -> Json:
    if not (rows := resolve.logs(part.gate, "agent", agent)):
        return {}
    row, log = rows[-1], logs.keys(part.gate, "agent", agent)
    keys = zip(context.without_handoffs(context.state(log)), sections.keys(log), strict=True)
    key = next((key for key, other in keys if other.key == bullet.key), None)
    return {} if key is None else {"note": part.versioned(row), "key": key, "value": bullet.text}

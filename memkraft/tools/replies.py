"""Results as a model reads them: bounded, each with id, status and freshness, and stored text only ever as data."""

import json
from collections.abc import Mapping
from typing import Any

from memkraft import limits
from memkraft.results import Fact, MemoryDetail, Saved, Task, Written
from memkraft.text import render
from memkraft.text.budget import Bullet
from memkraft.text.citing import cite, label, short

# In quarter tokens. With its heading and notes a result stays well under the 10,000 tokens at which hosts warn.
ROOM = 20_000
_NOTE_ROOM, _PAGE_CHARS = 12_000, 10_000
_READING_ON = {
    "earlier": "Earlier in this conversation",
    "later": "Later in this conversation",
    "taken_up_in": "A later exchange returns to this matter, and may overrule it",
}


def call(tool: str, arguments: Mapping[str, Any]) -> str:
    spelled = json.dumps(arguments, ensure_ascii=False, default=str).encode(errors="replace").decode()
    return f"{tool} {render.printable(spelled)}"


def item(record: Mapping[str, Any], text: str) -> Bullet:
    return Bullet(label(record), text, trust=record["trust"], source=record["source"])


def listed(heading: str, items: list[Bullet], *footer: str, room: int = ROOM) -> str:
    """Every item gets an equal share of `room`, so none is dropped and a cursor skips nothing."""
    bullets = "".join(entry.within(room // len(items)) or f"- {entry.label} …\n" for entry in items)
    return f"{heading}\n{bullets}{' '.join(filter(None, footer))}".rstrip()


def saved(result: Saved, *, may_confirm: bool) -> str:
    where = f"{cite(result['id'])} ({result['status']}, scope {short(result['scope'], 60)})"
    lines = [f"Saved {where}, just now." if result["created"] else f"Already saved as {where}; no copy was made."]
    if result["supersedes"]:
        lines.append(f"It now supersedes {', '.join(map(cite, result['supersedes'][:20]))}.")
    if result["status"] == "tentative" and may_confirm:
        confirm = call("update_memory", {"id": result["id"], "action": "confirm", "evidence": "..."})
        lines.append(f"Recall withholds it until it is confirmed. Once you have checked it: {confirm}")
    if result["nearest"]:
        lines.append("Nearest live memories:")
        lines += [
            f"- {cite(near['id'])} ({near['updated_at'][:10]}) {short(near['text'], 300)}" for near in result["nearest"]
        ]
        supersede = call("update_memory", {"id": result["id"], "action": "supersede", "supersedes": ["ITS_ID"]})
        lines.append(f"If yours reverses or replaces one of them: {supersede}")
    lines += [f"Similar: {cite(near['id'])} ({short(near['status'])})" for near in result["similar"]]
    return "\n".join([*lines, *_corrections(result), *(short(line, 400) for line in result["advice"])])


def written(result: Written) -> str:
    return "\n".join(
        [f"{'Wrote' if result['created'] else 'Changed'} {cite(result['id'])}, just now.", *_corrections(result)]
    )


def _corrections(result: Saved | Written) -> list[str]:
    return [*(f"Fixed: {short(fix, 200)}." for fix in result["fixes"][:20]), *redactions(result["redacted"])]


def redactions(kinds: list[str]) -> list[str]:
    return [f"Redacted before writing: {', '.join(kinds)}."] if kinds else []


def _pages(text: str) -> list[str]:
    """Cut at line ends where there are any, into pieces that fit a reply once they are quoted."""
    pages: list[str] = []
    while text or not pages:
        page = text[:_PAGE_CHARS]
        while render.cost(render.block(page)) > _NOTE_ROOM:
            page = page[: len(page) * 3 // 4]
        if len(page) < len(text):
            page = page[: page.rfind("\n", len(page) // 2) + 1 or None]
        pages.append(page)
        text = text[len(page) :]
    return pages


def detail(record: MemoryDetail, name: str, page: int) -> str:
    pages = _pages(record["text"])
    if page > len(pages):
        raise limits.refusal("page", f"cannot be {page}; the last one is {len(pages)}.")
    fields = {
        "kind": record["kind"], "tags": ", ".join(record["tags"]), "author": record["author"],
        "keywords": ", ".join(record["keywords"]),
        "source": record["source"], "evidence": record["evidence"], "created": record["created_at"],
        "supersedes": ", ".join(record["supersedes"]), "sources changed since": ", ".join(record["stale_sources"]),
    }  # fmt: skip
    if record["trust"] == "external":  # whoever wrote the text also wrote the #tags in it
        del fields["tags"]
    lines = [item(record, pages[page - 1]).whole().rstrip()]
    if len(pages) > 1:
        following = f" Next: {call('get_memory', {'id': name[:300], 'page': page + 1})}" if page < len(pages) else ""
        lines.append(f"Cut from {len(record['text']):,} characters: page {page} of {len(pages)}.{following}")
    lines += [f"{name}: {short(value, 400)}" for name, value in fields.items() if value]
    for other in record["related"]:
        if lead := _READING_ON.get(other["relation"]):
            lines.append(f"{lead}: {call('get_memory', {'id': other['id']})}")
        else:
            lines.append(f"related, {other['relation']}: {cite(other['id'])} ({short(other['status'])})")
    return "\n".join(lines)


def fact(record: Fact) -> Bullet:
    badges = ["current" if record["current"] else "not current"]
    if record["valid_from"] or record["valid_to"]:
        badges.append(f"valid {record['valid_from'] or ''}..{record['valid_to'] or ''}")
    badges.append(f"recorded {record['recorded_at'] or 'at an unknown time'}")
    if record["source"]:
        badges.append(f"source {short(record['source'], 60)}")
    return Bullet(f"{cite(record['id'])} ({', '.join(badges)}) {short(record['key'], 80)}:", record["value"])


def task(record: Task) -> Bullet:
    holder = f", with {short(record['agent'], 40)}" if record["agent"] else ""
    holder += f", scope {short(record['scope'], 60)}" if "scope" in record else ""
    updated = max((event["timestamp"] for event in record["history"]), default="")[:10]
    about = f"{short(record['status'], 40)}{holder}, updated {updated}"
    return Bullet(f"{cite(record['task_id'])} ({about})", record["description"])

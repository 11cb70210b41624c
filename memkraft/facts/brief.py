"""One entity on one page."""

from memkraft.core import Workspace, resolve
from memkraft.core.gate import Gate, read
from memkraft.facts import sheets
from memkraft.index.rows import Row
from memkraft.markdown import names
from memkraft.notes import files
from memkraft.results import Fact
from memkraft.text import render
from memkraft.text.budget import Bullet, Section
from memkraft.text.citing import cite, short, standing

_BACKLINKS = 100
_TIMELINE = 50


def _timeline(history: list[Fact]) -> list[Bullet]:
    """The latest values in the order in which they began, each with its period. An undated first value is no event."""
    dated = [fact for fact in history if fact["valid_from"] or fact["valid_to"]]
    dated.sort(key=lambda fact: fact["valid_from"] or "")
    bullets = [Bullet(f"{period(fact)} **{short(fact['key'])}:**", fact["value"]) for fact in dated[-_TIMELINE:]]
    return [Bullet(f"_{len(dated) - _TIMELINE} earlier left out._")] * (len(dated) > _TIMELINE) + bullets


def period(fact: Fact) -> str:
    """The days on which a fact starts and ends, in words; "" if it has neither."""
    ends = (("from", fact["valid_from"]), ("until", fact["valid_to"]))
    return " ".join(f"{word} {short(day[:10])}" for word, day in ends if day)


def brief(space: Workspace, name: str) -> str:
    paths = sheets.locate(space, name).paths
    with sheets.reading(space, paths) as reader:
        current = reader.current()
        history = reader.history(None)
        known = bool(reader.ledger.keys)

    def query(gate: Gate) -> tuple[Row | None, str | None, list[Row]]:
        node = gate.links.node(name)
        row = None if isinstance(node, str) else node
        sources = gate.links.incoming(node)
        if not (row or sources or known):
            raise resolve.missing(gate, name)
        return row, gate.superseded_by(row) if row else None, list(filter(gate.is_current, sources))

    row, successor, sources = read(space, query)
    groups: dict[str, list[Bullet]] = {"Note": [], "Properties": [], "Facts": []}
    if row and row.kind in ("note", "memory"):
        badges = standing({"status": row.status, "superseded_by": successor and f"[{successor}]"}, usual=False)
        state = [row.tier, *map(short, badges)]
        note = files.load(space, row)
        groups["Note"].append(
            Bullet(f"{cite(row.name)} ({', '.join(state)})", note["body"], 0, row.trust, note["source"])
        )
        groups["Properties"] = [
            Bullet(f"**{short(key)}:**", render.prose(value))
            for key, value in note["properties"].items()
            if value not in (None, "", []) and key.lower() not in ("id", "tier", "status") and not row.trust
        ]
    for fact in current:
        since = f" (since {fact['valid_from']})" if fact["valid_from"] else ""
        groups["Facts"].append(Bullet(f"{cite(fact['id'])} **{short(fact['key'])}:**", fact["value"] + since))
    groups["Timeline"] = _timeline(history)
    groups["Backlinks"] = [Bullet(cite(source.name)) for source in sources[:_BACKLINKS]]
    if len(sources) > _BACKLINKS:
        groups["Backlinks"].append(Bullet(f"_{len(sources) - _BACKLINKS} more left out._"))
    space.record_access([*([row.path] if row else []), *paths])
    parts = ["\n" + Section(title, bullets).whole() for title, bullets in groups.items() if bullets]
    return f"# {render.inline(names.tidy(name))}\n" + "".join(parts)

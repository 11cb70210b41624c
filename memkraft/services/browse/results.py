"""The list of a search's results, and how many files it stands for."""

from __future__ import annotations

from memkraft.formats import names, times
from memkraft.index.rows import Filter, Role, Row, Shelf
from memkraft.results import Hit
from memkraft.services.browse.part import Json, Part
from memkraft.services.core.gate import Gate
from memkraft.services.retrieval.query import parse
from memkraft.text.tokens import COMMON


def listed(part: Part, query: str, hits: list[Hit], *, is_cut: bool) -> Json:
    """Each file once, with its best passage. An id comes first, and names that may be half typed come last."""
    gate = part.gate
    with_id = [row for _, _, row in gate.keyed([names.fold(query)], Role.ID)]
    found: dict[Row, Json] = {row: {} for row in [*with_id, gate.row(query.strip())] if row}
    for hit in hits:
        if row := gate.row(hit["file"]):
            found.setdefault(row, {"excerpt": hit["snippet"], "guess": "guess" in hit})
    for name in gate.names_from(names.fold(query), Filter(), 20):
        for row in gate.links.fits(names.link_key(name)):
            found.setdefault(row, {})["guess"] = False
    for row, result in found.items():
        result["note"] = part.place(row)
        # Any of them may be chosen to be superseded.
        part.notes[result["note"]]["version"] = part.version(row, part.text(row))
    matching = {row.number for row, result in found.items() if not result.get("guess")}
    if is_cut:
        matching |= _holders(gate, query)
    return {"results": list(found.values()), "total": gate.count(Filter(numbers=matching))}


def _holders(gate: Gate, query: str) -> set[int]:
    """The numbers of the files that have one of the query's words."""
    terms = list(parse(query, times.moment(gate.space.clock(), gate.space.zone).toordinal()).weights)
    if COMMON.issuperset(terms):
        postings = list(gate.terms.common_postings(terms, tuple(Shelf)).values())
    else:
        postings = [gate.terms.postings(term, tuple(Shelf)) for term in terms]
    return {number for one in postings for number in one.numbers}

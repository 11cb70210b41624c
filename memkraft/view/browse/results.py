"""The list of a search's results, and how many files it stands for."""

from memkraft.core import Gate
from memkraft.index.rows import Filter, Role, Row, Shelf
from memkraft.markdown import names
from memkraft.results import Hit, Json
from memkraft.search.query import parse
from memkraft.text import times
from memkraft.text.tokens import COMMON
from memkraft.view.browse.part import Part


def listed(part: Part, query: str, hits: list[Hit], *, is_cut: bool) -> Json:
    """List each note or conversation once, with its best passage. An id comes first, and half-typed names last."""
    gate = part.gate
    with_id = [row for _, _, row in gate.keyed([names.fold(query)], Role.ID)]
    found: dict[Row, Json] = {row: {} for row in [*with_id, gate.row(query.strip())] if row}
    for role, name, file in gate.keyed([query.strip()], Role.EPISODE, Role.EXCHANGE):
        found[file] = {"at": name} if role == Role.EXCHANGE else {}
    for hit in hits:
        if row := gate.row(hit["file"]):
            found.setdefault(row, {"excerpt": hit["snippet"], "guess": "guess" in hit, "at": hit.get("exchange")})
    for name in gate.names_from(names.fold(query), Filter(), 20):
        for row in gate.links.fits(names.link_key(name)):
            found.setdefault(row, {})["guess"] = False
    # Any of them may be chosen to be superseded.
    results = [{**found[row], "note": part.versioned(row)} for row in part.once(found)]
    matching = {row.number for row, result in found.items() if not result.get("guess")}
    if is_cut:
        matching |= _holders(gate, query)
    talk = gate.rows(Filter(("episode",), numbers=matching)) if gate.has_talk() else []
    further_files = len(talk) - len(part.once(talk))
    return {"results": results, "total": gate.count(Filter(numbers=matching)) - further_files}


def _holders(gate: Gate, query: str) -> set[int]:
    """Return the numbers of the files that have one of the query's words."""
    terms = list(parse(query, times.moment(gate.space.clock(), gate.space.zone).toordinal()).weights)
    if COMMON.issuperset(terms):
        postings = list(gate.terms.common_postings(terms, tuple(Shelf)).values())
    else:
        postings = [gate.terms.postings(term, tuple(Shelf)) for term in terms]
    return {number for one in postings for number in one.numbers}

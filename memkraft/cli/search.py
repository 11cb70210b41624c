"""`search`, `inject` and `embed`; and hits as text: where each is, what matched, and why it scored as it did."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from memkraft.cli import arguments, display
from memkraft.cli.display import DIM, INDENT, MATCH, PLACE, line, paint
from memkraft.cli.kit import Call, Commands, Shown, say
from memkraft.errors import quoted
from memkraft.memory import MemKraft
from memkraft.results import Hit
from memkraft.text import tokens

# A word of the scripts that have spaces, with its accents and vowel signs.
_WORD = r"[0-9A-Za-z\u00c0-\u0dff\u10a0-\u10ff\u1e00-\u1fff]+"


def _search(call: Call) -> Shown:
    asked = arguments.given(call)
    # Only the explanation knows which words a typo was taken for, and those are to be highlighted.
    asked["explain"] |= asked["fuzzy"] and not call.json
    found = call.memory.search(**asked)
    text = listing(found, asked["query"], explained=call.args.explain)
    return Shown(found, text or display.nothing(call, "No matches."))


def _injected(call: Call, block: str) -> str:
    if call.args.task_id and not call.memory.task_history(call.args.task_id):
        say(f"warning: There is no task {quoted(call.args.task_id)}; `memkraft task list` shows the ids.")
    return display.bare(call, [block] if block else [], "Nothing to inject.")


def add_inject(commands: Commands) -> None:
    """Add `inject`, which is also `agent inject`."""
    examples = ("builder --task migrate --channel billing", 'cook --channel family --speaker mina --query "Lunch?"')
    commands.method("inject", _injected, "print the block that tells an agent where things stand", *examples)


def register(commands: Commands) -> None:
    examples = ('"billing database"', "postgers --fuzzy --top-k 3 --explain", "db --folder facts --as-of 2026-03-01")
    parser = commands.add("search", _search, "find passages in notes, facts, memories and tasks", *examples)
    arguments.declare(parser, MemKraft.search)
    add_inject(commands)
    embedded = display.sentence("Embedded now: {embedded:,}. Passages with a vector: {passages:,}.")
    commands.method("embed", embedded, "compute the missing vectors, with $MEMKRAFT_EMBED_URL and _MODEL")


def highlighted(text: str, wanted: Collection[str]) -> str:
    """`text` with every word marked that the index would match to one of the `wanted` terms."""
    present = set(tokens.terms(text)).intersection(wanted)
    # Where a pair of characters matched, its single characters elsewhere are noise.
    present -= {char for term in present if len(term) == 2 and not term.isascii() for char in term}
    # Where there are no spaces a term is one or two characters, and a pair may overlap the one before it.
    unspaced = [re.escape(term) for term in present if not re.match(_WORD, term)]
    unspaced += [f"(?<={term[0]}){term[1]}" for term in unspaced if len(term) == 2 and term.isalpha()]

    def mark(found: re.Match[str]) -> str:
        is_match = found[1] is None or present.intersection(tokens.terms(found[1]))
        return paint(found[0], MATCH) if is_match else found[0]

    return re.sub("|".join([f"({_WORD})", *unspaced]), mark, text)


def _explanation(explain: dict[str, Any]) -> list[str]:
    terms = ", ".join(f"{line(term)} {weight:.2f}" for term, weight in explain["terms"].items())
    parts = " + ".join(f"{name} {part:.2f}" for name, part in explain["parts"].items())
    factors = "".join(f" × {name} {factor:.3g}" for name, factor in explain["factors"].items())
    related = ", ".join(f"{line(other)} for {line(term)}" for term, other in explain.get("related", {}).items())
    terms += f"{'; ' if terms else ''}related: {related}" if related else ""
    meaning = [f"meaning: {explain['meaning']:.2f}, blended with the words' score"] if "meaning" in explain else []
    return [f"terms: {terms or 'none in this passage'}", f"score: ({parts or 0}){factors}", *meaning]


def _shown(hit: Hit, terms: Collection[str], explained: bool) -> str:
    about = [f"[{line(hit['id'])}]"] if hit["id"] != hit["file"] else []
    if "exchange" in hit:
        who = "said" if hit.get("excerpt") else line(hit["speaker"])
        about.append(f"[{hit['exchange']}] {who} on {hit['said_at'][:10]},")
        about += [f"earlier than {hit['later']},"] if "later" in hit else []
    about += [", ".join([*display.badges(hit), f"score {hit['score']:.2f}"])]
    text = display.passage(hit.get("excerpt") or hit["snippet"], hit["trust"], hit["source"])
    if display.coloured():
        # The hit's own terms include what --fuzzy corrected the query to.
        text = highlighted(text, hit["explain"]["terms"] if "explain" in hit else terms)
    lines = [paint(f"{line(hit['file'])}:{hit['line']}", PLACE) + "  " + paint(" ".join(about), DIM), text]
    if explained:
        lines += [paint(f"{INDENT[:2]}{part}", DIM) for part in _explanation(hit["explain"])]
    return "\n".join(lines)


def listing(hits: Sequence[Hit], asked: str, *, explained: bool = False) -> str:
    terms = tokens.content_terms(asked) or tokens.terms(asked)
    return "\n\n".join(_shown(hit, terms, explained) for hit in hits)

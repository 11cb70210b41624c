"""Notes that name another note, as a name and in their own sentences, and do not link to it."""

import re
import unicodedata
from collections.abc import Iterator
from functools import partial

from memkraft.core import Workspace
from memkraft.core.links import Links
from memkraft.index.rows import Row
from memkraft.index.snapshot import Snapshot
from memkraft.markdown import frontmatter, masking, names
from memkraft.text import tokens
from memkraft.upkeep.survey import Surveyed

_PER_NOTE = 3
# Headings, bold labels, addresses, tags, and links of any sort with their text.
_NO_SENTENCE = re.compile(
    r"(?m)^#++ .*|^[-*\d. ]*+(?<=\*\*)[^*\n]++\*\*|\[[^\[\]]*+\]++(?:\([^()]*+\))?|<[^<>\n]*+>|(?<!\S)\S*?[/#]\S*+"
)


def _is_distinctive(name: str) -> bool:
    """A date, an everyday word and a name that no link can spell are not."""
    if re.search(r"[\[\]|#^]", name) or not re.search(r"[^\W\d_]{3}|[\u3400-\u9fff]{2}", name):
        return False
    return len(name.split()) > 1 or not name.islower() or bool(re.search(r"\d", name))


def _stands_in(name: str, text: str) -> bool:
    """One word counts only with its capital, and inside a sentence: "Progress" may just be starting one."""
    # Korean particles and unspaced scripts touch the name; Latin letters must not.
    edge = r"[^\W\u1100-\uffff]"
    spelled = rf"(?<!{edge})(?<!\w[-.]){re.escape(name)}(?!{edge}|[-.]\w)"
    if len(name.split()) > 1:
        return bool(re.search(spelled, text, re.IGNORECASE))
    return bool(re.search(rf"(?<=[^\WA-Z] |, ){spelled}" if name.istitle() else spelled, text))


def _unlinked(snapshot: Snapshot, source: Row, named: list[tuple[str, Row]]) -> list[tuple[str, Row]]:
    links = Links(snapshot)
    linked = {node for _, node in links.outgoing(source)}
    fresh = {
        row: name for name, row in reversed(named) if row not in linked and links.fits(names.link_key(name)) == [row]
    }
    return [(name, row) for row, name in fresh.items()]


def unlinked(space: Workspace, notes: list[Surveyed], counts: dict[str, int]) -> Iterator[tuple[Row, str, Row]]:
    """The note, the name in it, and the note of that name."""
    filed: dict[str, list[tuple[str, Row]]] = {}  # each name under its rarest term
    for note in notes:
        for name in filter(_is_distinctive, note.names if note.row.status != "tentative" else ()):
            term = min(tokens.content_terms(name), key=lambda term: (counts[term], term), default="")
            if term and counts[term] <= max(10, len(notes) // 50):
                filed.setdefault(term, []).append((name, note.row))
    for note in (note for note in notes if note.row.kind == "note" and not note.row.trust):
        near = [pair for term in sorted(filed.keys() & note.terms) for pair in filed[term][:5] if pair[1] != note.row]
        if not (document := near and space.document(note.row.path)):
            continue
        body = frontmatter.parse(document.text).body
        text = unicodedata.normalize("NFC", _NO_SENTENCE.sub("\n", masking.prose(body)))
        if named := [(name, row) for name, row in near if _stands_in(names.tidy(name), text)]:
            for name, row in space.query(partial(_unlinked, source=note.row, named=named))[:_PER_NOTE]:
                yield note.row, name, row

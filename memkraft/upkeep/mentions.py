"""Notes that name another note, as a name and in their own sentences, and do not link to it."""

import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from memkraft.core import Workspace
from memkraft.core.links import Links
from memkraft.index.rows import Row
from memkraft.index.snapshot import Snapshot
from memkraft.markdown import frontmatter, masking, names
from memkraft.upkeep.survey import Names, Surveyed

_PER_NOTE = 3
# Headings, bold labels, addresses, tags, and links of any sort with their text.
_NO_SENTENCE = re.compile(
    r"(?m)^#++ .*|^[-*\d. ]*+(?<=\*\*)[^*\n]++\*\*|\[[^\[\]]*+\]++(?:\([^()]*+\))?|<[^<>\n]*+>|(?<!\S)\S*?[/#]\S*+"
)
# What makes a name part of a longer word. Korean particles and unspaced scripts may touch it.
_JOINED_BEFORE = re.compile(r"(?:[^\W\u1100-\uffff]|\w[-.])\Z")
_JOINED_AFTER = re.compile(r"[^\W\u1100-\uffff]|[-.]\w")


def _is_distinctive(name: str) -> bool:
    """A date, an everyday word and a name that no link can spell are not."""
    if re.search(r"[\[\]|#^]", name) or not re.search(r"[^\W\d_]{3}|[\u3400-\u9fff]{2}", name):
        return False
    return len(name.split()) > 1 or not name.islower() or bool(re.search(r"\d", name))


def _stands_in(name: str, text: str) -> bool:
    """Whether the text has the name. One word needs its capital, inside a sentence: "Progress" may just start one."""
    is_phrase = " " in name
    return any(
        not (_JOINED_BEFORE.search(before[-2:]) or _JOINED_AFTER.match(after))
        and (is_phrase or not name.istitle() or re.match(r"(?:[^\WA-Z]|,) ", before[-2:]))
        for before, after in pairwise(text.lower().split(name.lower()) if is_phrase else text.split(name))
    )


def _unlinked(snapshot: Snapshot, source: Row, named: list[tuple[str, Row]]) -> list[tuple[str, Row]]:
    links = Links(snapshot)
    linked = {node for _, node in links.outgoing(source)}
    fresh = {
        row: name for name, row in reversed(named) if row not in linked and links.fits(names.link_key(name)) == [row]
    }
    return [(name, row) for row, name in fresh.items()]


def unlinked(space: Workspace, notes: list[Surveyed]) -> Iterator[tuple[Row, str, Row]]:
    """The note, the name in it, and the note of that name."""
    targets = ((name, note.row) for note in notes if note.row.status != "tentative" for name in note.names)
    filed = Names((target for target in targets if _is_distinctive(target[0])), notes, max(10, len(notes) // 50))
    for note in (note for note in notes if note.row.kind == "note" and not note.row.trust):
        near = filed.near(note)
        if not (document := near and space.document(note.row.path)):
            continue
        body = frontmatter.parse(document.text).body
        text = unicodedata.normalize("NFC", _NO_SENTENCE.sub("\n", masking.prose(body)))
        if named := [(name, row) for name, row in near if _stands_in(names.tidy(name), text)]:
            for name, row in space.query(partial(_unlinked, source=note.row, named=named))[:_PER_NOTE]:
                yield note.row, name, row

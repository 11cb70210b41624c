"""A conversation as one, across its files and by exchanges."""

from memkraft.index.rows import Row
from memkraft.talk.recall.exchanges import Reader
from memkraft.view.browse.part import Part

# On each side of the file that is opened. A year-long conversation has hundreds.
FILES_BESIDE = 4


def opened(part: Part, row: Row) -> None:
    """Add the files around `row` with their texts."""
    for other in outline(part, row):
        part.whole(other)
        _add_exchanges(part, other)


def outline(part: Part, row: Row) -> list[Row]:
    """Name the files that are shown with `row`, which it returns, and the next one on each side."""
    files = part.files_of(row)
    start = max(files.index(row) - FILES_BESIDE, 0)
    end = files.index(row) + FILES_BESIDE + 1
    note = part.notes[part.place(row)]
    note["files"] = [part.place(other) for other in files[start:end]]
    if start:
        note["earlier"] = part.place(files[start - 1])
    if end < len(files):
        note["later"] = part.place(files[end])
    _add_exchanges(part, row)
    return files[start:end]


def _add_exchanges(part: Part, row: Row) -> None:
    exchanges = Reader(part.gate).of(row)
    listed = [{"id": one.id, "goesOn": not one.turns[0].is_request} for one in exchanges]
    part.notes[part.place(row)]["exchanges"] = listed

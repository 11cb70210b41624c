"""Opening facts files. Parsed ones are kept, so that a file that has only grown is not parsed again."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from memkraft.core.workspace import Workspace, warn_of
from memkraft.facts.format import Ledger, Sheet
from memkraft.markdown.document import Document, conflict

_SHEETS_KEPT = 64


@contextmanager
def sheet_of(space: Workspace, path: str, text: str) -> Iterator[Sheet]:
    # Taken out of the cache while in use, so that no other thread can extend it meanwhile.
    sheet = space.sheets.pop(path, None)
    if not (sheet and sheet.zone == space.zone and sheet.extend(text)):
        sheet = Sheet(path, text, space.zone)
    yield sheet
    for old in list(space.sheets)[:-_SHEETS_KEPT]:
        space.sheets.pop(old, None)
    space.sheets[path] = sheet


@contextmanager
def opened(space: Workspace, paths: Iterable[str]) -> Iterator[Ledger]:
    """These files of one entity, read as one."""
    with ExitStack() as stack:
        texts = {path: (space.document(path) or Document()).text for path in sorted(paths)}
        sheets = [stack.enter_context(sheet_of(space, path, text)) for path, text in texts.items()]
        for sheet in sheets:
            warn_of(sheet.path, [conflict(sheet.text), *sheet.problems])
        yield Ledger(sheets)

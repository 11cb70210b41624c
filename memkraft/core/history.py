"""Lines that have left a log. They go to files that never change, so clones merge them without conflict."""

import os
import re

from memkraft.core.workspace import Workspace
from memkraft.markdown import names
from memkraft.markdown.document import Document
from memkraft.store import config
from memkraft.store.edit import Edit
from memkraft.text import times


def _moment(at: int) -> str:
    return re.sub(r"\W", "", times.stamp(at))


def moved(space: Workspace, path: str, since: int) -> int:
    """How many lines have left the log since then. The names say so, and no file has to be read."""
    start = _moment(since)
    later = (name for name in map(os.path.basename, space.past_files(path)) if name >= start)
    return max((int(count[1]) for name in later if (count := re.fullmatch(r"\w+-\w+-(\d{1,12})\.md", name))), default=0)


def keep(space: Workspace, edit: Edit, path: str, text: str, total: int | None = None) -> None:
    """Keep `text` as part of the past of the log at `path`. `total` is what `moved` is to answer from now on."""
    count = "" if total is None else f"-{total}"
    name = f"{_moment(space.clock())}-{names.digest(text)}{count}{os.path.splitext(path)[1]}"
    edit.write(f"{names.history_folder(path)}/{name}", Document(text), like=path)
    config.require(edit, config.WITH_HISTORY)  # an older release would take the log for the whole story

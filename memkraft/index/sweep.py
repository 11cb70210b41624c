"""Find what changed by comparing each file's stat with the index, without reading any file."""

import os
import zlib
from collections.abc import Callable, Iterator

from memkraft.markdown.ignore import Ignore, is_conflict_copy
from memkraft.markdown.names import ARCHIVE
from memkraft.store import system

_STAMP_MASK = 2**40 - 1
_FINE_CLOCK_NS, _COARSE_CLOCK_NS = 30_000_000, 2_000_000_000
UNSURE = 0
_NOTE_ENDINGS = (".md", ".MD", ".Md", ".mD")


def stamp(name: str, info: os.stat_result) -> int:
    """Small enough that SQLite can sum a folder's stamps, which tells in one step that nothing changed."""
    return hash((zlib.crc32(name.encode()), system.stamp(info))) & _STAMP_MASK | 1


def settled(info: os.stat_result, now_ns: int) -> bool:
    """Whether a further edit is sure to change the stamp. Within one clock tick it might not."""
    tick = _FINE_CLOCK_NS if info.st_mtime_ns % 1_000_000_000 else _COARSE_CLOCK_NS
    return abs(now_ns - max(info.st_mtime_ns, info.st_ctime_ns)) > tick


def walk(
    root: str, ignore: Ignore, closed: list[str], entering: Callable[[str], None] | None = None, start: str = ""
) -> Iterator[tuple[str, dict[str, int] | None]]:
    """Each folder ("" or ending in "/") with the stamps of its notes. None if listing it failed.

    `closed` collects the folders that this user may not read. Symbolic links are not followed.
    """
    folders = [start]
    if not start and not any(os.path.islink(f"{root}/{part}") for part in (".memkraft", ARCHIVE[:-1])):
        folders.append(ARCHIVE)
    while folders:
        folder = folders.pop()
        if entering:
            entering(folder)
        stamps = {}
        try:
            for entry in system.scan(f"{root}/{folder}"):
                name = entry.name
                try:
                    if name[0] == ".":
                        continue
                    if name.endswith(_NOTE_ENDINGS) and entry.is_file(follow_symlinks=False):
                        stamps[name] = stamp(name, entry.stat())
                    elif entry.is_dir(follow_symlinks=False) and not ignore.skips(folder + name, folder=True):
                        name.encode()
                        folders.append(f"{folder}{name}/")
                except PermissionError:  # the folder can be listed, and not entered
                    raise
                except (OSError, UnicodeEncodeError):  # gone since the listing, or a name that is not text
                    continue
        except PermissionError:
            closed.append(folder or "./")
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError:
            yield folder, None
            continue
        # The defaults leave out only conflict copies, and one look at all the names tells whether there are any.
        if ignore or is_conflict_copy("\n".join(stamps)):
            stamps = {name: value for name, value in stamps.items() if not ignore.skips(folder + name)}
        yield folder, stamps

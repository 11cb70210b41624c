"""How names compare, and which file a name is kept in."""

import re
import unicodedata
from typing import get_args

from memkraft.results import MemoryStatus, Tier

FACTS = "facts/"
MEMORIES = "memories/"
CONTEXT = {"channel": "context/channels/", "task": "context/tasks/", "agent": "context/agents/"}
ARCHIVE = ".memkraft/archive/"
EPISODES = "episodes/"
IMPORTED = "imported/"
# Each folder in it is laid out like the top, for one scope's own facts, context files and notes.
SCOPES = "scopes/"
SHARED_EPISODE, PRIVATE_EPISODE = ".chat.md", ".local.md"
MANAGED = (FACTS, MEMORIES, EPISODES, SCOPES, *CONTEXT.values())
HISTORY = ".memkraft/history/"
DECAY = ".memkraft/decay.jsonl"
MARKS = ".memkraft/marks/"
PRIVATE_MARK = ".local.json"
LOCAL = ".memkraft/local"
TOLD = f"{LOCAL}/told.jsonl"
LEARNING = f"{LOCAL}/learning.json"
SNAPSHOT = f"{LOCAL}/view.html"
CACHE = ".memkraft/cache"
TIERS: tuple[Tier, ...] = get_args(Tier)
STATUSES: tuple[MemoryStatus, ...] = get_args(MemoryStatus)
# The statuses by which a note says that it no longer holds. A withdrawn note never held, so it replaces nothing.
WITHDRAWN = ("retracted", "rejected", "withdrawn")
RETIRED = ("superseded", "deprecated", "obsolete", *WITHDRAWN)
# The scope of a file whose properties cannot be read. No scope is blank, so no filter lets it in.
UNREADABLE = "\n"

# Windows cannot create these, with any extension. They are avoided everywhere, since folders travel.
_DEVICES = {"con", "prn", "aux", "nul", "conin$", "conout$"} | {
    port + digit for port in ("com", "lpt") for digit in "0123456789¹²³"
}
_KINDS = {FACTS: "facts"} | {folder: kind for kind, folder in CONTEXT.items()}


def fold(name: str) -> str:
    """The form in which names are compared: NFC, case folded, white space collapsed."""
    if not name.isascii():
        name = unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())
    return " ".join(name.lower().split())


def tidy(name: str) -> str:
    """A name as it is shown: NFC, with white space collapsed."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def link_key(name: str) -> str:
    return fold(name).removesuffix(".md")


def stem(path: str) -> str:
    leaf = path.rpartition("/")[2]
    return leaf[:-3] if leaf[-3:].lower() == ".md" else leaf


def kind_of(path: str) -> str:
    """facts, channel, task or agent for the files we append to; otherwise note."""
    return _KINDS.get(unscoped(path[: path.rfind("/") + 1]), "note")


def own_folder(scope: str | None) -> str:
    """Where a scope keeps its own facts, context files and notes; "" for what is shared."""
    return f"{SCOPES}{id_file(scope)}/" if scope else ""


def folder_scope(path: str) -> str | None:
    """The name of the scope's folder that a path lies in. It is the scope of a log there that names none."""
    return own.split("/")[1] if (own := unarchived(path)).startswith(SCOPES) else None


def unscoped(path: str) -> str:
    """A path without its scope's own folder."""
    return path.split("/", 2)[-1] if path.startswith(SCOPES) else path


def is_log(path: str) -> bool:
    """Whether the file only grows, by appends and merges. No size may keep such a file from being used."""
    return path == DECAY or path.startswith((HISTORY, MARKS)) or kind_of(unarchived(path)) != "note"


def is_private(path: str) -> bool:
    """Whether a file stays out of git: captured talk and its lessons, a mark, an imported rule file, or a copy."""
    folder, _, leaf = unarchived(path).rpartition("/")
    is_ours = unscoped(f"{folder}/").startswith((EPISODES, MARKS, IMPORTED, MEMORIES, FACTS))
    return is_ours and bool(re.search(r"\.local[^a-z]", leaf)) and not leaf.endswith(SHARED_EPISODE)


def kept_private(path: str) -> str:
    """The path of a file's twin that stays out of git."""
    return path[:-3] + PRIVATE_EPISODE


def ignore_rules(path: str) -> tuple[str, list[str]]:
    """The file and the lines that keep a private file out of git, with copies such as `a.local 2.md`."""
    return f"{path.rpartition('/')[0]}/.gitignore", ["*.local[!a-z]*", f"!*.local*{SHARED_EPISODE}"]


def is_memory_id(text: str) -> bool:
    return bool(re.fullmatch(r"m-[0-9a-f]{10}", text))


def digest(text: str, length: int = 10) -> str:
    import hashlib

    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:length]


def slug(text: str, length: int = 48) -> str:
    """The readable part of a file name."""
    kept = "".join(c if c.isalnum() or c == "_" or unicodedata.category(c)[0] == "M" else " " for c in text)
    return "-".join(kept.split())[:length].encode()[:150].decode(errors="ignore").strip("-")


def _fits(name: str, length: int) -> bool:
    return len(name) <= length and len(name.encode()) <= 240 and name.split(".")[0].lower() not in _DEVICES


def _hashed(readable: str, exact: str) -> str:
    # No plain name holds "--", so a hashed name never meets a plain one.
    return f"{slug(readable) or 'x'}--{digest(exact)}"


def name_file(name: str) -> str:
    """The file stem for an entity or scope. Names that fold alike share it."""
    key = fold(name)
    if re.fullmatch(r"\w+(?:[ -]\w+)*", key) and _fits(key, 80):
        return key.replace(" ", "-")
    return _hashed(key, key)


def id_file(exact: str) -> str:
    """The file stem for an exact id. Ids that differ only in case or composition get different files."""
    if exact == fold(exact) and re.fullmatch(r"\w+(?:[.-]\w+)*", exact) and _fits(exact, 80):
        return exact
    return _hashed(unicodedata.normalize("NFC", exact), exact)


def scope_folders(scope: str) -> list[str]:
    """Where a scope's memories, its conversations and its other files are put."""
    return [*(f"{top}{name_file(scope)}/" for top in (MEMORIES, EPISODES)), own_folder(scope)]


def memory_file(text: str, memory_id: str) -> str:
    words = slug(fold(re.sub(r"^\[[^\]]*\]", "", text[:200])), 40)
    return f"{words or 'memory'}-{memory_id[2:]}.md"


def facts_path(entity: str, scope: str | None = None) -> str:
    return f"{own_folder(scope)}{FACTS}{name_file(entity)}.md"


def entity_of(path: str) -> str:
    """What the facts files of one entity have in common: the stem of the shared one."""
    return stem(path).removesuffix(".local")


def context_path(kind: str, exact: str, scope: str | None = None) -> str:
    return f"{own_folder(scope)}{CONTEXT[kind]}{id_file(exact)}.md"


def note_path(name: str) -> tuple[str, bool]:
    """Where a new note goes, and whether that path spells its name. `/` separates folders."""
    name = unicodedata.normalize("NFC", name.strip())
    if name[-3:].lower() == ".md":
        name = name[:-3]
    *folders, leaf = name.split("/")
    if len(folders) > 20 or not all(map(_portable, folders)):
        folders, leaf = [], name
    if _portable(leaf):
        return "/".join([*folders, leaf]) + ".md", True
    return "/".join([*folders, _hashed(fold(leaf), fold(leaf))]) + ".md", False


def _portable(part: str) -> bool:
    """Whether every system can store this path segment and a wikilink can spell it."""
    return (
        part == part.strip(". ") != ""
        and part.isprintable()
        and not re.search(r'[<>:"/\\|?*#^\[\]]', part)
        and _fits(part, 120)
    )


def history_folder(path: str) -> str:
    """Where the lines go that leave a log."""
    return HISTORY + unarchived(path).removeprefix(".memkraft/").rpartition(".")[0]


def origin(path: str) -> str:
    """The file that a tombstone was, or that a file of the history comes from; any other path as it is."""
    if not path.startswith(HISTORY):
        return unarchived(path)
    log = path[len(HISTORY) :].rpartition("/")[0]
    return DECAY if log == "decay" else f"{log}.md"


def archived(path: str, generation: int = 1) -> str:
    """Where a tombstone is kept. Later tombstones of the same path are numbered."""
    return ARCHIVE + (path if generation == 1 else f"{path[:-3]}.~{generation}~{path[-3:]}")


def unarchived(path: str) -> str:
    """A tombstone's original path; any other path as it is."""
    return re.sub(r"\.~\d+~(?=...$)", "", path[len(ARCHIVE) :]) if path.startswith(ARCHIVE) else path

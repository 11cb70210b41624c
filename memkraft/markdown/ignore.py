"""Which files are notes: `.memkraftignore`, written like `.gitignore`, over defaults and editors' settings."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from memkraft.markdown.names import ARCHIVE, MANAGED

PATH = ".memkraftignore"
# Dependencies, and the backups of Logseq, Synology, Windows and macOS.
_NO_NOTES = re.compile(
    r"(?:^|/)(?:node_modules|bower_components|site-packages|__pycache__|venv/lib|logseq/(?:bak|version-files)"
    r"|lost\+found|@eaDir|#recycle|\$RECYCLE\.BIN|__MACOSX)$"
)
# As Syncthing, Dropbox, Nextcloud, Obsidian Sync and Seafile name them.
_CONFLICT_COPY = (
    r"(?im)\.sync-conflict-\d{8}-\d{6}|\([^()/]*conflicted copy[^()/]*\)|_conflict-\d{8}-\d{6}|\(SFConflict "
)
_OBSIDIAN, _TEMPLATES = (
    ".obsidian/app.json",
    (".obsidian/templates.json", ".obsidian/plugins/templater-obsidian/data.json"),
)
SETTINGS = (PATH, _OBSIDIAN, *_TEMPLATES)
_TEMPLATE_FOLDER = re.compile(r"(?i)(?:^|/)[\W\d_]*+templates?/")


def copied_from(path: str) -> str | None:
    """The file of which a sync service's conflict copy is a copy; None for any other file."""
    start = path.rfind("/") + 1
    suffix = re.search(_CONFLICT_COPY, path[start:]) if "onflict" in path else None
    return path[: start + suffix.start()].rstrip() + path[path.rfind(".") :] if suffix else None


def is_conflict_copy(path: str) -> bool:
    return copied_from(path) is not None


class Ignore:
    def __init__(self, text: str = "", excluded: Iterable[str] = ()) -> None:
        """`excluded` are Obsidian's excluded files: each the start of a path, or a /regular expression/."""
        self._excluded: list[re.Pattern[str]] = []
        for entry in excluded:
            is_pattern = len(entry) > 2 and entry[0] == entry[-1] == "/"
            with suppress(re.error, RecursionError, OverflowError):
                self._excluded.append(re.compile(entry[1:-1] if is_pattern else f"^{re.escape(entry)}", re.IGNORECASE))
        self._hidden: dict[str, bool] = {}  # by folder
        self._rules: list[tuple[bool, bool, list[str]]] = []
        for line in map(str.strip, text.split("\n")):
            if line.strip("!/") and not line.startswith("#"):
                pattern = line.removeprefix("!").removeprefix("\\")
                parts = pattern.strip("/").split("/")
                anywhere = "/" not in pattern.rstrip("/")
                self._rules.append((line[0] != "!", line[-1] == "/", ["**", *parts] if anywhere else parts))

    def __bool__(self) -> bool:
        """Whether there is any rule beyond the defaults."""
        return bool(self._rules or self._excluded)

    def skips(self, path: str, *, folder: bool = False) -> bool:
        """Whether this entry is ignored, given that its parent folder is not. The user's own rules come first."""
        if path.startswith(ARCHIVE):
            return not folder and is_conflict_copy(path)
        for ignores, folders_only, pattern in reversed(self._rules):  # the last line that matches decides
            if (folder or not folders_only) and _matches(pattern, path.split("/")):
                return ignores
        if not folder and is_conflict_copy(path):
            return True
        # Someone who hides our folders from their editor does not mean to hide them from their agents.
        if (path + "/").startswith(MANAGED) or path == "context":
            return False
        if folder:
            return bool(_NO_NOTES.search(path)) or any(rule.search(path + "/") for rule in self._excluded)
        return any(rule.search(path) for rule in self._excluded if not rule.search(path[: path.rfind("/") + 1]))

    def hides(self, path: str) -> bool:
        """Whether a file is left out of the index: by its name, a dot-folder, or a pattern."""
        parts = path.removeprefix(ARCHIVE).split("/")
        if path[-3:].lower() != ".md" or any(part[:1] == "." for part in parts):
            return True
        if path.startswith(ARCHIVE):
            return self.skips(path)
        folder = path.rpartition("/")[0]
        if folder not in self._hidden:
            self._hidden[folder] = any(self.skips("/".join(parts[:n]), folder=True) for n in range(1, len(parts)))
        return self._hidden[folder] or self.skips(path)


def _matches(pattern: list[str], parts: list[str]) -> bool:
    reached = {0}
    for piece in pattern:
        if piece == "**":
            reached = set(range(min(reached), len(parts) + 1)) if reached else reached
        else:
            reached = {at + 1 for at in reached if at < len(parts) and fnmatchcase(parts[at], piece)}
    return len(parts) in reached


def _settings(text: str) -> dict[str, Any]:
    """An editor's damaged settings are the editor's to complain about."""
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(text), dict):
            return found
    return {}


class Conventions:
    def __init__(self, read: Callable[[str], str] = lambda path: "") -> None:
        """`read` gives the text of one of SETTINGS, or "" if there is none."""
        excluded = _settings(read(_OBSIDIAN)).get("userIgnoreFilters")
        filters = [item for item in excluded if isinstance(item, str) and item] if isinstance(excluded, list) else []
        self.ignore = Ignore(read(PATH), filters)
        named = (
            _settings(read(path)).get(key) for path, key in zip(_TEMPLATES, ("folder", "templates_folder"), strict=True)
        )
        self._templates = tuple(
            f"{folder.strip('/')}/" for folder in named if isinstance(folder, str) and folder.strip("/")
        )

    def is_template(self, path: str) -> bool:
        """In the folder that Obsidian names for templates, or in one that is called so."""
        return path.startswith(self._templates) or bool(_TEMPLATE_FOLDER.search(path))

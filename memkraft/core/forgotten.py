"""What a person has had erased. It is known again by digests of its ids, so no capture or merge brings it back."""

from collections.abc import Iterable

from memkraft.core import marks
from memkraft.core.workspace import Workspace
from memkraft.markdown import names


def digest(*parts: object) -> str:
    return names.digest(repr(parts), 12)


def exact(scope: str) -> str:
    """A scope as a mark names it. The marks of release 0.3.0 have the folded name, for all its spellings."""
    return f"= {scope}"


class Forgotten:
    """Several marks of forgetting, read as one. In a mark, `things` and `turns` are digests between spaces."""

    def __init__(self, found: Iterable[marks.Fields]) -> None:
        self._things: dict[str, int] = {}  # when each was last forgotten
        self._turns: set[str] = set()
        self._until: dict[str, int] = {}
        self.strings = 0  # how many were replaced
        self.latest = 0
        for mark in sorted(found, key=lambda mark: mark["at"]):
            self.latest = mark["at"]
            self._things |= dict.fromkeys(mark.get("things", "").split(), mark["at"])
            self._turns.update(mark.get("turns", "").split())
            self.strings += mark.get("strings", 0)
            for scope, instant in mark.get("until", {}).items():
                self._until[scope] = max(instant, self._until.get(scope, 0))

    def when(self, *parts: object, scope: str | None = None) -> int:
        """When a thing was forgotten; 0 if never.

        The parts are "file", "memory", "source" or "talk" and a name, or "scope" alone. Some go with a `scope`.
        """
        if not self._things:
            return 0
        endings = [()] if scope is None else [(exact(scope),), (names.fold(scope),)]
        return max(self._things.get(digest(*parts, *ending), 0) for ending in endings)

    def until(self, scope: str) -> int:
        """The instant up to which nothing is captured in a scope."""
        spellings = (exact(scope), names.fold(scope), exact("*"), "*")
        return max(self.when("scope", scope=scope), *(self._until.get(digest(name), 0) for name in spellings))

    def has_source(self, turn_id: str, scope: str | None) -> bool:
        """Whether a turn that something was learned from is forgotten in its scope."""
        return bool(self._turns) and digest(turn_id, scope) in self._turns

    def has_turn(self, key: str) -> bool:
        return bool(self._turns) and digest(key) in self._turns


def of(space: Workspace) -> Forgotten:
    return space.cached(names.MARKS + marks.FORGOTTEN, lambda: Forgotten(marks.every(space, marks.FORGOTTEN).values()))

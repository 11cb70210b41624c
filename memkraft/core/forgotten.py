"""What a person has had erased. It is known again by digests of its ids, so no capture or merge brings it back."""

from collections.abc import Iterable

from memkraft.core import marks
from memkraft.core.workspace import Workspace
from memkraft.markdown import names


def digest(*parts: object) -> str:
    return names.digest(repr(parts), 12)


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

    def when(self, *parts: object) -> int:
        """When a thing was forgotten; 0 if never.

        The parts are "file", "memory", "source", "scope" or "talk", and a name; for talk, perhaps its scope too.
        """
        return self._things.get(digest(*parts), 0) if self._things else 0

    def until(self, scope: str) -> int:
        """The instant up to which nothing is captured in a folded scope."""
        return max(self.when("scope", scope), *(self._until.get(digest(name), 0) for name in (scope, "*")))

    def has_turn(self, key: str) -> bool:
        return bool(self._turns) and digest(key) in self._turns


def of(space: Workspace) -> Forgotten:
    return space.cached(names.MARKS + marks.FORGOTTEN, lambda: Forgotten(marks.every(space, marks.FORGOTTEN).values()))

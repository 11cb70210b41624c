"""The calls on decay and tombstones."""

from collections.abc import Mapping

from memkraft import decay, limits
from memkraft.core.mixin import Base, Name
from memkraft.errors import quoted
from memkraft.results import DecayEntry

_CRITERIA = ("older_than_days", "weight_gt", "access_count_lt")


class DecayMixin(Base):
    def decay_apply(self, memory_id: Name, *, decay_rate: float = 0.5) -> DecayEntry:
        """Multiply the note's weight, and so its search score, by `1 - decay_rate`. The note is not touched."""
        return self._write(decay.weights.apply, memory_id, _rate(decay_rate))

    def decay_run(
        self, *, criteria: Mapping[str, float] | None = None, decay_rate: float = 0.5, dry_run: bool = False
    ) -> list[DecayEntry]:
        """Decay every note outside core that meets all `criteria`: older_than_days, weight_gt, access_count_lt."""
        return decay.weights.run(self._space, _criteria(criteria), _rate(decay_rate), dry_run=dry_run)

    def decay_list(self, *, below_threshold: float = 1.0, include_tombstoned: bool = False) -> list[DecayEntry]:
        """What weighs strictly less than the threshold, lightest first."""
        return decay.weights.listing(self._space, limits.number("below_threshold", below_threshold), include_tombstoned)

    def decay_tombstone(self, memory_id: Name) -> DecayEntry:
        """Take a note out of search, links and the working set. A fact's id retracts only that fact."""
        return self._write(decay.tombstones.tombstone, memory_id)

    def decay_restore(self, memory_id: Name) -> DecayEntry:
        """Reset the weight, and bring a tombstone back byte for byte at its old path. Never overwrites."""
        return self._write(decay.tombstones.restore, memory_id)

    def decay_is_tombstoned(self, memory_id: Name) -> bool:
        """Whether the name belongs to a tombstone, or a retracted fact, and to nothing live."""
        return decay.tombstones.is_tombstoned(self._space, self._name("memory_id", memory_id))


def _rate(rate: object) -> float:
    if isinstance(rate, bool) or not isinstance(rate, int | float) or not 0 < rate < 1:
        raise limits.refusal("decay_rate", f"cannot be {quoted(rate)}; pass a number between 0 and 1, such as 0.5.")
    return rate


def _criteria(criteria: object) -> dict[str, float]:
    if not isinstance(criteria, Mapping | None):
        raise limits.refusal("criteria", f"cannot be {quoted(criteria)}; pass a dict like {{'older_than_days': 90}}.")
    given = (criteria or {}).items()
    return {limits.choice("A criterion", name, _CRITERIA): limits.number(name, value) for name, value in given}

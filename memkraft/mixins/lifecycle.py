from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from memkraft import limits
from memkraft.errors import quoted
from memkraft.formats.names import TIERS
from memkraft.mixins.base import Base, Name
from memkraft.services import lifecycle

if TYPE_CHECKING:
    from memkraft.results import DecayEntry, TierChange, TierEntry

_CRITERIA = ("older_than_days", "weight_gt", "access_count_lt")


class LifecycleMixin(Base):
    def tier_set(self, memory_id: Name, *, tier: str) -> TierChange:
        """Set `tier` in the note's frontmatter. No other byte changes."""
        return self._write(lifecycle.tiers.set_tier, memory_id, limits.choice("tier", tier, TIERS))

    def tier_promote(self, memory_id: Name) -> TierChange:
        """One step towards core."""
        return self._write(lifecycle.tiers.shift, memory_id, -1)

    def tier_demote(self, memory_id: Name) -> TierChange:
        """One step towards archival."""
        return self._write(lifecycle.tiers.shift, memory_id, 1)

    def tier_of(self, memory_id: Name) -> str:
        """The note's tier: `recall` if it has none, or does not exist."""
        return lifecycle.tiers.tier_of(self._space, self._name("memory_id", memory_id))

    def tier_touch(self, memory_id: Name) -> TierEntry:
        """Count an access, in this machine's log and not in the note."""
        return lifecycle.tiers.touch(self._space, memory_id)

    def tier_list(self, *, tier: str | None = None) -> list[TierEntry]:
        """Core, then recall, then archival notes; within a tier, the last accessed first."""
        return lifecycle.tiers.listing(self._space, TIERS if tier is None else [limits.choice("tier", tier, TIERS)])

    def working_set(self, *, limit: int = 10) -> list[TierEntry]:
        """All of core, even past `limit`, filled up to `limit` with the last accessed recall notes."""
        return lifecycle.tiers.working_set(self._space, limits.whole("limit", limit))

    def decay_apply(self, memory_id: Name, *, decay_rate: float = 0.5) -> DecayEntry:
        """Multiply the note's weight, and so its search score, by `1 - decay_rate`. The note is not touched."""
        return self._write(lifecycle.decay.apply, memory_id, _rate(decay_rate))

    def decay_run(
        self, *, criteria: Mapping[str, float] | None = None, decay_rate: float = 0.5, dry_run: bool = False
    ) -> list[DecayEntry]:
        """Decay every note outside core that meets all `criteria`: older_than_days, weight_gt, access_count_lt."""
        return lifecycle.decay.run(self._space, _criteria(criteria), _rate(decay_rate), dry_run=dry_run)

    def decay_list(self, *, below_threshold: float = 1.0, include_tombstoned: bool = False) -> list[DecayEntry]:
        """What weighs strictly less than the threshold, lightest first."""
        return lifecycle.decay.listing(
            self._space, limits.number("below_threshold", below_threshold), include_tombstoned
        )

    def decay_tombstone(self, memory_id: Name) -> DecayEntry:
        """Take a note out of search, links and the working set. A fact's id retracts only that fact."""
        return self._write(lifecycle.tombstones.tombstone, memory_id)

    def decay_restore(self, memory_id: Name) -> DecayEntry:
        """Reset the weight, and bring a tombstone back byte for byte at its old path. Never overwrites."""
        return self._write(lifecycle.tombstones.restore, memory_id)

    def decay_is_tombstoned(self, memory_id: Name) -> bool:
        """Whether the name belongs to a tombstone, or a retracted fact, and to nothing live."""
        return lifecycle.tombstones.is_tombstoned(self._space, self._name("memory_id", memory_id))


def _rate(rate: object) -> float:
    if isinstance(rate, bool) or not isinstance(rate, int | float) or not 0 < rate < 1:
        raise limits.refusal("decay_rate", f"cannot be {quoted(rate)}; pass a number between 0 and 1, such as 0.5.")
    return rate


def _criteria(criteria: object) -> dict[str, float]:
    if not isinstance(criteria, Mapping | None):
        raise limits.refusal("criteria", f"cannot be {quoted(criteria)}; pass a dict like {{'older_than_days': 90}}.")
    given = (criteria or {}).items()
    return {limits.choice("A criterion", name, _CRITERIA): limits.number(name, value) for name, value in given}

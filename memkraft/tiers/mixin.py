"""The calls on tiers."""

from memkraft import limits, tiers
from memkraft.core.mixin import Base, Name
from memkraft.markdown.names import TIERS
from memkraft.results import Tier, TierChange, TierEntry


class TiersMixin(Base):
    def tier_set(self, memory_id: Name, *, tier: Tier) -> TierChange:
        """Set `tier` in the note's frontmatter. No other byte changes."""
        return self._write(tiers.placing.set_tier, memory_id, limits.choice("tier", tier, TIERS))

    def tier_promote(self, memory_id: Name) -> TierChange:
        """One step towards core."""
        return self._write(tiers.placing.shift, memory_id, -1)

    def tier_demote(self, memory_id: Name) -> TierChange:
        """One step towards archival."""
        return self._write(tiers.placing.shift, memory_id, 1)

    def tier_of(self, memory_id: Name) -> Tier:
        """The note's tier: `recall` if it has none, or does not exist."""
        return tiers.placing.tier_of(self._space, self._name("memory_id", memory_id))

    def tier_touch(self, memory_id: Name) -> TierEntry:
        """Count an access, in this machine's log and not in the note."""
        return tiers.placing.touch(self._space, memory_id)

    def tier_list(self, *, tier: Tier | None = None) -> list[TierEntry]:
        """Core, then recall, then archival notes; within a tier, the last accessed first."""
        return tiers.placing.listing(self._space, TIERS if tier is None else [limits.choice("tier", tier, TIERS)])

    def working_set(self, *, limit: int = 10) -> list[TierEntry]:
        """All of core, even past `limit`, filled up to `limit` with the last accessed recall notes."""
        return tiers.placing.working_set(self._space, limits.whole("limit", limit))

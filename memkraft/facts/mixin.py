"""The calls on facts."""

from memkraft import facts, limits
from memkraft.core.mixin import Base, Name, Time
from memkraft.results import AddedFact, Entity, Fact


class FactsMixin(Base):
    def fact_add(
        self,
        entity: str,
        key: str,
        value: object,
        *,
        valid_from: Time = None,
        valid_to: Time = None,
        recorded_at: Time = None,
        source: str | None = None,
        multi: bool = False,
        replace_later: bool = False,
    ) -> AddedFact:
        """Record that `key` has `value`. Earlier values stay on record, and hold for their own periods.

        `multi` lets the key's values hold side by side. `replace_later` also overrides values that start later.
        """
        return self._write(
            facts.changes.add,
            entity,
            key,
            value,
            since=self._when("valid_from", valid_from),
            until=self._when("valid_to", valid_to),
            recorded=self._when("recorded_at", recorded_at),
            source=source,
            multi=bool(multi),
            replace_later=replace_later,
        )

    def fact_values(self, entity: str, key: str, *, as_of: Time = None, known_at: Time = None) -> list[Fact]:
        """Every value that held at `as_of` (default now), going by what was recorded by `known_at`."""
        when, known = self._when("as_of", as_of), self._when("known_at", known_at)
        return facts.sheets.values(self._space, limits.name("entity", entity), limits.name("key", key), when, known)

    def fact_at(self, entity: str, key: str, *, as_of: Time = None, known_at: Time = None) -> Fact | None:
        """As `fact_values`, but one value: of several, the newest."""
        return next(reversed(self.fact_values(entity, key, as_of=as_of, known_at=known_at)), None)

    def fact_history(self, entity: str, key: str | None = None, *, known_at: Time = None) -> list[Fact]:
        """Each value that was asserted and not retracted, oldest record first, with its end as then known."""
        name, known = limits.name("entity", entity), self._when("known_at", known_at)
        return facts.sheets.history(self._space, name, limits.optional_name("key", key), known)

    def fact_list(self, entity: str) -> list[Fact]:
        """The history of all the entity's keys. `current` marks what holds now."""
        return self.fact_history(entity)

    def fact_keys(self, entity: str) -> list[str]:
        """The keys that have a value at any time, sorted."""
        return facts.sheets.keys(self._space, limits.name("entity", entity))

    def fact_invalidate(
        self, entity: str, key: str, *, invalid_at: Time = None, recorded_at: Time = None, value: object = None
    ) -> int:
        """End the key's values, or just `value`. `invalid_at` is the last valid day or instant; default at once.

        Returns how many values were ended.
        """
        name, field = limits.name("entity", entity), limits.name("key", key)
        last, recorded = self._when("invalid_at", invalid_at), self._when("recorded_at", recorded_at)
        return self._write(facts.changes.end, name, field, value, last, recorded)

    def fact_retract(self, entity: str, key: str, value: object) -> int:
        """Record that `value` was never true. Returns how many assertions of it were withdrawn."""
        return self._write(facts.changes.retract, limits.name("entity", entity), limits.name("key", key), value)

    def entity_list(self) -> list[Entity]:
        """The people and things that have facts, by name."""
        return facts.sheets.entities(self._space)

    def brief(self, name: Name) -> str:
        """One entity's note, current facts, timeline and backlinks, as markdown that is safe in a prompt."""
        return facts.brief.brief(self._space, self._name("name", name))

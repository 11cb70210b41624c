"""What the prompt hook and the tool hook work from, and what they give."""

from typing import NamedTuple

from memkraft.core import Workspace
from memkraft.core.gate import UNASKED, Gate
from memkraft.index.rows import Role
from memkraft.talk.hooks.shown import Shown
from memkraft.talk.messages import PREAMBLE
from memkraft.text import budget, times


class Moment(NamedTuple):
    """A point in a conversation."""

    space: Workspace
    scopes: tuple[str, ...]
    conversation: str
    shown: Shown

    def talk(self, gate: Gate) -> Gate | None:
        """The gate to the talk that may be quoted, if any."""
        is_wanted = self.space.store.config.quote_talk and gate.has_talk()
        return gate.admitting(UNASKED._replace(talk=True)) if is_wanted else None

    def own_files(self, gate: Gate) -> set[int]:
        return {row.number for _, _, row in gate.keyed([self.conversation], Role.EPISODE)}

    def day(self, instant: int) -> str:
        return times.day_of(instant, self.space.zone)


class Offer(NamedTuple):
    title: str
    bullets: list[budget.Bullet]
    why: str  # for the person who reads the log


class Addition(NamedTuple):
    text: str = ""
    why: str = ""


def addition(moment: Moment, offers: list[Offer], tokens: int) -> Addition:
    """As much of the `offers` as fits. If some must go, the last go first."""
    offers = [offer for offer in offers if offer.bullets]
    titles = [offer.title for offer in offers]
    sections = [budget.Section(offer.title, offer.bullets) for offer in offers]
    block = budget.assemble(sections, tokens - len(PREAMBLE) // 4 - 1, titles.index)
    moment.shown.add(block.ids)
    if not block.text:
        return Addition()
    return Addition(f"{PREAMBLE}\n\n{block.text}", "; ".join(offer.why for offer in offers))

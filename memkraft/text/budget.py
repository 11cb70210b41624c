"""Fit sections of stored text into a hard budget. Sizes are in quarter tokens (see `render.cost`)."""

import zlib
from collections.abc import Callable
from typing import NamedTuple

from memkraft.text import render

_LEAST_SHARE, _LEAST_BULLET, _NOTICE = 110, 48, 32


class Bullet(NamedTuple):
    """One bullet. `label` is ours, or already made safe; `text` is stored text. Low `rank` stays longest."""

    label: str
    text: str = ""
    rank: float = 0
    trust: str | None = None
    source: str | None = None
    keep_end: bool = False
    fetchable: bool = False  # the label is an id, by which the whole text can be read
    id: str | None = None  # of the note or memory that it shows
    cites: str = ""  # the task or exchange that it shows in part
    quote: str = ""  # the user's own words within `text`
    paths: tuple[str, ...] = ()  # of the files that it shows
    parts: tuple[str, ...] = ()  # keys for the lines that it is made of, where each may be given alone
    version: str = ""  # of what it shows, where label and text also depend on who reads them

    @property
    def key(self) -> str:
        """The same for as long as it says the same."""
        return f"{zlib.crc32(ascii(self.version or (self.label, self.text)).encode()):08x}"

    def whole(self) -> str:
        return self._with(self.text)

    def _with(self, text: str) -> str:
        return " ".join(filter(None, ["-", self.label, render.stored(text, self.trust, self.source)])).rstrip() + "\n"

    def within(self, room: int) -> str | None:
        """The bullet, cut to `room` if need be. The text is cut before it is fenced, so a fence always closes."""
        size = room
        while size > 0:
            step = -1 if self.keep_end else 1
            kept = render.clip(self.text[::step], size)[::step]
            shown = self._with(kept)
            if self.fetchable and kept != self.text and room > _LEAST_BULLET * 4:
                cut = len(self.text) - len(kept) + 1
                shown += f"  _{cut:,} of {len(self.text):,} characters cut; get_memory reads the rest._\n"
            over = render.cost(shown) - room
            if over <= 0:
                return shown
            size = min(size, render.cost(kept))
            size = max(size - over, size // 2)  # escapes may be most of what is over
            if size < 16:
                break
        return None


class Block(NamedTuple):
    text: str
    bullets: list[Bullet]  # that it shows, whole or cut

    @property
    def ids(self) -> list[str]:
        return [bullet.id for bullet in self.bullets if bullet.id]


class Section(NamedTuple):
    title: str
    bullets: list[Bullet]
    unlisted: int = 0  # left out before the budget was looked at

    def whole(self) -> str:
        return f"## {self.title}\n" + "".join(bullet.whole() for bullet in self.bullets)

    def need(self, cap: int) -> int:
        total = len(self.title) + 5 + _NOTICE * bool(self.unlisted)
        for bullet in self.bullets:
            total += render.cost(bullet._replace(text=bullet.text[:cap]).whole())
            if total > cap:
                break
        return total

    def within(self, room: int, *, crowded: bool) -> Block:
        heading = f"## {self.title}\n"
        room -= len(heading) + 1 + _NOTICE * (crowded or bool(self.unlisted))
        order = sorted(range(len(self.bullets)), key=lambda at: self.bullets[at].rank)
        shown: dict[int, str] = {}
        for done, at in enumerate(order):
            # One long bullet must not push out all the others.
            reserve = sum(
                min(len(self.bullets[i].label) + len(self.bullets[i].text) + 8, room // 5)
                for i in order[done + 1 : done + 4]
            )
            bullet = self.bullets[at]
            text = (crowded and bullet.within(max(room - reserve, min(room, _LEAST_BULLET * 2)))) or bullet.within(room)
            if not text:
                break
            shown[at] = text
            room -= render.cost(text)
        left = len(self.bullets) - len(shown) + self.unlisted
        notice = f"_{left} more left out._\n" if left else ""
        return Block(
            heading + "".join(shown[at] for at in sorted(shown)) + notice + "\n", [self.bullets[at] for at in shown]
        )


def assemble(sections: list[Section], budget: int, priority: Callable[[str], int] = lambda title: 0) -> Block:
    """Each section is sure of an equal share, and what a short one leaves goes to the longer ones.

    When even small shares do not fit, those with the highest `priority` number go, and the block says so.
    """
    room = budget * 4
    sections = [section for section in sections if section.bullets or section.unlisted]
    needs = {section.title: section.need(room) for section in sections}
    kept = sorted(sections, key=lambda section: priority(section.title))
    notice = ""
    while kept and sum(min(needs[section.title], _LEAST_SHARE) for section in kept) + len(notice) > room:
        kept.pop()
        notice = f"_{len(sections) - len(kept)} sections left out._\n"
    room -= len(notice)
    shown = {}
    for done, section in enumerate(sorted(kept, key=lambda section: needs[section.title])):
        share = room // (len(kept) - done)
        shown[section.title] = section.within(share, crowded=needs[section.title] > share)
        room -= render.cost(shown[section.title].text)
    blocks = [shown[section.title] for section in sections if section.title in shown]
    text = "".join(block.text for block in blocks) + (notice if room >= 0 else "")
    bullets = [bullet for block in blocks for bullet in block.bullets]
    return Block(text.removesuffix("\n") if text.endswith("\n\n") else text, bullets)

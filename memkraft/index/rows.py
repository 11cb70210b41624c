"""What goes into the index's queries, and what comes out."""

import json
from collections.abc import Collection
from datetime import date, timedelta, timezone
from enum import IntEnum
from typing import NamedTuple, TypedDict, cast

from memkraft.results import Tier

# Kinds of file. Tombstones and the agents' logs are no knowledge.
PROSE = ("note", "memory")
KNOWLEDGE = (*PROSE, "facts")
LIVE = (*KNOWLEDGE, "episode", "channel", "task", "agent")
# The status of an episode: a record of talk, which nobody has confirmed or doubted.
SAID = "said"
# The kind of an episode that holds a channel's messages.
CHAT = "chat"
_FIRST_DAY = date(1970, 1, 1).toordinal()


class Shelf(IntEnum):
    """Postings are kept apart by shelf, so that a search leaves one out for free, and talk sways no note's score."""

    KNOWLEDGE = 0
    CONTEXT = 1  # tasks, channels and agents
    EPISODES = 2

    @classmethod
    def of(cls, kind: str) -> "Shelf":
        return cls.KNOWLEDGE if kind in KNOWLEDGE else cls.EPISODES if kind == "episode" else cls.CONTEXT


class Role(IntEnum):
    """What a key says about its file."""

    ID = 0
    STEM = 1
    TITLE = 2
    ALIAS = 3
    LINK = 4
    TAG = 5
    SUPERSEDES = 6
    CONTENT = 7  # the digest that an exact repeat of a memory shares
    HOLDER = 8  # the agent that holds an open task
    EPISODE = 9  # the id of the conversation that the file is a part of
    TURN = 10  # the key of one of its turns, or the turn's time and text
    FILE_LINK = 11  # a markdown link
    RECORD = 12  # a decision record's folder and number
    PROMPT_LINE = 13  # a line of one of its long prompts
    EXCHANGE = 14  # the id of one of its turns
    RULE = 15  # the scope of an episode in which a rule is stated
    SOURCE = 16  # where a memory came from, such as a commit
    ERROR = 17  # the signature of an error; spelled: its `Remedy`
    SHORT_PROMPT_LINE = 18  # a line of one of its other prompts of several lines
    MEMBER = 19  # someone on a channel's list of members
    SPEAKERS = 20  # an episode's scope; spelled: the people who speak in it, as JSON
    ENTITY = 21  # what the facts files of one entity have in common
    RESTS_ON = 22  # the id of a turn that a memory, or one of the file's facts, was learned from
    STANDING = 23  # the scope of a preference, or of a memory that always applies
    CUE = 24  # a command, path or word on which a memory is needed
    REMEDY = 25  # the scope of an episode that has one
    OVERRIDES = 26  # the id of another scope's memory that it replaces, but only for those who read its own


NAMES = (Role.ID, Role.STEM, Role.TITLE, Role.ALIAS)
OTHER_NAMES = (Role.TITLE, Role.ALIAS)


class Details(TypedDict, total=False):
    """What is rarely needed of a file, and never filtered by."""

    title: str
    source: str
    kind: str  # the property, as it is written
    updated: int  # when the file itself says that it last changed
    successor: str  # the key of the link or record by which a retired note names what replaced it
    problems: int
    unreadable: bool
    id: str  # of a channel, task, agent or episode
    agent: str  # who holds a task
    description: str  # of a task
    latest: str  # a task's last note
    is_channels: bool  # a task names no scope, so it belongs to its channel
    keys: list[str]  # of an entity, that have a value at any time
    aliases: list[str]  # that its facts give
    members: list[str]  # of a channel
    focus: list[tuple[int, str, str]]  # an agent's last focus in each scope, with its time; "" is no scope
    about: str  # the person whose preference a memory is
    cues: list[str]  # on which it is needed
    occasions: int  # on how many it has come up
    part: int  # of an episode
    turns: int
    exchanges: int
    speakers: list[str]  # the people among them
    resume: tuple[int, int, int]  # a chat's last exchange: its line, and how many turns and rules come before it
    rules: list["Remark"]
    learned: int  # how many turns of its conversation a model has read
    started: int
    earlier_until: int  # the time of the last turn that release 0.2.0 stored in it


class Row(NamedTuple):
    """One indexed file. `kind` is note, memory, facts, episode, channel, task, agent or tombstone."""

    number: int
    path: str
    kind: str
    name: str  # the id that callers use: a memory's own id, otherwise the path
    tier: Tier
    status: str
    scope: str | None
    trust: str | None
    modified: int  # by the file system's clock
    created: int  # by the file's own date, if it has one; otherwise `modified`
    day: int | None  # the date that the file gives itself, as an ordinal
    category: str | None  # a note's `kind` property, folded; a task's status
    packed_details: str | None

    @property
    def details(self) -> Details:
        return cast("Details", json.loads(self.packed_details) if self.packed_details else {})

    @property
    def places(self) -> range:
        """The places of its pieces in the index. An episode has a piece for each exchange, and any other file one."""
        return range(self.number << 16, (self.number << 16) + self.details.get("exchanges", 1))

    @property
    def is_conversation(self) -> bool:
        """Whether the file is a part of a conversation, or the tombstone of one."""
        return self.kind == "episode" or (self.kind == "tombstone" and "turns" in self.details)


class Filter(NamedTuple):
    """Files that meet every condition. An empty one holds for all."""

    kinds: tuple[str, ...] = ()
    scopes: tuple[str, ...] = ()  # files with no scope pass too, unless `shared` is off
    shared: bool = True
    tags: tuple[str, ...] = ()  # all of them; as in Obsidian, `a` also stands for `a/b`
    tiers: tuple[str, ...] = ()
    statuses: tuple[str, ...] = ()
    other_statuses: tuple[str, ...] = ()  # none of these
    trusted: bool = False  # leave out external text
    categories: tuple[str, ...] = ()
    other_than: tuple[str, ...] = ()  # categories
    folder: str = ""
    channel: str | None = None
    since: int | None = None  # `created`, inclusive
    until: int | None = None  # exclusive
    reviewable: bool = False  # saved memories, and notes that have a scope, a status or a trust as those do
    readable: bool | None = None  # whether the file's text and properties could be read
    damaged: bool = False  # only files with a line that cannot be understood
    numbers: Collection[int] | None = None
    paths: Collection[str] | None = None
    after_path: str = ""
    older_than: tuple[int, str] | None = None  # a place in the order NEWEST


class Order(IntEnum):
    ANY = 0
    PATH = 1
    NEWEST = 2  # by `created`, then by path, both falling
    LAST_MODIFIED = 3


class Key(NamedTuple):
    folded: str
    spelled: str
    line: int


class FactPeriods(NamedTuple):
    """When the fact in a passage holds."""

    id: str
    edges: list[int]  # start, end, start, end ...
    last_stamp: int  # of its file


class Said(NamedTuple):
    """A turn of an exchange."""

    start: int  # its first line
    id: str
    speaker: str
    by_user: bool
    at: int
    offset: int  # of the clock where it was said, in seconds

    @property
    def zone(self) -> timezone:
        return timezone(timedelta(seconds=self.offset))

    @property
    def day(self) -> int:
        """As an ordinal, by that clock."""
        return (self.at // 1_000_000 + self.offset) // 86_400 + _FIRST_DAY


class Trait:
    """What can be told of a line of talk before any query. Each is a bit."""

    ACTION = 1
    ANSWER = 2  # of the agent's last words, and no remark along the way
    TYPED = 4  # a person wrote it, and did not paste it
    OPENING = 8  # the first of its turn
    SHORT_REPLY = 16
    SMALL_TALK = 32
    EXACT = 64  # code, a name in backticks, or a command that worked
    QUESTION = 128
    FIGURE = 512
    FIRST_PERSON = 1024
    SECOND_PERSON = 2048
    TIME = 4096  # it says when


class Remark(NamedTuple):
    """A rule that someone stated."""

    text: str
    speaker: str
    at: int
    exchange: str


class Passage(NamedTuple):
    line: int
    role: str  # see `formats.markdown`
    text: str
    terms: list[str]

"""Turn one file's text into what the index keeps of it. Pure."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from datetime import date, tzinfo
from typing import Any

from memkraft import agents, facts, index, talk
from memkraft.errors import MemKraftError
from memkraft.index import contents
from memkraft.index.rows import CHAT, SAID, Details, FactPeriods, Role
from memkraft.markdown import frontmatter, names, scanner, standing, structure
from memkraft.markdown.document import Problem, conflict, decode
from memkraft.text import render, times, tokens

# Properties that steer MemKraft; they are filters, not content.
_OWN = frozenset(
    "id tier status scope trust supersedes kind created date evidence confirmed_at confirmed_by "  # noqa: SIM905
    "title tags tag aliases alias sources keywords updated modified edited_by".split()
)
_OF_MEMORIES = {"author", "source", "quote", "turns", "always", "cues", "about", "again", "overrides"}
_OF_LIVE_FILES = (Role.LINK, Role.FILE_LINK, Role.TAG, Role.HOLDER, Role.ERROR, Role.MEMBER, Role.CUE)
_SUMMARY_CHARS = 600


def content_key(scope: str, text: str) -> str:
    """What an exact repeat of a memory shares with it."""
    return names.digest(f"{names.fold(scope)}\n{names.tidy(text)}", 20)


def target_key(target: str, source: str) -> str:
    return names.link_key(scanner.anchored(target, source))


def _successor(farewell: str, source: str) -> str | None:
    """The key of the link or name that follows "superseded by"."""
    if wikilinks := scanner.links(farewell):
        return target_key(wikilinks[0].target, source)
    if file_links := scanner.file_links(farewell):
        return scanner.file_key(file_links[0].target, source)
    named = re.search(r"(?i)\bby\W+(.*\w)", farewell)
    return named and (_record_key(named[1], source) or names.link_key(named[1]))


def _record_key(name: str, path: str) -> str | None:
    """`ADR-0027` and `0027-use-postgres` are one record, within one folder."""
    number = re.match(r"(?i)(?:adr\W?)?0*(\d{1,6})(?:$|[-_ .]\D)", name)
    return number and f"{path.rpartition('/')[0]}#{number[1]}"


class Extract:
    def __init__(self, path: str, zone: tzinfo, past: Sequence[str] = ()) -> None:
        """`past` are the texts of a task's files in the history."""
        self.path = self.name = path
        self._zone = zone
        self._past = past
        self._before: Details = {}
        self.first_piece = 0
        self.origin = names.unarchived(path)
        self.kind = names.kind_of(self.origin)
        self.tier = "recall"
        self.standing = standing.Standing()
        self.channel: str | None = None
        self.category: str | None = None
        self.created: int | None = None
        self.day: int | None = None
        self.details: Details = {}
        self.keys: dict[tuple[str, Role], tuple[str | None, int]] = {}
        self.blocks: list[structure.Block] = []
        self.extras: list[FactPeriods | None] = []
        self.problems: list[Problem] = []
        self._failure: MemKraftError | None = None
        self._names: list[str] = []
        self._words: dict[int, str] = {}
        self._talk: index.episodes.Indexed | None = None
        self._key(Role.STEM, names.stem(self.origin))

    @classmethod
    def of(
        cls,
        path: str,
        data: bytes | MemKraftError,
        zone: tzinfo,
        past: Sequence[str] = (),
        before: Details | None = None,
    ) -> Extract:
        """A file that cannot be read keeps its name in the index, so that links to it still resolve."""
        extract = cls(path, zone, past)
        extract._before = before or {}
        try:
            if not isinstance(data, bytes):
                raise data
            extract.read(decode(data, path).text)
        except MemKraftError as error:
            extract._failure = error
            extract.standing = standing.of_unreadable()
            extract.details |= {"unreadable": True, "problems": 1}
        return extract

    def warnings(self) -> list[str]:
        if self._failure:
            return [f"Skipped {self._failure}"]
        serious = [problem for problem in self.problems if problem.code != "frontmatter"]
        return [f"{self.path}:{line}: {message}." for line, _, message in serious[:3]]

    def _key(self, role: Role, text: str) -> None:
        key = names.fold(text)
        self.keys[key, role] = (None if key == text else text, 0)

    def _name(self, role: Role, text: str) -> None:
        self._key(role, text[:1000])
        self._names.append(text)

    def read(self, text: str) -> None:
        parsed = frontmatter.parse(text)
        self.standing = standing.read(text, parsed)
        self.problems += filter(None, [*parsed.problems, conflict(text), self.standing.damage])
        self._properties(parsed)
        self._dates(parsed.folded)
        if self.kind in ("note", "memory"):
            self._note(text, parsed)
        elif self.kind == "episode":
            self._episode(parsed)
        elif self.kind == "facts":
            self._facts(text)
            self._between_entries(parsed)
        else:
            self._log(text)
            self._between_entries(parsed)
        if self.origin != self.path:
            self.keys = {key: place for key, place in self.keys.items() if key[1] not in _OF_LIVE_FILES}
            self.blocks = []
            self.extras = []
            self.problems = []
            self.channel = None
        if self.problems:
            self.details["problems"] = len(self.problems)

    def _properties(self, parsed: frontmatter.Parsed) -> None:
        given = parsed.folded
        one = frontmatter.one
        many = frontmatter.many
        # A union merge can leave two tier lines, in either order; on every clone the higher one counts.
        tiers = [one(entry.value).lower() for entry in parsed.entries if entry.key.lower() == "tier"]
        self.tier = next((tier for tier in names.TIERS if tier in tiers), self.tier)
        for key in ("source", "title", "kind"):
            if key in given and (value := one(given[key])):
                self.details[key] = value[:1000]
        own_id = one(given.get("id"))
        if own_id and self.kind == "note" and (self.origin.startswith(names.MEMORIES) or names.is_memory_id(own_id)):
            self.kind = "memory"
            self.name = own_id[:100]
            self._key(Role.ID, self.name)
            if "source" in self.details:
                self.keys[self.details["source"], Role.SOURCE] = (None, 0)
        elif self.origin.startswith(names.EPISODES) and one(given.get("episode")) and "<!-- turn:" in parsed.body:
            self.kind = "episode"
        outlined = scanner.page_properties(parsed.body)
        for alias in [*many(given.get("aliases") or given.get("alias")), *outlined.get("alias", ())]:
            self._name(Role.ALIAS, alias)
        for title in filter(None, [", ".join(outlined.get("title", ())), scanner.namespaced(names.stem(self.origin))]):
            self._key(Role.TITLE, title)
        tags = scanner.listed_tags(parsed)
        for tag in tags:
            self._name(Role.TAG, tag)
        self._names += parsed.listed("keywords") if "keywords" in given else []
        for target in parsed.listed("supersedes") if "supersedes" in given else ():
            target = target.strip("[]").partition("|")[0]
            line = next(entry.start + 1 for entry in parsed.entries if entry.key.lower() == "supersedes")
            self.keys[names.link_key(target), Role.SUPERSEDES] = (target, line)
        # Under a policy, agents give the kind as a tag or a label instead.
        label = re.match(r"\s*+\[([a-z-]{3,20})\] ", parsed.body) if self.kind == "memory" else None
        kinds = [self.details.get("kind"), *(tag[5:] for tag in tags if tag.startswith("kind:")), label and label[1]]
        self.category = next((names.fold(kind) for kind in kinds if kind), None)
        if self.category and self.kind in ("note", "memory"):
            self._names.append(self.category)
        if self.kind in ("note", "memory") and (self.category == "preference" or given.get("always") is True):
            self.keys[self.standing.scope or "", Role.STANDING] = (None, 0)
        if self.kind == "memory":
            self._learned(parsed)

    def _learned(self, parsed: frontmatter.Parsed) -> None:
        """Read what a memory says of where it comes from, whose it is, and when it is needed."""
        if turns := frontmatter.many(parsed.folded.get("turns")):
            self._rests_on(turns)
            self.details["occasions"] = len(turns)
        if cues := frontmatter.many(parsed.folded.get("cues")):
            self._names += cues
            self.details["cues"] = cues[:20]
            self.keys |= {(names.fold(cue), Role.CUE): (None, 0) for cue in cues[:20]}
        if about := frontmatter.one(parsed.folded.get("about")):
            self.details["about"] = about[:1000]
        self.keys |= {(name, Role.OVERRIDES): (None, 0) for name in frontmatter.many(parsed.folded.get("overrides"))}

    def _rests_on(self, sources: list[str]) -> None:
        self.keys |= {(source, Role.RESTS_ON): (None, 0) for source in sources if talk.format.is_turn_id(source)}

    def _dates(self, given: dict[str, Any]) -> None:
        def days(*keys: str) -> list[times.When]:
            written = (times.read(frontmatter.one(given[key]), self._zone) for key in keys if key in given)
            return [when for when in written if when and len(when.text) >= 10]

        when = next(iter(days("date", "created")), None)
        if when := when or (None if self.kind == "memory" else times.in_path(self.origin, self._zone)):
            self.day = times.moment(when.start, self._zone).toordinal()
            self.created = when.start
        if stated := days("created", "updated", "modified", "confirmed_at", "again"):
            self.details["updated"] = max(when.start for when in stated)

    def _links(self, text: str, first_line: int = 1) -> None:
        for link in scanner.links(text):
            key = (target_key(link.target, self.path), Role.LINK)
            self.keys.setdefault(key, (link.target, link.line + first_line - 1))
        for link in scanner.file_links(text):
            if by_path := scanner.file_key(link.target, self.path):
                self.keys.setdefault((by_path, Role.FILE_LINK), (link.target, link.line + first_line - 1))

    def _note(self, text: str, parsed: frontmatter.Parsed) -> None:
        self._links(text)
        for tag in scanner.hashtags(parsed.body):
            self._key(Role.TAG, tag)
        body = structure.passages(parsed.body, parsed.body_line + 1)
        own = _OWN | _OF_MEMORIES if self.kind == "memory" or self.standing.trust else _OWN
        if isinstance(parsed.folded.get("exact"), dict):  # a framework adapter's copy of its data
            own |= {"exact"}
        if shown := [e for e in parsed.entries if e.key.lower() not in own and e.value not in (None, [], "")]:
            lines = text.split("\n", parsed.body_line)
            for entry in shown:
                written = "\n".join(lines[entry.start : entry.end])
                self.blocks += structure.split_long(written, entry.start + 1, structure.PROPERTY)
        self.blocks += body
        if self.kind == "memory":
            self.keys[content_key(self.standing.scope or "", parsed.body), Role.CONTENT] = (None, 0)
        else:
            self._names.append(names.stem(self.path))
            self.standing = standing.with_own_words(self.standing, parsed.body)
            if record := _record_key(names.stem(self.path), self.path):
                self.keys[record, Role.RECORD] = (None, 0)
        if self.standing.farewell and (successor := _successor(self.standing.farewell, self.path)):
            self.details["successor"] = successor
        if "title" in self.details:
            self._name(Role.TITLE, self.details["title"])
        if body and body[0][1] == "1" and self.kind != "memory":
            self._key(Role.TITLE, body[0][2][2:1000])

    def _episode(self, parsed: frontmatter.Parsed) -> None:
        """Links and tags in talk are only talk."""
        line = self._before.get("resume", (parsed.body_line + 1,))[0]
        turns = talk.format.parse(parsed.body.split("\n", line - parsed.body_line - 1)[-1], line)
        said = self._talk = index.episodes.Indexed(turns, self._before, is_chat=self.category == CHAT)
        self.first_piece = said.first
        part = parsed.folded.get("part")
        self.details = said.details | self.details | {"updated": said.details["updated"]}
        self.details |= {"id": frontmatter.one(parsed.folded["episode"]), "part": part if isinstance(part, int) else 1}
        self.keys |= {key: (spelled, 0) for key, spelled in said.keys.items()}
        self.keys[self.details["id"], Role.EPISODE] = (None, 0)
        if any(role == Role.ERROR for _, role in said.keys):
            self.keys[self.standing.scope or "", Role.REMEDY] = (None, 0)
        if "rules" in self.details:
            self.keys[self.standing.scope or "", Role.RULE] = (None, 0)
        if isinstance(learned := parsed.folded.get(talk.format.LEARNED), int):
            self.details["learned"] = learned
        if self.standing.scope and self.details["speakers"]:
            self.keys[self.standing.scope, Role.SPEAKERS] = (json.dumps(self.details["speakers"]), 0)
        if self.standing.status not in ("tentative", *names.RETIRED):
            self.standing = self.standing._replace(status=SAID)
        self.created = self.details["updated"] = max(self.details["updated"], 0)
        self.day = self.day or times.moment(self.details["started"], self._zone).toordinal()

    def _facts(self, text: str) -> None:
        sheet = facts.format.Sheet(self.path, text, self._zone)
        self.problems += sheet.problems
        self.details["title"] = sheet.entity or names.stem(self.origin)
        self._name(Role.TITLE, self.details["title"])
        self.keys[names.entity_of(self.origin), Role.ENTITY] = (None, 0)
        self._belongs_to(sheet.scope)
        if sheet.last_stamp != times.PAST:
            self.details["updated"] = sheet.last_stamp
        self.details["keys"] = [key for key in sheet.by_key if sheet.timeline(key).asserted]
        for key in sheet.by_key:
            periods: dict[int, list[int]] = {}
            timeline = sheet.timeline(key)
            self._rests_on([fact.source for fact in sheet.by_key[key] if fact.source])
            self._words |= {fact.line: fact.words for fact in timeline.asserted if fact.words}
            for span in timeline.spans():
                periods.setdefault(span.fact.line, []).extend(span[:2])
            for fact in timeline.asserted:
                if fact.line in periods:
                    self._links(fact.value, fact.line)
                    if key == facts.format.ALIAS:
                        self._name(Role.ALIAS, fact.value)
                        self.details.setdefault("aliases", []).append(fact.value)
                    pieces = self._entry(fact.line, f"{key}: {fact.value}")
                    fact_id = facts.format.fact_id(fact)
                    self.extras += [FactPeriods(fact_id, periods[fact.line], sheet.last_stamp)] * pieces

    def _log(self, text: str) -> None:
        log = agents.format.parse(text, self.origin)
        self._belongs_to(log.scope)
        self.problems += log.problems
        self.details["id"] = log.name or names.stem(self.origin)
        self._names.append(self.details["id"])
        if log.last > 0:
            self.details["updated"] = log.last
        for line, key, value in self._task(log) if self.kind == "task" else self._keys(log):
            for part in agents.format.strings(value):
                self._links(part, line)
            self._entry(line, f"{key}: {render.prose(value)}")

    def _task(self, log: agents.format.Log) -> list[tuple[int, str, Any]]:
        task = agents.format.task(log, self.details["id"])
        self.channel = task["channel_id"] or None
        self.category = task["status"]
        if log.events:
            self.created = log.events[0].at
            self.day = times.moment(log.last, self._zone).toordinal()
        self.details |= {"is_channels": True} if log.scope and not log.names_scope else {}
        self.details["agent"] = task["agent"]
        self.details["description"] = task["description"][:_SUMMARY_CHARS]
        self.details["latest"] = agents.format.latest_note(log)[:_SUMMARY_CHARS]
        if task["agent"] and task["status"] != "completed":
            self.keys[task["agent"], Role.HOLDER] = (None, 0)
        events: dict[object, agents.format.Event] = {}
        for part in (agents.format.parse(text, self.origin).events for text in self._past):
            # A part that lacks the start is of an earlier task with the same id.
            if log.events and any(event.identity == log.events[0].identity for event in part):
                events |= {event.identity: event._replace(line=log.events[0].line) for event in part}
        present = {event.identity for event in log.events}
        earlier = [event for identity, event in events.items() if identity not in present]
        return [(event.line, event.key, event.value) for event in [*earlier, *log.events] if event.value]

    def _keys(self, log: agents.format.Log) -> list[tuple[int, str, Any]]:
        """A channel's or agent's state. Handoffs, and lines of another scope, reach only the agent's prompt."""
        self.details["focus"] = [
            (at, scope, " ".join(render.prose(value).split())[:300] if value else "")
            for at, scope, value in agents.format.focuses(log)
        ]
        if log.members:
            self.details["members"] = log.members
            self.keys |= {(person, Role.MEMBER): (None, 0) for person in log.members}
        own = log.within([log.scope or ""])
        lines = {event.key: event.line for event in own.events}
        state = agents.format.without_handoffs(agents.format.state(own))
        return [(lines[key], key, value) for key, value in state.items()]

    def _belongs_to(self, scope: str | None) -> None:
        """Give the file the scope that follows from its kind, unless its properties name one."""
        self.standing = self.standing._replace(scope=self.standing.scope or scope)

    def _between_entries(self, parsed: frontmatter.Parsed) -> None:
        """Prose that someone wrote in a facts or context file is searched and linked like any other."""
        prose = re.sub(
            r"(?mi)^(?:[ \t]*+[-*+][ \t](?=.*(?:: |<!--)).*|# (?:entity|task|agent|channel):.*)", "", parsed.body
        )
        if prose.strip():
            found = structure.passages(prose, parsed.body_line + 1)
            self._links(prose, parsed.body_line + 1)
            self.extras += [None] * len(found) if self.extras else []
            self.blocks += found

    def _entry(self, line: int, text: str) -> int:
        """Add the passages of one line of a log, and return how many they are."""
        pieces = [(line, role, piece) for _, role, piece in structure.split_long(text, 0, structure.ENTRY)]
        self.blocks += pieces
        return len(pieces)

    def packed(self) -> list[contents.Packed]:
        """The file's pieces. One that search leaves out has none."""
        if self.origin != self.path or self.standing.scope == names.UNREADABLE:
            return []
        name_terms = tokens.term_line(" ".join(self._names))
        if self._talk:
            return self._talk.packed(name_terms, self._zone)
        if not self.blocks and self.kind == "note":
            self.blocks = [(1, structure.PROPERTY, self.details.get("title") or names.stem(self.path))]
        if self.day:
            day = date.fromordinal(self.day).isoformat()
            name_terms += f"@{day} @{day[:7]} "
        return [contents.pack(name_terms, self.blocks, self.extras, self._words)] if self.blocks else []

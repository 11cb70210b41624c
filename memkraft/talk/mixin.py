"""The calls on conversations."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from memkraft import limits, search, talk, upkeep
from memkraft.core.mixin import LLM, Base, Name, Names, Time
from memkraft.results import AddedEpisode, CapturedConversations, Episode, EpisodeSummary, Learned, Recorded, Told
from memkraft.talk import capture, hooks, learning


class TalkMixin(Base):
    def channel_record(
        self,
        channel_id: str,
        speaker: str,
        text: str,
        *,
        role: Literal["user", "assistant"] = "user",
        at: Time | float = None,
        id: str | int | None = None,
    ) -> Recorded:
        """Store one message of a chat. One whose `id` is known adds nothing; one without is always new."""
        return self._write(talk.channels.record, channel_id, speaker, text, role, at, id)

    def episode_add(
        self,
        episode_id: str,
        messages: Sequence[Mapping[str, Any]],
        *,
        scope: str | None = None,
        source: str | None = None,
    ) -> AddedEpisode:
        """Keep a conversation as a note. Given again, grown, it stores only the new turns.

        `messages` have `role` and `content` in the OpenAI or Anthropic shape, and may have `name`, `at` and `id`.
        """
        return self._write(talk.adding.add, episode_id, messages, scope, source)

    def episode_read(self, episode_id: str, *, scope: str | None = None) -> Episode:
        """A conversation's turns, by its id or one of its files. `scope` is needed only if several use that id."""
        scopes = self._space.rights.scopes_to_read(scope)
        return talk.episodes.read(self._space, limits.name("episode_id", episode_id), scopes)

    def episode_list(self, *, scope: Names = "*", since: Time = None, limit: int = 20) -> list[EpisodeSummary]:
        """The conversations, the one last added to first."""
        wanted = search.request.filter_of(self._space, scope=scope, since=since)
        return talk.episodes.listing(self._space, wanted, limits.whole("limit", limit))

    def learn(
        self,
        episode_id: str | None = None,
        *,
        llm: LLM | None = None,
        scope: str | None = None,
        timeout: float = 120,
        dry_run: bool = False,
    ) -> Learned:
        """Have your own model read a conversation, or all unread talk, and keep the facts and memories that it finds.

        `dry_run` needs no model, and only says how much would be sent.
        """
        name = None if episode_id is None else limits.name("episode_id", episode_id)
        model = None if dry_run else upkeep.model.checked(llm, timeout)
        return learning.run.learn(self._space, name, self._space.rights.scopes_to_read(scope), model)

    def capture_conversations(
        self,
        paths: Name | Sequence[Name] | None = None,
        *,
        scope: str | None = None,
        since: Time = None,
        share: bool = False,
        dry_run: bool = False,
    ) -> CapturedConversations:
        """Keep the conversations in transcripts, exports or folders of them; by default, the clients' own histories."""
        self._space.rights.check_person("capture conversations")
        listed = paths if isinstance(paths, list | tuple) else [paths]
        files = None if paths is None else [limits.path("paths", path) for path in listed]
        return capture.backlog.capture(self._space, files, scope, since, share=share, dry_run=dry_run)

    def told(self, scope: str | None = None, *, limit: int = 10) -> list[Told]:
        """What the hooks gave lately, to which conversation and why; newest first."""
        return hooks.told.lately(self._space, scope, limits.whole("limit", limit, 1))

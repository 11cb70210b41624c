"""Keep the passages' vectors up to date, and find those nearest to a text.

The model is only ever called here, and never while a lock is held. When it fails, search goes on by words.
"""

import time
from array import array
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import chain, compress
from typing import NamedTuple, TypeVar

from memkraft.core import Workspace
from memkraft.errors import ExternalCommandError, InvalidInputError, StorageError, warn
from memkraft.index.snapshot import Snapshot
from memkraft.index.vectors import Shard, Vector, Vectors, key_of
from memkraft.results import Embedded
from memkraft.search import embedder
from memkraft.text import secrets

T = TypeVar("T")
# A search waits this long for its query's vector, and as long for those of new passages.
# After a failure it leaves the model alone for a while.
PATIENCE_SECONDS, PAUSE_SECONDS = 5.0, 30.0
# A refused text is embedded in halves. A piece that is shorter than this would say too little.
_SHORTEST_CHARS = 32
SMALL_BACKLOG, _BATCH, _SHARD_FILES, _QUERY_CHARS = 64, 32, 64, 2000
# They tell one model from another, and how alike the model finds texts that have nothing in common.
_PROBES = [
    "The invoice is due at the end of the month.",
    "A heron stood in the shallow river.",
    "Sort the list in place.",
]


class Model(NamedTuple):
    id: int
    dimensions: int
    unrelated: float  # the cosine of texts that have nothing in common
    probe: Vector  # of the first of the probes


class _ModelChanged(ExternalCommandError):
    """Another model answers under the same name."""


def _alike(one: Vector, other: Vector) -> bool:
    return len(one.parts) == len(other.parts) and one.cosines([other])[0] > 0.99


class State:
    """What one process knows of its model's vectors. Threads only ever replace its fields."""

    def __init__(self) -> None:
        self.model: Model | None = None
        self.version: int | None = None
        self.shards: dict[int, Shard] = {}
        self.paused_until: dict[str, float] = {}
        self.warned: set[str] = set()

    def is_paused(self, work: str) -> bool:
        return time.monotonic() < self.paused_until.get(work, 0.0)

    def pause(self, work: str) -> None:
        self.paused_until[work] = time.monotonic() + PAUSE_SECONDS

    def warn_once(self, topic: str, message: str) -> None:
        if topic not in self.warned:
            self.warned.add(topic)
            warn(message)


class Meaning:
    """One text's vector, to compare passages with."""

    def __init__(self, space: Workspace, model: Model, shards: dict[int, Shard], vector: Vector) -> None:
        self._space, self._model, self._vector = space, model, vector
        self._places = list(chain.from_iterable(shard.places for shard in shards.values()))
        self._keys = list(chain.from_iterable(shard.keys for shard in shards.values()))
        signs = chain.from_iterable(shard.signs for shard in shards.values())
        self._distances = list(map(int.bit_count, map(vector.signs().__xor__, signs)))

    def __len__(self) -> int:
        return len(self._distances)

    def closest(self, count: int) -> list[tuple[int, bytes]]:
        """By sign bits alone: the place and key of about `count` passages, nearest first."""
        distances, step = self._distances, max(count // 8, 1)
        sample = sorted(distances[::step])
        cut = sample[min(count // step * 2, len(sample) - 1)] if len(distances) > count * 2 else self._model.dimensions
        places = sorted(compress(range(len(distances)), map(cut.__ge__, distances)), key=distances.__getitem__)
        return [(self._places[at], self._keys[at]) for at in places[:count]]

    def nearness(self, keys: list[bytes]) -> dict[bytes, float]:
        """From 0 for unrelated texts to 1 for the same, whatever the model. Keys with no vector are left out."""
        try:
            vectors = self._space.index.vectors(lambda cache: cache.get(self._model.id, keys), opened=True)
        except StorageError:  # the next call mends the cache
            return {}
        floor = self._model.unrelated
        cosines = self._vector.cosines(vectors.values())
        return {key: max((cosine - floor) / (1 - floor), 0.0) for key, cosine in zip(vectors, cosines, strict=True)}


class _Updater:
    def __init__(self, space: Workspace, embed: embedder.Embed, *, patient: bool) -> None:
        self._space = space
        self._embed = embed
        self._patient = patient
        self._start_waiting()
        self.state = space.kept("vectors", State)
        self.model = self._model()

    def _start_waiting(self) -> None:
        """The calls from now on share one deadline. A hook's holds for all that it does."""
        self._deadline = self._space.index.haste.deadline or time.monotonic() + PATIENCE_SECONDS

    def _call(self, probes: list[str], texts: list[str]) -> list[Vector]:
        prefixed = [embedder.prefix(self._embed) + probe for probe in probes]
        seconds = None if self._patient else self._deadline - time.monotonic()
        return embedder.call(self._embed, prefixed + texts, seconds)

    def _model(self) -> Model:
        known, vectors = self.state.model, self._space.index.vectors
        if known and vectors(lambda cache: cache.has_model(known.id)):
            return known
        # A server's model has a name. A function has to show which it is.
        name = embedder.name_of(self._embed)
        stored = vectors(lambda cache: cache.models(name, len(_PROBES)))
        probes = next(iter(stored.values())) if name and stored else self._call(_PROBES, [])
        same = (number for number, old in stored.items() if all(map(_alike, old, probes)))
        number = next(same, None) or vectors(lambda cache: cache.add_model(name, probes))
        unrelated = sum(probes[0].cosines(probes[1:]) + probes[1].cosines(probes[2:])) / 3
        self.state.shards, self.state.version = {}, None
        self.state.model = model = Model(number, len(probes[0].parts), min(max(unrelated, 0.0), 0.9), probes[0])
        return model

    def _whole(self, texts: list[str], *, query: bool = False) -> list[Vector]:
        """A probe goes with every call, since the model behind a name can change at any time."""
        prefix = embedder.prefix(self._embed, query=query)
        probe, *vectors = self._call(_PROBES[:1], [prefix + text for text in texts])
        if probe == self.model.probe or _alike(probe, self.model.probe):
            return vectors
        self.state.model = None
        message = f"The embedding model has changed; the new one has {len(probe.parts)} dimensions."
        if isinstance(self._embed, embedder.Server):
            self._space.index.vectors(lambda cache: cache.forget_model(self.model.id))
            warn(f"{message} The vectors are made again.")
        raise _ModelChanged(message)

    def check(self) -> None:
        """Raise unless the model answers, and is the same."""
        self._whole([])

    def embed(self, texts: list[str], *, query: bool = False) -> list[Vector | None]:
        """Each text's vector. A refused text gets the mean of its halves' vectors, or None if neither has one."""
        try:
            return [*self._whole(texts, query=query)]
        except embedder.Refused as error:
            refusal = str(error)
        if half := len(texts) // 2:
            return self.embed(texts[:half], query=query) + self.embed(texts[half:], query=query)
        self.check()  # a model that refuses everything says nothing about this text
        text, middle = texts[0], len(texts[0]) // 2
        if middle < _SHORTEST_CHARS:
            # The reason may quote a passage of any scope, so a search is not told it.
            reason = refusal if self._patient or query else "The embedding model failed on a passage."
            self.state.warn_once("refused", f"{reason} That text goes by words alone.")
            return [None]
        halves = filter(None, self.embed([text[:middle], text[middle:]], query=query))
        scaled = [[part / vector.length for part in array("b", vector.parts)] for vector in halves]
        return [Vector.of(list(map(sum, zip(*scaled, strict=True)))) if scaled else None]

    def _rebuild(self, number: int, signature: str, *, fill: bool) -> tuple[Shard, int]:
        """The shard as it is now, and how many texts were embedded for it. Each batch is stored at once."""
        model, vectors = self.model, self._space.index.vectors
        files = range(number * _SHARD_FILES, (number + 1) * _SHARD_FILES)
        found = self._space.index.read(lambda snapshot: list(snapshot.passages(files)))
        passages = [(place, key_of(text), text) for place, text in found]
        signs = vectors(lambda cache: cache.signs(model.id, [key for _, key, _ in passages]))
        known = len(signs)
        lacking = {key: text for _, key, text in passages if key not in signs}
        # Texts of like length make a batch quicker, as a model pads them all to the longest.
        keys = sorted(lacking, key=lambda key: len(lacking[key])) if fill else []
        for start in range(0, len(keys), _BATCH):
            batch = keys[start : start + _BATCH]
            answers = zip(batch, self.embed([lacking[key] for key in batch]), strict=True)
            made = {key: vector for key, vector in answers if vector}
            vectors(partial(Vectors.put, model=model.id, vectors=made))
            signs |= {key: vector.signs() for key, vector in made.items()}
        having = [(place, key) for place, key, _ in passages if key in signs]
        shard = Shard(
            signature,
            len(lacking) - len(keys),
            [place for place, _ in having],
            [key for _, key in having],
            [signs[key] for _, key in having],
        )
        vectors(lambda cache: cache.put_shard(model.id, number, shard, model.dimensions))
        return shard, len(signs) - known

    def _fill(self, shards: dict[int, Shard], backlog: int) -> int:
        embedded = 0
        self._start_waiting()
        try:
            for number in [number for number, shard in shards.items() if shard.missing]:
                shards[number], count = self._rebuild(number, shards[number].signature, fill=True)
                embedded += count
                if backlog > SMALL_BACKLOG:
                    self._space.progress("embedded", min(embedded, backlog), backlog)
        except ExternalCommandError as error:
            if error.code != "timeout":
                raise
            # The vectors that there are can still be searched.
            self.state.pause("backlog")
            self.state.warn_once("slow", f"{error} New passages are found by words alone; run `memkraft embed`.")
        return embedded

    def update(self, most: int | None) -> int:
        """Follow the index, and embed what is missing unless that is over `most` texts. Returns how many it was."""
        state, read = self.state, self._space.index.read
        version = read(Snapshot.version)
        if version == state.version and not any(shard.missing for shard in state.shards.values()):
            return 0
        signatures = read(lambda snapshot: snapshot.signatures(_SHARD_FILES))
        shards = {
            n: shard for n, shard in state.shards.items() if signatures.get(n) == shard.signature and not shard.missing
        }
        lacking = {number: signature for number, signature in signatures.items() if number not in shards}
        shards |= self._space.index.vectors(lambda cache: cache.shards(self.model.id, lacking))
        deadline = self._space.index.haste.deadline
        for number, signature in signatures.items():
            if number not in shards:
                if deadline and time.monotonic() > deadline:
                    raise StorageError("The cache of vectors is not up to date yet.", code="busy")
                shards[number] = self._rebuild(number, signature, fill=False)[0]
        backlog, embedded = sum(shard.missing for shard in shards.values()), 0
        if most is not None and backlog > most:
            state.warn_once(
                "backlog",
                f"{backlog:,} passages have no vector yet, and are found by words alone; "
                "run `memkraft embed`, or call embed_pending().",
            )
        elif self._patient or not state.is_paused("backlog"):
            embedded = self._fill(shards, backlog)
        state.shards, state.version = dict(sorted(shards.items())), version
        return embedded


def _with_model(space: Workspace, embed: embedder.Embed, work: Callable[[_Updater], T], *, patient: bool) -> T:
    """`work` starts again if it finds that the model has changed."""
    with suppress(_ModelChanged):
        return work(_Updater(space, embed, patient=patient))
    return work(_Updater(space, embed, patient=patient))


def meaning_of(space: Workspace, text: str) -> Meaning | None:
    """None if there is no model, or it cannot be used now."""
    state = space.kept("vectors", State)
    # A model that is too slow for a hook may still do for a search.
    caller = "hook" if space.index.haste.deadline else "search"
    if not space.embed or not text.strip() or space.thread.uncommitted or state.is_paused(caller):
        return None
    if space.store.config.redact:  # a prompt may hold a key, and the model may be someone else's
        text = secrets.redact(text)[0]

    def find(updater: _Updater) -> Meaning | None:
        [vector] = updater.embed([text[:_QUERY_CHARS]], query=True)
        if not vector:
            return None
        updater.update(SMALL_BACKLOG)
        return Meaning(space, updater.model, state.shards, vector)

    try:
        meaning = _with_model(space, space.embed, find, patient=False)
    except (ExternalCommandError, StorageError) as error:
        state.pause(caller)
        state.warn_once("failure", f"{error} Search goes by words until it works again.")
        return None
    state.warned.discard("failure")
    return meaning


def embed_pending(space: Workspace) -> Embedded:
    if not space.embed:
        raise InvalidInputError(
            "There is no embedding model; pass embed= to MemKraft, or set MEMKRAFT_EMBED_URL and MEMKRAFT_EMBED_MODEL."
        )
    if space.thread.uncommitted:
        raise InvalidInputError("embed_pending cannot run inside a batch, which holds the lock; call it afterwards.")

    def embed_all(updater: _Updater) -> Embedded:
        updater.check()
        embedded = updater.update(None)
        keys = [key for shard in updater.state.shards.values() for key in shard.keys]
        space.index.vectors(lambda cache: cache.keep_only(updater.model.id, set(keys)))
        updater.state.paused_until = {}
        return {"embedded": embedded, "passages": len(keys)}

    return _with_model(space, space.embed, embed_all, patient=True)

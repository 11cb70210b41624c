"""Keep the passages' vectors up to date, and find those nearest to a text.

The model is only ever called here, and never while a lock is held. When it fails, search goes on by words.
"""

from __future__ import annotations

import time
from itertools import chain, compress
from typing import TYPE_CHECKING, NamedTuple

from memkraft.errors import ExternalCommandError, InvalidInputError, StorageError, warn
from memkraft.formats import markdown
from memkraft.index.contents import Contents
from memkraft.index.rows import Filter, Order
from memkraft.index.snapshot import Snapshot
from memkraft.index.vectors import Shard, Vector, key_of
from memkraft.services.core.workspace import Workspace
from memkraft.services.retrieval import embedder
from memkraft.text import secrets

if TYPE_CHECKING:
    from memkraft.results import Embedded

# A call waits this long for the model, and after a failure leaves it alone for a while.
PATIENCE_SECONDS, PAUSE_SECONDS = 5.0, 30.0
_HOOK_SECONDS = 1.5
SMALL_BACKLOG, _BATCH, _SHARD_FILES, _QUERY_CHARS = 64, 32, 64, 2000
# They tell one function's model from another's, and how alike the model finds texts that have nothing in common.
_PROBES = [
    "The invoice is due at the end of the month.",
    "A heron stood in the shallow river.",
    "Sort the list in place.",
]


def worth_embedding(contents: Contents) -> list[int]:
    """Headings and bare links say too little on their own."""
    said = [at for at, role in enumerate(contents.roles) if role in (markdown.PROSE, markdown.ENTRY)]
    return said[:1] + [at for at in said[1:] if len(contents.texts[at]) >= 12 and "[[" not in contents.texts[at][:6]]


class Model(NamedTuple):
    id: int
    dimensions: int
    unrelated: float  # the cosine of texts that have nothing in common


class Table(NamedTuple):
    """Every passage that has a vector."""

    files: list[int]
    keys: list[bytes]
    signs: list[int]


class State:
    """What one process knows of its model's vectors. Threads only ever replace its fields."""

    def __init__(self) -> None:
        self.model: Model | None = None
        self.version: int | None = None
        self.shards: dict[int, Shard] = {}
        self.table = Table([], [], [])
        self.paused_until = 0.0
        self.warned: set[str] = set()

    def warn_once(self, topic: str, message: str) -> None:
        if topic not in self.warned:
            self.warned.add(topic)
            warn(message)


class Meaning:
    """One text's vector, to compare passages with."""

    def __init__(self, space: Workspace, model: Model, table: Table, vector: Vector) -> None:
        self._space, self._model, self._table, self._vector = space, model, table, vector
        self._distances = list(map(int.bit_count, map(vector.signs().__xor__, table.signs)))

    def __len__(self) -> int:
        return len(self._distances)

    def closest(self, count: int) -> list[tuple[int, bytes]]:
        """By sign bits alone: the file and key of about `count` passages, nearest first."""
        distances, step = self._distances, max(count // 8, 1)
        sample = sorted(distances[::step])
        cut = sample[min(count // step * 2, len(sample) - 1)] if len(distances) > count * 2 else self._model.dimensions
        places = sorted(compress(range(len(distances)), map(cut.__ge__, distances)), key=distances.__getitem__)
        return [(self._table.files[at], self._table.keys[at]) for at in places[:count]]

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
    def __init__(self, space: Workspace, embed: embedder.Embed, seconds: float | None) -> None:
        self._space, self._embed, self._seconds = space, embed, seconds
        self.state = space.kept("vectors", State)
        self.model = self._model()

    def _model(self) -> Model:
        known, vectors = self.state.model, self._space.index.vectors
        if known and vectors(lambda cache: cache.has_model(known.id)):
            return known
        # A server's model has a name. A function has to show which it is.
        name = f"{self._embed.url} {self._embed.model}" if isinstance(self._embed, embedder.Server) else ""
        stored = vectors(lambda cache: cache.models(name, len(_PROBES)))
        probes = next(iter(stored.values())) if name and stored else embedder.call(self._embed, _PROBES, self._seconds)
        same = (
            number
            for number, old in stored.items()
            if all(len(a.parts) == len(b.parts) and a.cosines([b])[0] > 0.99 for a, b in zip(old, probes, strict=True))
        )
        number = next(same, None) or vectors(lambda cache: cache.add_model(name, probes))
        unrelated = sum(probes[0].cosines(probes[1:]) + probes[1].cosines(probes[2:])) / 3
        self.state.shards, self.state.version = {}, None
        self.state.model = model = Model(number, len(probes[0].parts), min(max(unrelated, 0.0), 0.9))
        return model

    def embed(self, texts: list[str]) -> list[Vector]:
        vectors = embedder.call(self._embed, texts, self._seconds)
        if len(vectors[0].parts) != self.model.dimensions:
            if isinstance(self._embed, embedder.Server):  # another model has taken the name
                self._space.index.vectors(lambda cache: cache.forget_model(self.model.id))
            raise ExternalCommandError(
                f"The embedding model gave {len(vectors[0].parts)} dimensions, and {self.model.dimensions} before."
            )
        return vectors

    def _texts(self, number: int) -> list[tuple[int, bytes, str]]:
        def query(snapshot: Snapshot) -> dict[int, Contents]:
            wanted = Filter(numbers=range(number * _SHARD_FILES, (number + 1) * _SHARD_FILES))
            return snapshot.contents(snapshot.files(wanted, Order.ANY))

        files = self._space.index.read(query).items()
        return [
            (file, key_of(contents.texts[at]), contents.texts[at])
            for file, contents in files
            for at in worth_embedding(contents)
        ]

    def _rebuild(self, number: int, signature: str, *, fill: bool) -> tuple[Shard, int]:
        """The shard as it is now, and how many texts were embedded for it. Each batch is stored at once."""
        passages, model, vectors = self._texts(number), self.model, self._space.index.vectors
        signs = vectors(lambda cache: cache.signs(model.id, [key for _, key, _ in passages]))
        lacking = {key: text for _, key, text in passages if key not in signs}
        # Texts of like length make a batch quicker, as a model pads them all to the longest.
        keys = sorted(lacking, key=lambda key: len(lacking[key])) if fill else []
        for start in range(0, len(keys), _BATCH):
            batch = keys[start : start + _BATCH]
            made = dict(zip(batch, self.embed([lacking[key] for key in batch]), strict=True))
            vectors(lambda cache: cache.put(model.id, made))  # noqa: B023
            signs |= {key: vector.signs() for key, vector in made.items()}
        having = [(file, key) for file, key, _ in passages if key in signs]
        shard = Shard(
            signature,
            len(lacking) - len(keys),
            [file for file, _ in having],
            [key for _, key in having],
            [signs[key] for _, key in having],
        )
        vectors(lambda cache: cache.put_shard(model.id, number, shard, model.dimensions))
        return shard, len(keys)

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
        shards |= self._space.index.vectors(
            lambda cache: cache.shards(self.model.id, signatures.keys() - shards.keys())
        )
        for number, signature in signatures.items():
            if number not in shards or shards[number].signature != signature:
                shards[number] = self._rebuild(number, signature, fill=False)[0]
        backlog, embedded = sum(shard.missing for shard in shards.values()), 0
        if most is not None and backlog > most:
            state.warn_once(
                "backlog",
                f"{backlog:,} passages have no vector yet, and are found by words alone; "
                "run `memkraft embed`, or call embed_pending().",
            )
        else:
            for number in [number for number, shard in shards.items() if shard.missing]:
                shards[number], count = self._rebuild(number, signatures[number], fill=True)
                embedded += count
                if backlog > SMALL_BACKLOG:
                    self._space.progress("embedded", min(embedded, backlog), backlog)
        ordered = [shards[number] for number in sorted(shards)]
        state.table = Table(
            list(chain.from_iterable(shard.files for shard in ordered)),
            list(chain.from_iterable(shard.keys for shard in ordered)),
            list(chain.from_iterable(shard.signs for shard in ordered)),
        )
        state.shards, state.version = shards, version
        return embedded


def meaning_of(space: Workspace, text: str) -> Meaning | None:
    """None if there is no model, or it cannot be used now."""
    state = space.kept("vectors", State)
    if not space.embed or not text.strip() or space.thread.uncommitted or time.monotonic() < state.paused_until:
        return None
    if space.store.config.redact:  # a prompt may hold a key, and the model may be someone else's
        text = secrets.redact(text)[0]
    try:
        # Someone is waiting for a hook, which must not wait for a lock either.
        updater = _Updater(space, space.embed, _HOOK_SECONDS if space.patience else PATIENCE_SECONDS)
        vector = updater.embed([text[:_QUERY_CHARS]])[0]
        updater.update(SMALL_BACKLOG)
    except (ExternalCommandError, StorageError) as error:
        state.paused_until = time.monotonic() + PAUSE_SECONDS
        state.warn_once("failure", f"{error} Search goes by words until it works again.")
        return None
    state.warned.discard("failure")
    return Meaning(space, updater.model, state.table, vector)


def embed_pending(space: Workspace) -> Embedded:
    if not space.embed:
        raise InvalidInputError(
            "There is no embedding model; pass embed= to MemKraft, or set MEMKRAFT_EMBED_URL and MEMKRAFT_EMBED_MODEL."
        )
    if space.thread.uncommitted:
        raise InvalidInputError("embed_pending cannot run inside a batch, which holds the lock; call it afterwards.")
    updater = _Updater(space, space.embed, None)
    embedded, keys = updater.update(None), updater.state.table.keys
    space.index.vectors(lambda cache: cache.keep_only(updater.model.id, set(keys)))
    updater.state.paused_until = 0.0
    return {"embedded": embedded, "passages": len(keys)}

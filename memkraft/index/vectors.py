"""The cache of vectors, keyed by model and passage text, and the lists that say which passages have them."""

from __future__ import annotations

import hashlib
import math
import sqlite3
from array import array
from collections.abc import Iterable, Sequence
from operator import mul
from typing import NamedTuple

KEY_BYTES = 10
_TABLES = """
CREATE TABLE IF NOT EXISTS models (id INTEGER PRIMARY KEY, name TEXT, probes BLOB);
CREATE TABLE IF NOT EXISTS vectors (model INTEGER, key BLOB, length REAL, parts BLOB, signs BLOB);
CREATE UNIQUE INDEX IF NOT EXISTS by_key ON vectors (model, key);
CREATE TABLE IF NOT EXISTS shards (
    model INTEGER, number INTEGER, signature TEXT, missing INTEGER, files BLOB, keys BLOB, signs BLOB,
    PRIMARY KEY (model, number)
)
"""
_SIGN_DIGITS = bytes(b"01"[0 < value < 128] for value in range(256))


class Vector(NamedTuple):
    """A direction, with one signed byte for each dimension."""

    length: float
    parts: bytes

    @classmethod
    def of(cls, values: Sequence[float]) -> Vector:
        scale = 127 / (max(map(abs, values)) or 1)
        parts = array("b", [round(value * scale) for value in values])
        return cls(math.hypot(*parts) or 1.0, parts.tobytes())

    def signs(self) -> int:
        return int(self.parts.translate(_SIGN_DIGITS), 2)

    def cosines(self, others: Iterable[Vector]) -> list[float]:
        own = array("b", self.parts).tolist()
        return [sum(map(mul, own, array("b", other.parts))) / (self.length * other.length) for other in others]


class Shard(NamedTuple):
    """The passages of a run of files that have vectors: the file, text key and sign bits of each."""

    signature: str
    missing: int  # passages that have none yet
    places: list[int]
    keys: list[bytes]
    signs: list[int]


def key_of(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=KEY_BYTES).digest()


def prepare(db: sqlite3.Connection) -> None:
    for statement in _TABLES.split(";"):
        db.execute(statement)


def _split(data: bytes, count: int) -> list[bytes]:
    size = len(data) // count if count else 1
    return [data[at : at + size] for at in range(0, len(data), size)]


def _as_bytes(signs: int, dimensions: int) -> bytes:
    return signs.to_bytes((dimensions + 7) // 8)


class Vectors:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def models(self, name: str, probe_count: int) -> dict[int, list[Vector]]:
        """The models known under a name, each with its vectors for the probe sentences."""
        found = self._db.execute("SELECT id, probes FROM models WHERE name = ?", (name,))
        return {
            model: [Vector.of(array("b", probe)) for probe in _split(probes, probe_count)] for model, probes in found
        }

    def add_model(self, name: str, probes: list[Vector]) -> int:
        # A random id, so that a process that has outlived a deleted cache cannot take another model's for its own.
        query = "INSERT INTO models VALUES (abs(random()), ?, ?)"
        return self._db.execute(query, (name, b"".join(probe.parts for probe in probes))).lastrowid or 0

    def has_model(self, model: int) -> bool:
        return bool(self._db.execute("SELECT 1 FROM models WHERE id = ?", (model,)).fetchone())

    def forget_model(self, model: int) -> None:
        for table, column in (("models", "id"), ("vectors", "model"), ("shards", "model")):
            self._db.execute(f"DELETE FROM {table} WHERE {column} = ?", (model,))

    def get(self, model: int, keys: list[bytes]) -> dict[bytes, Vector]:
        query = "SELECT length, parts FROM vectors WHERE model = ? AND key = ?"
        return {key: Vector._make(row) for key in keys for row in self._db.execute(query, (model, key))}

    def signs(self, model: int, keys: list[bytes]) -> dict[bytes, int]:
        query = "SELECT signs FROM vectors WHERE model = ? AND key = ?"
        return {key: int.from_bytes(signs) for key in keys for (signs,) in self._db.execute(query, (model, key))}

    def put(self, model: int, vectors: dict[bytes, Vector]) -> None:
        rows = [(model, key, *vector, _as_bytes(vector.signs(), len(vector.parts))) for key, vector in vectors.items()]
        self._db.executemany("INSERT OR REPLACE INTO vectors VALUES (?,?,?,?,?)", rows)

    def shards(self, model: int, signatures: dict[int, str]) -> dict[int, Shard]:
        """Those of the numbered shards that were made for these signatures."""
        query = "SELECT missing, files, keys, signs FROM shards WHERE model = ? AND number = ? AND signature = ?"
        found = {}
        for number, signature in signatures.items():
            for missing, places, keys, signs in self._db.execute(query, (model, number, signature)):
                count = len(keys) // KEY_BYTES
                codes = list(map(int.from_bytes, _split(signs, count)))
                found[number] = Shard(signature, missing, array("Q", places).tolist(), _split(keys, count), codes)
        return found

    def put_shard(self, model: int, number: int, shard: Shard, dimensions: int) -> None:
        signs = b"".join([_as_bytes(code, dimensions) for code in shard.signs])
        packed = (array("Q", shard.places).tobytes(), b"".join(shard.keys), signs)
        self._db.execute("INSERT OR REPLACE INTO shards VALUES (?,?,?,?,?,?,?)", (model, number, *shard[:2], *packed))

    def keep_only(self, model: int, keys: set[bytes]) -> None:
        """Drop the vectors of text that no file holds any more."""
        stored = self._db.execute("SELECT key FROM vectors WHERE model = ?", (model,)).fetchall()
        unused = [(model, key) for (key,) in stored if key not in keys]
        self._db.executemany("DELETE FROM vectors WHERE model = ? AND key = ?", unused)

    def drop_all_but(self, keys: set[bytes]) -> None:
        """For every model. The shards are made again from the vectors."""
        for (model,) in self._db.execute("SELECT id FROM models").fetchall():
            self.keep_only(model, keys)
        self._db.execute("DELETE FROM shards")

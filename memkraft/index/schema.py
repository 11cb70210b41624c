"""The cache's tables, and how their values are packed."""

import sqlite3
import sys

from memkraft.index.rows import Shelf

# Raise the number whenever a table, the tokens or what is extracted changes; the cache is then rebuilt.
NAME = f"index-30-{sys.byteorder}"

# A term's postings are kept per scope and block of file ids. An edit rewrites only its own block, so there are no
# segments to merge and no dead entries: scores depend on the reader's files alone, never on their history.
BLOCK = 4096
_EPISODE_BLOCK = 1024  # an episode has a posting for each exchange, so its lists grow much faster

# Every file but a plain note. A large folder has mostly those, and SQLite skips them
# by the index `by_label` for a query that has this very condition.
LABELLED = "(kind != 'note' OR status != 'confirmed' OR scope NOT NULL OR trust NOT NULL OR category NOT NULL)"

# A block's scope and a key's owner are the scope of their files, or "" if those are shared.
# A body's id is its place: its file's number, then 16 bits for its own among the file's pieces.
# `postings` has row ids, since without them SQLite reads each long list that a look-up passes.
TABLES = f"""
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY, scope TEXT, shelf INTEGER, number INTEGER,
    pieces INTEGER, words INTEGER, passages INTEGER, UNIQUE (scope, shelf, number)
);
CREATE TABLE state (zone TEXT, version INTEGER);
CREATE TABLE files (
    id INTEGER PRIMARY KEY, path TEXT UNIQUE, kind TEXT, name TEXT, tier TEXT, status TEXT, scope TEXT,
    trust TEXT, modified INTEGER, created INTEGER, day INTEGER, category TEXT, details TEXT,
    folder TEXT, stamp INTEGER, digest INTEGER, channel TEXT
);
CREATE INDEX by_folder ON files (folder, stamp);
CREATE INDEX by_tier ON files (tier, modified DESC, path);
CREATE INDEX by_scope ON files (scope, kind, created) WHERE {LABELLED};
CREATE INDEX by_kind ON files (kind, created) WHERE kind != 'note';
CREATE INDEX by_label ON files (created) WHERE {LABELLED};
CREATE INDEX by_channel ON files (channel) WHERE channel IS NOT NULL;
CREATE TABLE bodies (id INTEGER PRIMARY KEY, terms TEXT, roles TEXT, lines TEXT, texts TEXT, extras TEXT);
CREATE TABLE keys (
    key TEXT, role INTEGER, owner TEXT, file INTEGER, spelled TEXT, line INTEGER, PRIMARY KEY (role, key, owner, file)
) WITHOUT ROWID;
CREATE INDEX by_file ON keys (file);
CREATE TABLE postings (block INTEGER, term TEXT, holders INTEGER, entries BLOB);
CREATE INDEX by_term ON postings (block, term, holders);
"""
# One bound JSON list stands for any number of values.
IN_LIST = "IN (SELECT value FROM json_each(?))"
ROW_COLUMNS = "files.id, path, kind, name, tier, status, scope, trust, modified, created, day, category, details"


def prepare(db: sqlite3.Connection, zone: str) -> None:
    if not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        for statement in TABLES.split(";"):
            db.execute(statement)
        db.execute("INSERT INTO state VALUES (?, random())", (zone,))
    # Facts are indexed with their periods, which depend on the zone.
    if db.execute("SELECT zone FROM state").fetchall() != [(zone,)]:
        raise sqlite3.DatabaseError("the cache was built for another time zone")


def block_of(number: int, shelf: int) -> int:
    return number // (_EPISODE_BLOCK if shelf == Shelf.EPISODES else BLOCK)


def length_class(words: int) -> int:
    """A length in one byte, to within 6%."""
    shift = max(words.bit_length() - 5, 0)
    return min(shift * 16 + (words >> shift), 255)


def class_length(code: int) -> int:
    shift = max(code // 16 - 1, 0)
    return (code - shift * 16) << shift

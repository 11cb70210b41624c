"""A LangGraph store. A namespace is a folder, and an item is a note in it."""

from __future__ import annotations

import asyncio
import operator
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from memkraft import MemKraft, limits
from memkraft.core.guard import refuse_secret
from memkraft.errors import quoted
from memkraft.integrations._common import EXACT, Stored, Subfolder, in_writer_thread, missing_framework
from memkraft.markdown import names
from memkraft.memory import workspace

try:
    from langgraph.store import base
except ImportError as error:
    raise missing_framework("langgraph") from error

__all__ = ["MemKraftStore"]

_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def _holds(value: Any, name: str, operand: Any) -> bool:
    if name in ("$eq", "$ne"):
        return bool(value == operand) == (name == "$eq")
    if name not in _ORDERINGS:
        raise limits.refusal("filter", f"has the operator {quoted(name)}; use $eq, $ne, {', '.join(_ORDERINGS)}.")
    bound = float(operand)
    try:
        return bool(_ORDERINGS[name](float(value), bound))
    except (TypeError, ValueError):  # one item without the field must not fail the whole search
        return False


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict) and any(name.startswith("$") for name in wanted):
        return all(_holds(value, name, operand) for name, operand in wanted.items())
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(_matches(value.get(name), part) for name, part in wanted.items())
    if isinstance(wanted, list | tuple):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_matches, value, wanted))
    return bool(value == wanted)


def _fits(namespace: tuple[str, ...], condition: base.MatchCondition) -> bool:
    length, end = len(condition.path), limits.choice("match_type", condition.match_type, ("prefix", "suffix"))
    labels = namespace[:length] if end == "prefix" else namespace[len(namespace) - length :]
    pairs = zip(labels, condition.path, strict=False)
    return length <= len(namespace) and all(wanted in ("*", label) for label, wanted in pairs)


def _lines(value: Any, label: str, chosen: set[str] | None) -> Iterator[str]:
    """A list item for each text and number, or for those in `chosen`. The label lets redaction know a password."""
    if chosen and chosen.intersection(base.get_text_at_path({"field": value}, "field")):
        chosen = None
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _lines(part, f"{label} {name}".strip(), chosen)
    elif isinstance(value, list):
        for part in value:
            yield from _lines(part, label, chosen)
    elif chosen is None and value not in (None, ""):
        yield "- " + "\n  ".join(f"{label}: {value}".replace("\0", " ").splitlines()) + "\n"


class MemKraftStore(base.BaseStore):
    """Items are kept under `folder`, and `search(query=)` uses MemKraft's ranking.

    With no `scope`, each namespace is a scope of its own, such as `users/42`.
    """

    def __init__(self, memory: MemKraft, *, folder: str = "langgraph-store", scope: str | None = None) -> None:
        self._memory = memory
        self._notes = Subfolder(memory, folder, scope)
        self._has_scope = scope is not None or bool(workspace(memory).rights.home)

    def batch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        """As in LangGraph's own stores, reads do not see the batch's writes. The writes are all or nothing."""
        ops = list(ops)
        results = [self._read(op) for op in ops]
        if puts := {(tuple(op.namespace), op.key): op for op in ops if isinstance(op, base.PutOp)}:
            with self._memory.batch():
                for op in puts.values():
                    self._put(op)
        return results

    async def abatch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        ops = list(ops)
        if any(isinstance(op, base.PutOp) for op in ops):
            return await in_writer_thread(self._memory, self.batch, ops)
        return await asyncio.to_thread(self.batch, ops)

    def _read(self, op: base.Op) -> base.Result:
        base.validate_op_namespace(op)
        if isinstance(op, base.GetOp):
            return self._item(self._notes.read(self._file(op.namespace, op.key)))
        if isinstance(op, base.SearchOp):
            return self._search(op)
        if isinstance(op, base.ListNamespacesOp):
            return self._namespaces(op)
        if not isinstance(op, base.PutOp):
            raise limits.refusal("ops", f"holds {quoted(op)}, which is no store operation.")
        return None

    def _folder(self, namespace: Iterable[str]) -> str:
        if isinstance(namespace, str):
            raise base.InvalidNamespaceError(f"A namespace is a tuple of labels; pass ({namespace!r},).")
        return "".join(f"{names.id_file(label)}/" for label in namespace)

    def _file(self, namespace: Iterable[str], key: str) -> str:
        return f"{self._notes.start}{self._folder(namespace)}{names.id_file(limits.text('key', key, blank=True))}.md"

    def _item(self, note: Stored | None) -> base.Item | None:
        """None also for a person's own note in the folder, and for a copy of an item's."""
        if not note or EXACT not in note.properties:
            return None
        data = note.exact(namespace=list, key=str, value=dict, created_at=str, updated_at=str)
        if self._file(map(str, data["namespace"]), data["key"]) != note.file:
            return None
        return base.Item(**{name: data[name] for name in ("namespace", "key", "value", "created_at", "updated_at")})

    def _put(self, op: base.PutOp) -> None:
        file = self._file(op.namespace, op.key)
        old = self._notes.peek(file)
        if op.value is None:
            if old and EXACT in old.properties:
                self._memory.decay_tombstone(file)
            return
        if op.ttl is not None:
            raise NotImplementedError("MemKraftStore has no TTL; pass ttl=None.")
        if not op.namespace:
            raise base.InvalidNamespaceError("An item needs a namespace of at least one label.")
        if not isinstance(op.value, Mapping):
            raise limits.refusal("value", f"cannot be {quoted(op.value)}; pass a dict.")
        for name in (*op.namespace, op.key):
            refuse_secret("The namespace or key", name)
        value, now = limits.json_value("value", dict(op.value)), datetime.now(UTC).isoformat()
        created = old.exact(created_at=str)["created_at"] if old else now
        data = {"namespace": op.namespace, "key": op.key, "value": value, "created_at": created, "updated_at": now}
        indexed = {text for path in op.index or () for text in base.get_text_at_path(value, path)}
        body = "".join(_lines(value, "", None if op.index is None else indexed))
        own = {} if self._has_scope else {"scope": self._scope_of(op.namespace)}
        self._notes.write(file, body, {**own, EXACT: data, "updated": now})

    def _scope_of(self, namespace: tuple[str, ...]) -> str:
        """The labels between slashes; or its folder, if they could pass for another scope."""
        name = "/".join(namespace)
        is_exact = name == name[: limits.NAME_CHARS].strip() != "*" and name.count("/") < len(namespace)
        return name if is_exact else self._folder(namespace)

    def _search(self, op: base.SearchOp) -> list[base.SearchItem]:
        folder, start = self._folder(op.namespace_prefix), limits.whole("offset", op.offset)
        end = start + limits.whole("limit", op.limit)
        if op.query:
            found = self._ranked(folder, op.query, end)
        else:
            found = ((self._notes.peek(file), None) for file in self._oldest_first(folder))
        items = ((item, score) for note, score in found if (item := self._item(note)))
        fields = (op.filter or {}).items()
        kept = (pair for pair in items if all(_matches(pair[0].value.get(name), wanted) for name, wanted in fields))
        return [
            base.SearchItem(item.namespace, item.key, item.value, item.created_at, item.updated_at, score)
            for item, score in islice(kept, start, end)
        ]

    def _oldest_first(self, folder: str) -> list[str]:
        return [note["file"] for note in sorted(self._notes.notes(folder), key=lambda note: note["updated_at"])]

    def _ranked(self, folder: str, query: str, count: int) -> Iterator[tuple[Stored | None, float | None]]:
        """The matches, and then the other items, newest first: to LangGraph a query orders and does not filter.

        Hits are passages and a filter drops some, so it asks for more for as long as the caller reads on.
        """
        seen: set[str] = set()
        query = limits.text("query", query, blank=True)[: limits.QUERY_CHARS]
        while True:
            hits = self._memory.search(query, folder=self._notes.start + folder, top_k=count)
            for hit in hits:
                note = None if hit["file"] in seen else self._notes.peek(hit["file"])
                if note and note.body:  # with `index=False` only its name can have matched
                    seen.add(note.file)
                    yield note, hit["score"]
            if len(hits) < count:
                break
            count *= 8
        yield from ((self._notes.peek(file), None) for file in reversed(self._oldest_first(folder)) if file not in seen)

    def _namespaces(self, op: base.ListNamespacesOp) -> list[tuple[str, ...]]:
        by_folder: dict[str, tuple[str, ...]] = {}
        for note in self._notes.notes():
            folder = note["file"].rpartition("/")[0]
            if folder not in by_folder and (item := self._item(self._notes.peek(note["file"]))):
                by_folder[folder] = item.namespace
        conditions, start = op.match_conditions or (), limits.whole("offset", op.offset)
        fitting = (labels for labels in by_folder.values() if all(_fits(labels, wanted) for wanted in conditions))
        return sorted({labels[: op.max_depth] for labels in fitting})[start : start + limits.whole("limit", op.limit)]

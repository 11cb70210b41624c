"""The writes that only the page makes."""

from memkraft import limits
from memkraft.agents import format as context, logs
from memkraft.core import Transaction, marks
from memkraft.markdown import frontmatter


def put_back_properties(tx: Transaction, name: str, values: dict[str, object]) -> None:
    """An empty value removes its property."""
    path = tx.locate(name).row.path
    changes = {key: tx.guard.optional(key, value, limits.QUERY_CHARS) for key, value in values.items()}
    tx.edit.write(path, frontmatter.update(tx.existing(path), changes, path))


def set_working_key(tx: Transaction, agent: str, project: object, key: object, value: object) -> object:
    """Set a key of an agent's working memory for one project, or with None remove it there. Returns what it was."""
    scope = tx.guard.scope(project)
    file = logs.Appender.of_keys(tx, "agent", agent, scope)
    ((name, checked),) = tx.guard.json("The value", {limits.text("key", key, blank=True): value}).items()
    known = logs.load(tx.space, "agent", agent, (scope or "*",))
    earlier = context.state(known).get(name)
    if checked is None:
        file.add(name, "", known.last, op="unset")
    else:
        file.add(name, checked, known.last)
    file.write()
    return earlier


def undismiss(tx: Transaction, exchange_id: object) -> None:
    if name := tx.locate(exchange_id, "id").exchange:
        tx.edit.delete(marks.path_of(marks.DISMISSED, name, private=False))

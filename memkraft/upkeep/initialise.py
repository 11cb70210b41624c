"""Makes a folder ready: its settings and merge rules, and what a server needs of the folders that it keeps."""

import json
import os
import tempfile
from contextlib import suppress

from memkraft import store
from memkraft.core import Workspace, policy
from memkraft.decay import format as decay_log
from memkraft.errors import InvalidInputError, StorageError
from memkraft.markdown import names
from memkraft.markdown.document import Document
from memkraft.store import config, system
from memkraft.store.edit import ATTRIBUTES, Edit

_LOGS = [f"{folder}*.md" for folder in (names.FACTS, *names.CONTEXT.values())]
# Readers accept a property that stands twice, so two clones can confirm or tag one memory.
_UNITED = [*_LOGS, f"{names.MEMORIES}**/*.md", f"{names.EPISODES}**/*{names.SHARED_EPISODE}"]
# `union` is built into git, so it needs no configuration in a fresh clone.
MERGE_RULES = [f"/{path} merge=union" for path in (*_UNITED, *(names.ARCHIVE + p for p in _UNITED), decay_log.PATH)]


def missing_rules(attributes: Document | None) -> list[str]:
    present = {" ".join(line.split()) for line in attributes.text.split("\n")} if attributes else set()
    return [rule for rule in MERGE_RULES if rule not in present]


def init(space: Workspace) -> None:
    def work(edit: Edit) -> None:
        if edit.read(config.PATH) is None:
            edit.write(config.PATH, config.initial_file())
        attributes = edit.document(ATTRIBUTES)
        if rules := missing_rules(attributes):
            lines = ["# A merge of these MemKraft files keeps the lines of both sides.", *rules]
            edit.write(ATTRIBUTES, (attributes or Document()).append("\n".join(lines) + "\n"))

    space.store.transact(work)


def keep_out_of_git(file: str) -> None:
    """Refuse a place for an export or a page with private talk, if git would take the file from there."""
    if store.git.ignores(file) is False:
        raise InvalidInputError(
            f"Git would stage {file}, with the private conversations in it; write it outside the repository, "
            "or add its name to .gitignore."
        )


def adopt_template_policy(space: Workspace) -> None:
    """A folder that has a policy keeps it."""

    def work(edit: Edit) -> None:
        if edit.read(policy.PATH) is None:
            edit.write(policy.PATH, (json.dumps(policy.TEMPLATE, indent=2) + "\n").encode())

    space.store.transact(work)


def probe(space: Workspace) -> None:
    _ = space.store.config, space.policy
    local = space.store.private(names.LOCAL)
    with tempfile.TemporaryFile(dir=local) as file:
        file.write(b"probe")
        file.flush()
        system.sync_file(file.fileno())
    os.close(os.open(os.path.join(local, "write.lock"), os.O_RDWR | os.O_CREAT, 0o666))
    for folder in ("", names.MEMORIES, names.FACTS, *names.CONTEXT.values()):
        path = os.path.join(space.store.root, folder)
        with suppress(FileNotFoundError), os.scandir(path):
            if not os.access(path, os.W_OK):
                raise StorageError(f"{path} cannot be written; check its permissions and the disk.")

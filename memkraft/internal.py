"""The unpublished side of the facade: what our own adapters need of a memory, and programs do not.

Nothing here is promised to users. Each function is one call into the services, as a mixin's method is.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, BinaryIO

from memkraft import limits
from memkraft.formats import names
from memkraft.services import (
    agents,
    browse,
    control,
    core,
    git,
    hooks as hooks,
    intake,
    knowledge,
    talk,
    transfer,
    upkeep,
)
from memkraft.services.core.rights import ALL as ALL, Rights as Rights, described as described

if TYPE_CHECKING:
    from memkraft.facade import MemKraft
    from memkraft.results import Captured, Imported, MemoryDetail


def confined(memory: MemKraft, rights: Rights) -> MemKraft:
    """The same open folder, where every call that a tool makes is held to `rights`."""
    return memory._seen_through(memory._space.for_caller(memory._space.author, rights))


def report_progress(memory: MemKraft, progress: Callable[[str, int, int], None]) -> None:
    memory._space.progress = progress
    memory._space.index.on_progress = lambda done, total: progress("indexed", done, total)


def for_one_question(memory: MemKraft) -> None:
    """Watching a folder for edits takes a second sweep, which only a process that stays would gain from."""
    memory._space.index.may_watch = False


def close(memory: MemKraft) -> None:
    """Windows cannot remove an open database. The next call opens it again."""
    memory._space.index.close()


def root(memory: MemKraft) -> str:
    """As `base_dir`, without the time that importing pathlib takes."""
    return memory._space.store.root


def file_text(memory: MemKraft, path: str) -> str | None:
    document = memory._space.readable_document(path)
    return document.text if document else None


def check_name(memory: MemKraft, name: str) -> None:
    """Raise, with suggestions, unless something live has that name."""
    core.gate.locate(memory._space, name)


def similar_entities(memory: MemKraft, entity: str) -> str:
    """A sentence that suggests entities with facts; "" if none is close."""
    return knowledge.facts.suggestion(memory._space, entity)


def unknown_scope_hints(memory: MemKraft, scope: object) -> list[str]:
    return core.scopes.hints_on_unknown(memory._space, memory._space.rights.scopes_to_read(scope))


def hint_on_other_kinds(memory: MemKraft, scope: object) -> str:
    return core.scopes.hint_on_other_kinds(memory._space, memory._space.rights.scopes_to_read(scope))


def unsupersede(memory: MemKraft, memory_id: str, replaced: list[str]) -> MemoryDetail:
    return memory._write(knowledge.review.unsupersede, memory_id, replaced)


def remove_properties(memory: MemKraft, name: str, *keys: str) -> None:
    memory._write(knowledge.review.remove_properties, name, keys)


def may_confirm(memory: MemKraft) -> bool:
    return knowledge.memories.may_confirm(memory._space)


def save_working_memory(
    memory: MemKraft, agent: str, values: dict[str, Any], scope: str | None, task: str | None
) -> None:
    """As `agent_save`, for one project: `scope`, or that of `task`."""
    memory._write(agents.state.save_for_project, agent, values, scope, task)


def project_brief(memory: MemKraft, scope: str, **wanted: Any) -> str:
    """As the method, with any field of `prompt.Wanted`."""
    scopes = memory._space.rights.scopes_to_read([limits.name("scope", scope)])
    return agents.project.brief(memory._space, scope, agents.prompt.Wanted(scopes=scopes, **wanted)).block.text


def open_tasks(memory: MemKraft, scope: object, budget: int, *, other_than: str | None) -> str:
    scopes = memory._space.rights.scopes_to_read(scope)
    return agents.project.open_tasks_block(
        memory._space, agents.prompt.Wanted(None, task=other_than, scopes=scopes, budget=budget)
    )


def run_hook(memory: MemKraft, hook: str, payload: dict[str, Any], settings: hooks.events.Settings) -> str:
    return hooks.events.run(memory._space, hook, payload, settings)


def served_hooks(memory: MemKraft, rights: Rights) -> Callable[[dict[str, Any]], str]:
    return hooks.served.Served(memory._space, rights).call


def dismiss_rule(memory: MemKraft, exchange_id: str) -> None:
    memory._write(talk.rules.dismiss, exchange_id)


def told(memory: MemKraft, scope: str | None, limit: int) -> list[hooks.told.Told]:
    return hooks.told.lately(memory._space, scope, limit)


def capture_conversations(
    memory: MemKraft, paths: list[str], *, scope: str | None, share: bool, since: str | None, dry_run: bool
) -> intake.backlog.Captured:
    wanted = intake.jobs.Job("", scope, share)
    files = [limits.path("path", path) for path in paths]
    return intake.backlog.capture(memory._space, files, wanted, since, dry_run)


def stop_watching(memory: MemKraft) -> None:
    """No later hook catches up on the transcripts that earlier ones captured."""
    intake.jobs.stop_watching(root(memory))
    hooks.shown.forget_all(root(memory))


def unlearned(memory: MemKraft, scope: str | None) -> list[tuple[str, str]]:
    """The first file and the id of each conversation with turns that `learn` has not read, oldest first."""
    return upkeep.learn.unread(memory._space, memory._space.rights.scopes_to_read(scope))


def transcript_formats() -> str:
    return intake.transcripts.FORMATS


def messages_in(text: str) -> Any:
    return intake.transcripts.message_list(text)


def handoffs_as_text(values: dict[str, Any]) -> list[str]:
    """The handoffs among an agent's keys, as a prompt words them."""
    return agents.sections.received(values)


def scope_of_folder(memory: MemKraft, folder: str) -> str:
    return core.projects.scope_of(memory._space, folder)


def use_scope(memory: MemKraft, folder: str, scope: str) -> str:
    """Returns the project's top folder."""
    return memory._write(control.pauses.use_scope, folder, scope, scope_of_folder(memory, folder))


def pause(memory: MemKraft, scope: str | None) -> None:
    memory._write(control.pauses.pause, scope)


def resume(memory: MemKraft, scope: str | None) -> None:
    memory._write(control.pauses.resume, scope)


def paused(memory: MemKraft) -> list[str]:
    """The scopes, of which "*" stands for all."""
    return [one.scope for one in control.pauses.current(memory._space)]


def watch_commits(memory: MemKraft, repo: str, scope: str, tags: list[str]) -> Iterator[Captured]:
    return git.commits.Capture(memory._space, limits.path("repo", repo), scope, tags).watch()


def read_input(path: str, limit: int) -> bytes:
    return intake.common.read_file(path, limit)


def import_stream(memory: MemKraft, stream: BinaryIO, *, scope: str | None, dry_run: bool) -> Imported:
    return transfer.importer.run(memory._space, stream, scope, dry_run=dry_run)


def export_lines(memory: MemKraft, scope: str | None) -> Iterator[str]:
    return transfer.export.lines(memory._space, scope)


def browser(memory: MemKraft) -> browse.data.Browser:
    return browse.data.Browser(memory._space)


def private_folder(memory: MemKraft) -> str:
    """A folder inside the memory for this machine's own files, which git ignores."""
    return memory._space.store.private(names.LOCAL)


def keep_out_of_git(memory: MemKraft, file: str) -> None:
    upkeep.initialise.keep_out_of_git(memory._space, file)


def frozen(memory: MemKraft) -> AbstractContextManager[None]:
    """No writer runs inside it."""
    return memory._space.store.frozen()


def adopt_template_policy(memory: MemKraft) -> None:
    upkeep.initialise.adopt_template_policy(memory._space)


def probe(memory: MemKraft) -> None:
    """Raise unless the folder can be read and written. It takes no lock, so a slow write is no failure."""
    upkeep.initialise.probe(memory._space)


def put_back_properties(memory: MemKraft, name: str, values: dict[str, Any]) -> None:
    memory._write(browse.corrections.put_back_properties, name, values)


def set_working_key(memory: MemKraft, agent: str, project: object, key: object, value: object) -> object:
    return memory._write(browse.corrections.set_working_key, agent, project, key, value)


def undismiss_rule(memory: MemKraft, exchange_id: object) -> None:
    memory._write(browse.corrections.undismiss, exchange_id)

"""A handle within one scope answers every call as if the scopes that are closed to it did not exist.

Two folders differ only in those scopes. Whatever tells them apart is a leak: a count, a score, a hint or an error.
"""

import asyncio
import json
import pickle
import re
import shutil
import warnings

import pytest
from support import put, set_clock, snapshot

from memkraft import InvalidInputError, MemKraft, MemKraftError
from memkraft.mcp import Toolbox
from memkraft.tools.table import TOOLS

NOW = "2026-03-01T12:00:00+00:00"
OWN, OPEN, CLOSED = "family", "street", ["dm-mina", "Family"]
WORDS = "kiln glaze"


def fill(memory, scope, word):
    """One record of each kind, under names that every scope has and under names that only this one has."""
    place = memory.within(scope)
    for name in ("Plan", f"{word} plan", f"{word} v1.2"):
        place.note_write(name, f"{WORDS} {word} [[Shared]] [[Plan]] [[Mina]] [[{word} orphan]]", tier="core")
    place.note_write(f"{word} old", f"{WORDS} {word}")
    place.decay_tombstone(f"{word} old")
    place.decay_apply(f"{word} plan")
    first = place.memory_save(f"{WORDS} on Mondays {word}", evidence="Said.", kind="decision")["id"]
    place.memory_save(f"{WORDS} on Fridays {word}", evidence="Said.", kind="decision", supersedes=first)
    place.memory_save(f"{WORDS} perhaps {word}")
    place.memory_save(f"{WORDS} is said in every scope", evidence="Said.")
    for entity in ("Mina", f"{word} person"):
        place.fact_add(entity, "city", f"{WORDS} {word}")
        place.fact_add(entity, f"{word} key", "[[Shared]]")
    for name in ("chat", f"{word}-chat"):
        place.episode_add(name, [{"role": "user", "name": "mina", "content": f"Never skip the {WORDS} {word}."}])
    for task in ("fire", f"{word}-task"):
        place.task_start(task, f"{WORDS} {word}", scope, "cook")
    place.agent_save("cook", {"focus": f"{WORDS} {word}", word: 1})
    place.agent_handoff("cook", f"{word}-agent", f"{word}-task", word)
    for channel in (scope, OWN):
        place.channel_save(channel, {"topic": f"{WORDS} {word}", word: 1})
    memory.note_write(f"{word} loose", f"{WORDS} {word} [[Shared]] [[ownword plan]]", scope=scope)
    memory.task_start(f"{word}-loose", f"{WORDS} {word}", scope, "cook")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    without = MemKraft(tmp_path_factory.mktemp("without") / "memory")
    set_clock(without, "2026-02-28T12:00:00+00:00")
    without.note_write("Shared", f"{WORDS} [[Plan]] [[canary plan]] [[canary v1.2]] [[canary loose]]")
    without.fact_add("Mina", "city", "Oslo", valid_from="2020-01-01")
    without.channel_members(OWN, ["mina", "theo"])
    without.channel_members(OPEN, ["mina", "theo", "ana"])
    fill(without, OPEN, "openword")
    fill(without, OWN, "ownword")
    whole = copy_of(without.base_dir, tmp_path_factory.mktemp("whole"))
    set_clock(whole, "2026-02-28T13:00:00+00:00")
    whole.channel_members(CLOSED[0], ["mina"])
    fill(whole, CLOSED[0], "canary")
    fill(whole, CLOSED[1], "canarytwo")
    whole.pause(CLOSED[0])
    put(whole, "scopes/dm-mina/facts/theo.md", "# Entity: Theo\n\n- city: canary <!-- valid:[never..) -->\n")
    return without.base_dir, whole.base_dir


def copy_of(folder, parent):
    memory = MemKraft(shutil.copytree(folder, parent / "memory", ignore=shutil.ignore_patterns("cache")))
    set_clock(memory, NOW)
    with warnings.catch_warnings(action="ignore"):  # indexing tells the program of any damaged file, once
        memory.scope_list()
    return memory


def answer(memory, ask):
    """All that the caller learns: the result or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = ask(memory.within(OWN))
        except MemKraftError as error:
            result = error.code, str(error)
    shown = repr((result, [str(warning.message) for warning in caught]))
    return shown.replace(repr(str(memory.base_dir))[1:-1], "").replace(memory.base_dir.as_posix(), "")


def of_closed_scopes(folders):
    """Each file that only the closed scopes have, with its bytes."""
    without, whole = map(snapshot, folders)
    return {path: data for path, data in whole.items() if path not in without}


NAMES = [
    "Plan", "Shared", "Mina", "Theo", "chat", "fire", "cook", "ownword plan", "openword plan", *CLOSED,
    "canary plan", "canary pla", "canary loose", "canary old", "canary person", "canary orphan", "canary-chat",
    "canary-task", "canary-loose", "canary-agent",
]  # fmt: skip
SCOPES = [None, "*", [], OWN, OPEN, *CLOSED, "dm-min", [OWN, CLOSED[0]]]


def model(prompt):
    assert "canary" not in prompt
    return "[]"


def by_name(method, *more, **keywords):
    return lambda memory, name: getattr(memory, method)(name, *more, **keywords)


def by_scope(method, *first, **keywords):
    return lambda memory, scope: getattr(memory, method)(*first, scope=scope, **keywords)


def tool(name, key, /, **arguments):
    return lambda memory, value: Toolbox(memory).call(name, arguments | {key: value})


NAMED = (
    "agent_load", "agent_list", "brief", "channel_load", "channel_members", "channel_tasks", "decay_is_tombstoned",
    "episode_read", "fact_history", "fact_keys", "fact_list", "link_backlinks", "link_forward", "link_graph",
    "memory_get", "note_read", "project_brief", "search", "task_chain", "task_history", "tier_of",
)  # fmt: skip
SCOPED = ("episode_list", "export", "memory_list", "note_list", "reflect", "task_list", "told")
PLAIN = ("agent_list", "entity_list", "link_orphans", "link_scan", "scope_list", "status", "tier_list", "working_set")
# Each call is made with each of its values. Its label starts with the method's or the tool's name.
READS = {
    **{f"{method} by name": (NAMES, by_name(method)) for method in NAMED},
    **{f"{method} by scope": (SCOPES, by_scope(method)) for method in SCOPED},
    **{method: ([method], lambda memory, method: getattr(memory, method)()) for method in PLAIN},
    **{f"{method} by words": (SCOPES, by_scope(method, WORDS)) for method in ("search", "memory_recall", "ask")},
    "search with typos": (["canari", "kilm"], by_name("search", True, explain=True, include_superseded=True)),
    "search by intent": (["what did we decide", "what is left?", "last time"], by_name("search")),
    "memory_recall with no hit": (SCOPES, by_scope("memory_recall", "canary")),
    "fact_at": (NAMES, by_name("fact_at", "city")),
    "fact_values": (NAMES, by_name("fact_values", "city", as_of="2030-01-01")),
    "decay_list": ([2], lambda memory, below: memory.decay_list(below_threshold=below, include_tombstoned=True)),
    "agent_inject by scope": (SCOPES, by_scope("agent_inject", "cook", query=WORDS)),
    "agent_inject by agent": (NAMES, by_name("agent_inject", query=WORDS)),
    "agent_inject by channel": (NAMES, lambda memory, name: memory.agent_inject("cook", name, query=WORDS)),
    "agent_inject by speaker": (NAMES, lambda memory, name: memory.agent_inject("cook", OWN, query=name, speaker=name)),
    "agent_inject by task": (NAMES, lambda memory, name: memory.agent_inject("cook", task_id=name)),
    "within": (SCOPES, lambda memory, scope: memory.within(scope).note_list()),
    "as_author": (["ana"], lambda memory, author: memory.as_author(author).note_list()),
    "pickled": ([WORDS], lambda memory, words: [hit["id"] for hit in pickle.loads(pickle.dumps(memory)).search(words)]),
    "recall_memory": (SCOPES, tool("recall_memory", "scope", query=WORDS, include_tentative=True)),
    "list_memories": (SCOPES, tool("list_memories", "scope")),
    "get_memory": (NAMES, tool("get_memory", "id")),
    "get_facts by name": (NAMES, tool("get_facts", "entity", history=True, scope="*")),
    "get_facts by scope": (SCOPES, tool("get_facts", "scope", entity="Mina")),
    "get_context by scope": (SCOPES, tool("get_context", "scope", agent_id="cook", open_tasks=True)),
    "get_context by task": (NAMES, tool("get_context", "task_id", agent_id="cook", scope="*")),
    "reflect_memory": (SCOPES, tool("reflect_memory", "scope")),
}
BY_ID = (
    "decay_apply", "decay_restore", "decay_tombstone", "memory_demote", "memory_restore", "memory_retract",
    "task_complete", "tier_demote", "tier_promote", "tier_touch",
)  # fmt: skip
TALK = [{"role": "user", "name": "mina", "content": f"Never skip the {WORDS} canary."}]
WRITES = {
    **{method: (NAMES, by_name(method)) for method in BY_ID},
    **{method: (NAMES, by_name(method, {"topic": "new"})) for method in ("agent_save", "channel_save")},
    **{method: (NAMES, by_name(method, "canary")) for method in ("agent_unset", "channel_unset", "note_append")},
    **{method: (NAMES, by_name(method, "New.")) for method in ("note_write", "task_start", "task_update")},
    **{method: (NAMES, by_name(method, "city", f"{WORDS} canary")) for method in ("fact_add", "fact_retract")},
    "fact_invalidate": (NAMES, by_name("fact_invalidate", "city")),
    "channel_update": (NAMES, by_name("channel_update", "topic", "new", "append")),
    "note_write over": (NAMES, by_name("note_write", "New.", overwrite=True)),
    "note_write by scope": (SCOPES, by_scope("note_write", "New", "New.", overwrite=True)),
    "note_edit": (NAMES, by_name("note_edit", "glaze", "wax")),
    "note_edit of its scope": (
        ["", "scope: '*'", f"scope: {CLOSED[0]}"],
        lambda memory, line: memory.note_edit("Plan", f"scope: {OWN}", line),
    ),
    "note_rename from": (NAMES, by_name("note_rename", "New")),
    "note_rename to": (NAMES, lambda memory, name: memory.note_rename(memory.note_write(f"A {name}", "x")["id"], name)),
    "tier_set": (NAMES, by_name("tier_set", tier="archival")),
    "decay_run": ([True, False], lambda memory, is_dry: memory.decay_run(dry_run=is_dry)),
    "memory_save": (SCOPES, by_scope("memory_save", f"{WORDS} on Fridays canary")),
    "memory_save over": (NAMES, lambda memory, name: memory.memory_save("New.", supersedes=name)),
    "memory_confirm": (NAMES, by_name("memory_confirm", evidence="Seen.")),
    "memory_supersede": (NAMES, lambda memory, name: memory.memory_supersede("ownword loose", name)),
    "episode_add": (NAMES, by_name("episode_add", TALK)),
    "episode_add by scope": (SCOPES, by_scope("episode_add", "chat", TALK)),
    "channel_record": (NAMES, by_name("channel_record", "mina", f"{WORDS} canary", id="1")),
    "learn": (NAMES, by_name("learn", llm=model)),
    "reflect with a model": (SCOPES, by_scope("reflect", llm=model)),
    "capture_text": (SCOPES, by_scope("capture_text", '<memory>A.</memory><memory scope="dm-mina">B.</memory>')),
    "ingest": (SCOPES, by_scope("ingest", b"Subject: Kiln\nFrom: a@example.com\n\nIt is hot.")),
    "task_start in a channel": (NAMES, lambda memory, name: memory.task_start(f"a {name}", "New.", name)),
    "task_delegate": (NAMES, by_name("task_delegate", "cook", "maid")),
    "task_cleanup": ([0], by_name("task_cleanup")),
    "agent_handoff": (NAMES, lambda memory, name: memory.agent_handoff("cook", "canary-agent", name)),
    "save_memory": (SCOPES, tool("save_memory", "scope", text=f"{WORDS} on Fridays")),
    "update_memory": (NAMES, tool("update_memory", "id", action="retract")),
    "edit_note": (NAMES, tool("edit_note", "name", action="write", text="New.")),
    "add_fact": (SCOPES, tool("add_fact", "scope", entity="Mina", key="city", value="Rome")),
    "update_task": (NAMES, tool("update_task", "task_id", action="focus", agent_id="cook", text="New.")),
}
QUICK_WRITES = ("agent_save", "channel_save", "fact_add", "note_write", "task_start")
WHOLE_FOLDER = {
    "capture_conversations": lambda memory: memory.capture_conversations(memory.base_dir, scope=OWN),
    "capture_git": lambda memory: memory.capture_git(memory.base_dir, scope=OWN),
    "channel_members": lambda memory: memory.channel_members(OWN, ["mina"]),
    "doctor": lambda memory: memory.doctor(),
    "embed_pending": lambda memory: memory.embed_pending(),
    "forget": lambda memory: memory.forget(scope=CLOSED[0], dry_run=True),
    "import_from": lambda memory: memory.import_from(json.dumps(memory.export()).encode()),
    "log": lambda memory: memory.log("canary plan", patch=True),
    "pause": lambda memory: memory.pause(),
    "resume": lambda memory: memory.resume(),
    "scope_rename": lambda memory: memory.scope_rename(CLOSED[0], OWN),
    "scope_use": lambda memory: memory.scope_use(OWN, memory.base_dir),
    "sync": lambda memory: memory.sync(),
}


def test_every_method_and_tool_is_tried():
    tried = {label.split()[0] for label in (*READS, *WRITES, *WHOLE_FOLDER)}
    public = {name for name in dir(MemKraft) if name[0] != "_"} - {"base_dir", "batch", "init"}
    assert public | set(TOOLS) <= tried


def assert_alike(pair, values, ask):
    for value in values:
        without, whole = (answer(memory, lambda place, value=value: ask(place, value)) for memory in pair)
        assert whole == without, value


@pytest.fixture(scope="module")
def to_read(folders, tmp_path_factory):
    return [copy_of(folder, tmp_path_factory.mktemp("read")) for folder in folders]


def test_the_handle_reads_its_own_scope_and_the_open_one(to_read):
    words = set(re.findall(r"ownword|openword|canarytwo", str(to_read[1].within(OWN).export())))
    assert words == {"ownword", "openword"}


@pytest.mark.parametrize("label", READS)
def test_no_read_tells_of_a_closed_scope(to_read, label):
    assert_alike(to_read, *READS[label])


@pytest.mark.parametrize("label", ["memory_get", "note_read", "brief", "link_graph", "decay_is_tombstoned"])
def test_no_path_or_id_opens_a_closed_scope(folders, to_read, label):
    records = [record for record in to_read[1].export() if record["scope"] in CLOSED]
    ids = {one["id"] for record in records for one in (record, *record.get("facts", ()))}
    assert_alike(to_read, sorted({*ids, *of_closed_scopes(folders)}), by_name(label))


@pytest.mark.parametrize(
    "label", [pytest.param(label, marks=() if label in QUICK_WRITES else pytest.mark.slow) for label in WRITES]
)
def test_no_write_tells_of_a_closed_scope_or_changes_another(folders, tmp_path, label):
    pair = [copy_of(folder, tmp_path / str(number)) for number, folder in enumerate(folders)]
    before = others(pair[1])
    assert_alike(pair, *WRITES[label])
    assert others(pair[1]) == before


def others(memory):
    with warnings.catch_warnings(action="ignore"):
        return [(one["file"], one["content"], one["decay"]) for one in memory.export() if one["scope"] != OWN]


@pytest.mark.parametrize("method", WHOLE_FOLDER)
def test_what_concerns_the_whole_folder_is_refused(to_read, method):
    before = snapshot(to_read[1].base_dir)
    with pytest.raises(InvalidInputError) as refusal:
        WHOLE_FOLDER[method](to_read[1].within(OWN))
    assert refusal.value.code == "write_scope"
    assert snapshot(to_read[1].base_dir) == before


def memory_tool(memory, word):
    from memkraft.integrations.anthropic import MemoryTool

    files = MemoryTool(memory)
    for name in ("same", word):
        files.call({"command": "create", "path": f"/memories/{name}.md", "file_text": word})
    return [files.call({"command": "view", "path": path}) for path in ("/memories", "/memories/same.md")]


def store(memory, word):
    from memkraft.integrations.langgraph import MemKraftStore

    items = MemKraftStore(memory)
    known = items.get(("users",), "same")
    for namespace in (("users",), ("users", word)):
        items.put(namespace, "same", {"text": f"{WORDS} {word}"})
    return known, items.list_namespaces(), [item.value for item in items.search(("users",), query=WORDS)]


def session(memory, word):
    from memkraft.integrations.openai_agents import MemKraftSession

    async def talk(one):
        await one.add_items([{"role": "user", "content": word}])
        items = await one.get_items()
        if word == "ownword":
            await one.clear_session()
        return items

    return [asyncio.run(talk(MemKraftSession(memory, "same", scope))) for scope in (None, "*")]


@pytest.mark.parametrize(("package", "use"), [("anthropic", memory_tool), ("langgraph", store), ("agents", session)])
def test_no_adapter_tells_of_a_closed_scope_or_changes_it(tmp_path, package, use):
    pytest.importorskip(package)
    without, whole = MemKraft(tmp_path / "without"), MemKraft(tmp_path / "whole")
    for scope in CLOSED:
        assert "canary" in str(use(whole.within(scope), "canary"))
    before = others(whole)
    assert use(whole.within(OWN), "ownword") == use(without.within(OWN), "ownword")
    assert others(whole) == before


def test_a_rename_leaves_the_links_of_other_scopes_as_they_are(mk):
    own = mk.within(OWN)
    own.note_write("Plan", "Fire on Friday.")
    own.note_write("Diary", "See [[Plan]].")
    mk.note_write("Shared", "See [[Plan]].")
    assert own.note_rename("Plan", "Schedule")["rewritten"] == ["scopes/family/Diary.md"]
    assert mk.note_read("Shared")["body"] == "See [[Plan]].\n"
    assert own.link_backlinks("Schedule") == ["Shared.md", "scopes/family/Diary.md"]

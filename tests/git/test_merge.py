"""Clones combine: under a plain `git merge` with no configuration, and under `sync` with any."""

import itertools
import json
import random
from contextlib import suppress

import pytest
from git_support import SETTINGS, clone, commit, commit_and_push, git, new_repository
from support import seeds, snapshot

from memkraft import MemKraft
from memkraft.errors import InvalidInputError, NotFoundError

ENTITIES, KEYS, AGENTS = ["Billing", "김서준", "C++"], ["db", "owner"], ["builder", "tester"]
NOTES = ["kiln", "glaze", "wheel"]
DATES = [None, "2024-01-01", "2024-06-01", "2025-01-01"]


@pytest.fixture
def clones(tmp_path):
    remote = new_repository(tmp_path / "remote.git", "--bare")
    first = MemKraft(clone(remote, "a"))
    first.init()
    first.task_start("shared", "Move the ledger", channel_id="team", agent="builder")
    for name in NOTES:
        first.note_write(f"studio/{name}", f"All about the {name}.")
    publish(first)
    return [first, MemKraft(clone(remote, "b")), MemKraft(clone(remote, "c"))]


def pull(mk):
    commit(mk.base_dir, "work")
    git(mk.base_dir, "fetch")
    git(mk.base_dir, "merge", "--no-edit", "origin/main")


def publish(mk):
    commit(mk.base_dir, "work")
    git(mk.base_dir, "push", "origin", "HEAD:main")


def converge(clones):
    for mk in clones:
        pull(mk)
        publish(mk)
    for mk in clones:
        pull(mk)


def answers(mk):
    def placeless(records):
        return [{k: v for k, v in record.items() if k not in ("line", "path", "last_accessed")} for record in records]

    pairs = list(itertools.product(ENTITIES, [*KEYS, "tag"]))
    return {
        "facts": [placeless(mk.fact_values(*pair, as_of=day)) for pair in pairs for day in DATES],
        "history": [placeless(mk.fact_history(entity)) for entity in ENTITIES],
        "tasks": mk.task_list("all"),
        "chain": [mk.task_chain(task["task_id"]) for task in mk.task_list("all")],
        "channel": mk.channel_load("team"),
        "agents": [mk.agent_load(agent) for agent in AGENTS],
        "decay": placeless(mk.decay_list(include_tombstoned=True)),
        "memories": [(item["id"], item["status"]) for item in mk.memory_list(limit=1000)["results"]],
        "search": [(hit["id"], hit["score"]) for hit in mk.search("ledger kiln db statement", top_k=1000)],
    }


class Operations:
    """Random changes, with a record of what must be there in the end."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.facts, self.log, self.progress, self.topic = set(), set(), set(), None
        self.memories = {}  # the clone that saved each; only that one changes it, as a memory is prose

    def run(self, mk, word):
        self.rng.choice([self.fact, self.fact, self.withdraw, self.task, self.context, self.decay, self.memory])(
            mk, word
        )

    def fact(self, mk, word):
        entity, key = self.rng.choice(ENTITIES), self.rng.choice([*KEYS, "tag"])
        mk.fact_add(entity, key, word, valid_from=self.rng.choice(DATES), multi=key == "tag")
        self.facts.add((entity, key, word))

    def withdraw(self, mk, word):
        entity, key = self.rng.choice(ENTITIES), self.rng.choice([*KEYS, "tag"])
        if (fact := mk.fact_at(entity, key)) and self.rng.random() < 0.5:
            mk.fact_retract(entity, key, fact["value"])
            self.facts.discard((entity, key, fact["value"]))
        else:
            mk.fact_invalidate(entity, key)

    def task(self, mk, word):
        self.rng.choice([
            lambda: mk.task_update("shared", self.rng.choice(["active", "blocked"]), word),
            lambda: mk.task_delegate("shared", *self.rng.sample(AGENTS, 2), word),
            lambda: mk.agent_handoff(*self.rng.sample(AGENTS, 2), "shared", word),
            lambda: mk.task_complete("shared", word),
        ])()  # fmt: skip
        self.progress.add(word)

    def context(self, mk, word):
        mk.channel_update("team", "log", word, mode="append")
        mk.channel_save("team", {"topic": word})
        mk.agent_save(self.rng.choice(AGENTS), {"focus": word})
        self.log.add(word)
        self.topic = word

    def decay(self, mk, word):
        name = self.rng.choice(NOTES)
        if mk.decay_is_tombstoned(name):
            mk.decay_restore(name)
        else:
            self.rng.choice([mk.decay_apply, mk.decay_apply, mk.decay_tombstone, mk.decay_restore])(name)

    def memory(self, mk, word):
        own = [memory_id for memory_id, owner in self.memories.items() if owner is mk]
        if own and self.rng.random() < 0.5:
            chosen = self.rng.choice(own)
            with suppress(InvalidInputError):
                (mk.memory_restore if mk.memory_get(chosen)["tombstoned"] else mk.memory_retract)(chosen)
        else:
            self.memories[mk.memory_save(f"Statement {word}", scope="team", status="confirmed")["id"]] = mk


def roll_logs_eagerly(monkeypatch):
    monkeypatch.setattr("memkraft.agents.logs._SPENT_LINES", 2)
    monkeypatch.setattr("memkraft.agents.format.KEPT_TASK_EVENTS", 2)
    monkeypatch.setattr("memkraft.core.transaction._DECAY_STRIDE", 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "rolling"),
    [(1, True), *(pytest.param(*case, marks=pytest.mark.slow) for case in [(0, False), (3, False), (2, True)])],
)
def test_three_clones_agree_after_random_changes(clones, monkeypatch, seed, rolling):
    if rolling:
        roll_logs_eagerly(monkeypatch)
    operations, words = Operations(seed), (f"w{number}" for number in itertools.count())
    for _ in range(10):
        for word in itertools.islice(words, 14):
            operations.run(operations.rng.choice(clones), word)
        mk = operations.rng.choice(clones)
        pull(mk)
        publish(mk)
    converge(clones)
    fresh = MemKraft(clone(clones[0].base_dir.parent / "remote.git", "fresh"))

    expected = answers(fresh)
    assert (fresh.base_dir / ".memkraft/history").exists() == rolling
    for mk in clones:
        assert answers(mk) == expected
        mk.agent_inject("builder", "team", "shared"), mk.memory_recall("statement", scope="team"), mk.working_set()
        assert git(mk.base_dir, "status", "--porcelain") == ""
    assert {(f["entity"], f["key"], f["value"]) for facts in expected["history"] for f in facts} == operations.facts
    assert sorted(expected["channel"]["log"]) == sorted(operations.log)
    assert expected["channel"]["topic"] == operations.topic
    assert sorted(event["note"].split()[-1] for event in fresh.task_history("shared")[1:]) == sorted(
        operations.progress
    )
    assert all(fresh.memory_get(memory_id)["text"] for memory_id in operations.memories)
    assert all(fresh.memory_get(name)["text"] == f"All about the {name}." for name in NOTES)


class EveryWrite(Operations):
    """Any clone changes any file, except that each note's prose has one writer."""

    def __init__(self, seed, project):
        super().__init__(seed)
        self.project, self.written = project, set()
        self.steps = itertools.cycle([getattr(self, name) for name in self.STEPS for _ in range(2)])

    STEPS = ("fact", "withdraw", "task", "context", "decay", "save", "review", "tier", "note", "tidy", "intake", "talk")

    def run(self, mk, word):
        # What was asked for may have been tombstoned, renamed or superseded by another clone.
        with suppress(InvalidInputError, NotFoundError):
            next(self.steps)(mk, word)

    def turns(self, *calls):
        for call in self.rng.sample(calls, min(len(calls), 3)):
            with suppress(InvalidInputError, NotFoundError):
                call()

    def save(self, mk, word):
        text, scope = f"Statement {self.rng.randrange(4)}", self.rng.choice(["team", "build", "*"])
        more = self.rng.choice([{}, {"evidence": word}, {"tags": [word]}, {"keywords": [word]}, {"kind": "lesson"}])
        self.memories[mk.memory_save(text, scope=scope, **more)["id"]] = mk

    def review(self, mk, word):
        older, chosen = sorted(self.rng.choices(sorted(self.memories), k=2))
        self.turns(
            lambda: mk.memory_confirm(chosen, evidence=word),
            lambda: mk.memory_demote(chosen),
            lambda: mk.memory_supersede(chosen, older),
            lambda: mk.memory_retract(chosen),
            lambda: mk.memory_restore(chosen),
            lambda: mk.memory_confirm(self.rng.choice(NOTES), evidence=word),
        )

    def tier(self, mk, word):
        name = self.rng.choice([*NOTES, "facts/billing.md", *self.memories])
        self.turns(lambda: mk.tier_promote(name), lambda: mk.tier_demote(name), lambda: mk.tier_set(name, tier="core"))

    def note(self, mk, word):
        with mk.batch():
            mk.note_write(f"diary/{word}", f"Draft {word}.")
            mk.note_edit(word, "Draft", "Entry")
        self.written.add(f"Entry {word}.")
        own = NOTES["abc".index(mk.base_dir.parent.name)]
        mk.note_append(own, f"More {word}.")
        self.written.add(f"More {word}.")
        mk.note_rename(own, f"{self.rng.choice(['shed', 'studio'])}/{own}")

    def tidy(self, mk, word):
        self.turns(
            lambda: mk.task_start(f"job{self.rng.randrange(2)}", word, scope="team"),
            lambda: mk.task_complete(f"job{self.rng.randrange(2)}"),
            lambda: mk.task_cleanup(0, archive=self.rng.random() < 0.7),
            lambda: mk.channel_unset("team", "topic"),
            lambda: mk.agent_unset("builder", "focus"),
            lambda: mk.decay_run(),
            lambda: mk.decay_tombstone("facts/billing.md"),
            lambda: mk.decay_restore("facts/billing.md"),
        )

    def intake(self, mk, word):
        number = self.rng.randrange(3)
        graph = json.dumps(
            {"type": "entity", "name": f"Shelf {number}", "entityType": "thing", "observations": ["Oak"]}
        )
        commit(self.project, f"Change {word}")
        mk.capture_git(self.project, scope="build")
        mk.capture_text(f"<memory>Captured {number}</memory>", scope="team")
        mk.ingest(f"Letter {number}".encode(), scope="team", source=word)
        mk.import_from(graph.encode())

    def talk(self, mk, word):
        mk.episode_add("standup", [{"role": "user", "content": f"Said {word}.\nThanks.", "id": word}], scope="build")
        self.written.add(f"Said {word}.\n> Thanks.")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::memkraft.MemKraftWarning")
@pytest.mark.parametrize("seed", seeds(3, quick=1))
def test_three_clones_with_their_own_settings_agree_after_every_kind_of_write(
    tmp_path, private_home, monkeypatch, seed
):
    if seed == 2:
        roll_logs_eagerly(monkeypatch)
    (private_home / "git").mkdir()
    (private_home / "git/ignore").write_text(".gitkeep\n*.json\n")
    remote = new_repository(tmp_path / "remote.git", "--bare")
    start = MemKraft(clone(remote, "start") / "memory")
    commit_and_push(tmp_path / "start", "Start", {".gitignore": "build/\narchive/\n*.jsonl\n"})
    for name in NOTES:
        start.note_write(f"studio/{name}", f"All about the {name}.\n\n" + "It is in the studio.\n" * 20)
    start.task_start("shared", "Move the ledger", channel_id="team", agent="builder")
    start.sync()
    clones = [
        MemKraft(clone(remote, name, settings) / "memory") for name, settings in zip("abc", SETTINGS, strict=True)
    ]
    operations = EveryWrite(seed, new_repository(tmp_path / "project"))
    for number in range(240):
        operations.run(operations.rng.choice(clones), f"w{number}")
        if number % 16 == 15:
            operations.rng.choice(clones).sync()
    for mk in clones * 2:
        mk.sync()

    def every_answer(mk):
        files = {path: data.decode().replace("\r\n", "\n") for path, data in snapshot(mk.base_dir).items()}
        return answers(mk), mk.episode_read("standup"), {path: text for path, text in files.items() if text}

    fresh = MemKraft(clone(remote, "fresh") / "memory")
    expected = every_answer(fresh)
    for mk in clones:
        assert every_answer(mk) == expected
        assert git(mk.base_dir, "status", "--porcelain", "--untracked-files=all") == ""
    stored = "".join(expected[2].values())
    assert [text for text in [*operations.written, *operations.log] if text not in stored] == []
    assert [fact for fact in operations.facts if f": {fact[2]} " not in stored] == []
    assert [stored.count(f"\nid: {memory_id}\n") for memory_id in operations.memories] == [1] * len(operations.memories)
    assert [item for item in fresh.doctor()["findings"] if item["severity"] == "error"] == []


@pytest.mark.slow
def test_two_clones_save_and_confirm_one_memory(clones):
    ids = {mk.memory_save("Use port 80.", scope="team", tags=[mk.base_dir.name])["id"] for mk in clones}
    converge(clones)
    for mk in clones[:2]:
        mk.memory_confirm(*ids, evidence=f"Seen on {mk.base_dir.name}")
    converge(clones)
    for mk in clones:
        [memory] = mk.memory_list()["results"]
        assert (memory["text"], memory["status"]) == ("Use port 80.", "confirmed")
        assert sorted(mk.memory_get(*ids)["tags"]) == ["a", "b", "c"]


@pytest.mark.slow
def test_two_clones_add_to_one_conversation(clones):
    for mk in clones:
        mk.episode_add("talk", [{"role": "user", "content": f"From {mk.base_dir.name}", "id": "1"}], scope="team")
    converge(clones)
    for mk in clones:
        assert sorted(turn["content"] for turn in mk.episode_read("talk")["messages"]) == ["From a", "From b", "From c"]


@pytest.mark.slow
def test_the_newer_value_wins_whichever_clone_merges_first(clones):
    for mk, value in zip(clones[::-1], ["MySQL", "SQLite", "Postgres"], strict=True):
        mk.fact_add("Billing", "db", value)
    converge(clones)
    assert [mk.fact_at("Billing", "db")["value"] for mk in clones] == ["Postgres"] * 3


@pytest.mark.slow
def test_decay_from_two_clones_adds_up(clones):
    clones[0].decay_apply("kiln"), clones[1].decay_apply("kiln")
    converge(clones)
    assert [mk.decay_list()[0]["decay_weight"] for mk in clones] == [0.25] * 3


@pytest.mark.slow
def test_an_update_to_a_task_that_another_clone_archived_is_kept(clones):
    first, second, _ = clones
    first.task_complete("shared", "done")
    publish(first), pull(second)
    first.task_cleanup(max_age_days=0)
    second.task_update("shared", "active", "reopened")
    converge(clones)
    first.decay_restore("context/tasks/shared.md")
    assert first.task_history("shared")[-1]["note"] == "reopened"

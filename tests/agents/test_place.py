"""Which channel reads which, and that every record stays in its scope through all that can happen to a folder."""

import json
import random
import re

import pytest
from git_support import clone, command, new_repository
from support import seeds, snapshot

from memkraft import InvalidInputError, MemKraft, MemKraftWarning, NotFoundError
from memkraft.cli import main
from memkraft.mcp import Toolbox

PEOPLE = ["mina", "Mina", "theo", "Lee, Kim"]
CHANNELS = ["family", "Family", "dm", "a, b", "-100"]
WRITERS = {
    "fact": lambda memory, scope, word: memory.within(scope).fact_add("Mina", word, word),
    "note": lambda memory, scope, word: memory.within(scope).note_write(word, f"kiln {word}"),
    "loose note": lambda memory, scope, word: memory.note_write(word, f"kiln {word}", scope=scope),
    "memory": lambda memory, scope, word: memory.memory_save(f"kiln {word}", scope=scope, evidence="Said."),
    "task": lambda memory, scope, word: memory.task_start(word, f"kiln {word}", scope),
    "own task": lambda memory, scope, word: memory.within(scope).task_start(word, f"kiln {word}"),
    "working memory": lambda memory, scope, word: memory.within(scope).agent_save("cook", {word: "kiln"}),
    "channel key": lambda memory, scope, word: memory.channel_save(scope, {word: "kiln"}),
    "talk": lambda memory, scope, word: say(memory, scope, "mina", word),
}


def say(memory, scope, speaker, word):
    memory.episode_add(word, [{"role": "user", "name": speaker, "content": f"kiln {word}"}], scope=scope)


def words(shown):
    return set(re.findall(r"word\d+x", str(shown)))


def fill(memory, scope, start=0):
    """One record of each kind. Returns the words that only they have."""
    own = [f"word{start + number}x" for number in range(len(WRITERS))]
    with memory.batch():
        for write, word in zip(WRITERS.values(), own, strict=True):
            write(memory, scope, word)
    return set(own)


def known(memory, scope):
    """What a scope finds through the call for each kind of record."""
    place = memory.within(scope)
    lists = [place.fact_list("Mina"), place.note_list(), place.memory_list(limit=999), place.task_list()]
    channels = [place.channel_load(summary["scope"]) for summary in place.scope_list()]
    return words([*lists, place.agent_load("cook"), *channels, place.episode_list(limit=999)])


class Model:
    def __init__(self):
        self.members, self.speakers, self.words = ({name: set() for name in CHANNELS} for _ in range(3))

    def is_open(self, source, reader):
        present = self.members[reader] | self.speakers[reader]
        return source == reader or (bool(self.members[reader]) and present <= self.members[source])

    def known(self, reader):
        return {word for source in CHANNELS if self.is_open(source, reader) for word in self.words[source]}


@pytest.mark.parametrize("seed", seeds(20, quick=1))
def test_a_channel_reads_those_of_which_all_its_people_are_members(mk, seed):
    chance, model, crossed = random.Random(seed), Model(), 0
    for step in range(60):
        channel, word, kind = chance.choice(CHANNELS), f"word{step}x", chance.choice([*WRITERS, *["members"] * 5])
        if kind == "members":
            people = chance.sample(PEOPLE, chance.choice([0, 1, 1, 2, 3, 4]))
            model.members[channel] = set(mk.channel_members(channel, people))
        elif kind == "talk":
            say(mk, channel, speaker := chance.choice([*PEOPLE, "a guest"]), word)
            model.speakers[channel].add(speaker)
        else:
            WRITERS[kind](mk, channel, word)
        model.words[channel] |= set() if kind == "members" else {word}
        reader = chance.choice(CHANNELS)
        expected = model.known(reader)
        assert known(mk, reader) == words(mk.within(reader).export()) == expected, (step, reader)
        block = mk.agent_inject("cook", reader, query="kiln", budget=9000)
        assert words([block, mk.within(reader).search("kiln", top_k=99)]) <= expected, (step, reader)
        crossed += bool(expected - model.words[reader])
    assert crossed


@pytest.mark.parametrize("stranger", ["ana", "Mina", "mina,theo"])
def test_an_unlisted_speaker_closes_what_they_did_not_hear_and_gains_nothing(mk, stranger):
    mk.channel_members("family", ["mina", "theo"])
    mk.channel_members("dm", ["mina"])
    mk.within("family").fact_add("Mina", "pet", "word1x")
    assert known(mk, "dm") == {"word1x"}
    say(mk, "dm", stranger, "word2x")
    assert known(mk, "dm") == {"word2x"}
    assert mk.channel_members("dm") == ["mina"]


def test_a_private_correction_leaves_no_trace_in_the_group(mk):
    mk.channel_members("family", ["mina", "theo"])
    mk.channel_members("dm", ["mina"])
    family, own = mk.within("family"), mk.within("dm")
    family.fact_add("Mina", "job", "baker", valid_from="2020-01-01")
    before = family.fact_history("Mina"), family.brief("Mina")
    own.fact_add("Mina", "job", "pilot")
    assert own.fact_at("Mina", "job")["value"] == "pilot"
    own.fact_retract("Mina", "job", "baker")
    assert (family.fact_history("Mina"), family.brief("Mina")) == before
    assert mk.fact_list("Mina") == []


ALIKE = [
    ("aB3xQ9", "Ab3Xq9"), ("Lee, Kim", "Lee"), ("-100", "100"), ("+1 555", "1 555"), ("a b", "a-b"), ("a b", "a  b"),
    ("é", "e\u0301"), ("007", "7"), ("1.0", "1.00"), ("true", "True"), ("null", "~"), ("[a]", "a"), ("'a'", '"a"'),
    ("a/b", "a"), ("..", "."), ("a #b", "a"), ("a\nb", "a b"), ("a\u00a0b", "a b"), ("a -->", "a"), ("**", "*a"),
    ("x" * 999 + "a", "x" * 999 + "b"),
]  # fmt: skip


@pytest.mark.parametrize("pair", ALIKE, ids=lambda pair: ascii(pair[0][:9]))
def test_names_that_look_alike_are_kept_apart(mk, pair):
    own = {scope: fill(mk, scope, 100 * number) for number, scope in enumerate(pair)}
    for scope in pair:
        mk.channel_members(scope, [scope])
    for scope in pair:
        assert known(mk, scope) == own[scope]
        assert mk.channel_members(scope) == [scope]
        recalled = Toolbox(mk).call("recall_memory", {"query": "kiln", "scope": scope, "limit": 20})
        assert set() < words([recalled, mk.agent_inject("cook", scope, query="kiln")]) <= own[scope]
    assert known(mk, "another") == set()
    mk.forget(scope=pair[0])
    assert words(mk.export()) == own[pair[1]]


ODD = ["", " ", " dm", "dm ", "dm\n", "x" * 1001, 7, True, b"dm", ["dm", "family"], {"dm": 1}, "\ud800"]
TAKE_A_SCOPE = {
    **WRITERS,
    "task in a scope": lambda memory, scope, word: memory.task_start(word, word, scope=scope),
    "members": lambda memory, scope, word: memory.channel_members(scope, ["mina"]),
    "member": lambda memory, member, word: memory.channel_members("dm", ["mina", member]),
    "rename": lambda memory, scope, word: memory.scope_rename("dm", scope),
    "forget": lambda memory, scope, word: memory.forget(scope=scope),
}
# An empty channel is no channel, and a property may be a number.
MEANT = [("task", ""), ("loose note", 7)]


@pytest.mark.parametrize("call", TAKE_A_SCOPE)
def test_an_odd_scope_or_member_is_refused_and_nothing_changes(mk, call):
    mk.channel_members("dm", ["theo"])
    before = snapshot(mk.base_dir)
    for odd in (odd for odd in ODD if (call, odd) not in MEANT):
        with pytest.raises(InvalidInputError):
            print(repr(odd)[:20], TAKE_A_SCOPE[call](mk, odd, "word1x"))
    assert snapshot(mk.base_dir) == before


@pytest.mark.parametrize("call", ["fact", "task", "channel key", "members", "rename", "forget"])
def test_no_channel_is_named_as_all_scopes(mk, call):
    mk.channel_members("dm", ["theo"])
    with pytest.raises(InvalidInputError):
        TAKE_A_SCOPE[call](mk, "*", "word1x")


@pytest.mark.parametrize("people", ["mina", 7, {"mina": 1}, [None], [["mina"]], list(map(str, range(1001)))])
def test_members_are_a_list_of_names(mk, people):
    with pytest.raises(InvalidInputError):
        mk.channel_members("dm", people)
    assert snapshot(mk.base_dir) == {}


def test_a_read_of_a_scope_with_a_space_at_its_end_is_refused(mk):
    fill(mk, "dm")
    for read in (lambda: mk.search("kiln", scope="dm "), lambda: mk.task_list(scope=[" dm"])):
        with pytest.raises(InvalidInputError):
            read()
    assert words([mk.channel_load("dm "), mk.agent_inject("cook", "dm ", query="kiln")]) == set()


def test_a_private_chat_is_not_shown_in_the_group(mk):
    mk.channel_members("family", ["mina", "theo"])
    mk.channel_members("dm", ["mina"])
    fill(mk, "dm", 100)
    mk.within("dm").agent_save("maid", {"focus": "word200x"})
    own = fill(mk, "family")
    block, recalled = mk.agent_inject("cook", "family", query="kiln Mina"), mk.memory_recall("kiln", scope="family")
    assert words([block, recalled, mk.export(scope="family")]) == own


def test_working_memory_is_not_guessed_into_one_of_two_scopes(mk):
    for scope in ("shop", "blog"):
        mk.task_start(scope, "Release", agent="cook", scope=scope)
    with pytest.raises(InvalidInputError, match="within"):
        mk.agent_save("cook", {"focus": "word1x"})
    assert mk.agent_load("cook") == {}


def test_a_block_reads_where_it_is(mk):
    mk.note_write("Shared", "kiln word99x")
    shop, blog = fill(mk, "shop"), fill(mk, "blog", 100)
    mk.task_start("release", "kiln", scope="shop")

    def block(**where):
        return words(mk.agent_inject("cook", query="kiln", budget=9000, **where))

    assert {"word99x"} < block(task_id="release") <= {"word99x", *shop}
    assert block() == block(scope=[]) == {"word99x"}
    assert block(scope="*") & shop
    assert block(scope="*") & blog


def test_a_misspelt_argument_is_an_error(mk):
    mk.channel_save("dm", {"list": [1]})
    before = snapshot(mk.base_dir)
    with pytest.raises(InvalidInputError):
        mk.note_write("x", "y", scop="dm")
    with pytest.raises(InvalidInputError):
        mk.channel_update("dm", "list", 2, mode="apend")
    assert snapshot(mk.base_dir) == before


@pytest.fixture
def home(mk):
    """A family's chat, which is open to Mina's own. The words of each are returned."""
    mk.channel_members("family", ["mina", "theo"])
    mk.channel_members("dm", ["mina"])
    return fill(mk, "family"), fill(mk, "dm", 100)


def test_forgetting_a_chat_takes_all_of_it(mk, home):
    for step in range(150):  # so that some lines move to the history
        mk.channel_save("dm", {"step": f"word{step + 200}x"})
        mk.within("dm").agent_save("cook", {"step": f"word{step + 200}x"})
    mk.within("dm").agent_handoff("cook", "maid", "word104x")
    mk.decay_tombstone(mk.within("dm").note_write("Old", "word300x")["file"])
    forgot = mk.forget(scope="dm")
    assert words(snapshot(mk.base_dir)) == home[0]
    assert mk.channel_members("dm") == []
    assert len(forgot["out_of_reach"]) == 2
    assert mk.doctor()["findings"] == []


def test_an_export_brings_back_every_scope_and_its_members(mk, home, tmp_path):
    mk.export(tmp_path / "all.jsonl")
    other = MemKraft(tmp_path / "other")
    assert other.import_from(tmp_path / "all.jsonl")["skipped"] == []
    assert (known(other, "family"), known(other, "dm")) == (home[0], home[0] | home[1])
    assert other.fact_list("Mina") == []
    assert json.loads(snapshot(other.base_dir)[".memkraft/config.json"])["format"] == 3


def test_a_renamed_channel_keeps_all_that_it_had(mk, home):
    early = mk.within("family")
    mk.within("dm").channel_save("family", {"word200x": "kiln"})
    mk.scope_rename("family", "Our Home")
    assert mk.channel_members("Our Home") == ["mina", "theo"]
    assert (known(mk, "Our Home"), known(mk, "dm")) == (home[0], {*home[0], *home[1], "word200x"})
    later = fill(mk, "family", 300) | {early.fact_add("Mina", "pet", "word400x")["value"]}
    assert known(mk, "Our Home") == home[0] | later
    assert [summary["scope"] for summary in mk.scope_list()] == ["Our Home", "dm"]
    for name in ("family", "Our Home"):
        assert words(mk.channel_tasks(name)) == {"word4x", "word304x"}
        assert "word7x" in mk.agent_inject("cook", name)
    assert mk.doctor()["findings"] == []


@pytest.mark.parametrize(("old", "new"), [("family", "dm"), ("dm", "family"), ("family", "shop"), ("shop", "family")])
def test_a_merge_loses_nothing_and_opens_nothing_to_a_third(mk, home, old, new):
    held = {"family": home[0], "dm": home[1], "shop": {mk.within("shop").fact_add("Mina", "pet", "word200x")["value"]}}
    mk.channel_members("theo's", ["theo"])
    for scope in (old, new):
        mk.within(scope).task_start("release", f"Release {scope}")
    with pytest.raises(InvalidInputError, match="release"):
        mk.scope_rename(old, new)
    mk.decay_tombstone(f"scopes/{old}/context/tasks/release.md")
    with pytest.warns(MemKraftWarning, match="members"):
        mk.scope_rename(old, new)
    assert mk.channel_members(new) == []
    assert known(mk, new) == held[old] | held[new]
    assert known(mk, "theo's") == set()
    assert mk.doctor()["findings"] == []


def test_a_task_id_of_two_scopes_needs_its_scope(mk):
    for scope in ("shop", "blog"):
        mk.within(scope).task_start("release", scope)
    with pytest.raises(InvalidInputError, match="within"):
        mk.task_complete("release")
    mk.within("blog").task_complete("release")
    assert [task["description"] for task in mk.task_list()] == ["shop"]
    with pytest.raises(NotFoundError):
        mk.within("docs").task_complete("release")


def test_doctor_names_damage_in_a_scopes_own_files(mk, home):
    damaged = ["context/channels/dm.md", "scopes/dm/context/agents/cook.md", "scopes/dm/facts/mina.md"]
    for path in damaged:
        with (mk.base_dir / path).open("a") as file:
            file.write("- key: value <!-- at:never valid:[never..) -->\n")
    assert sorted({finding["file"] for finding in mk.doctor()["findings"]}) == damaged


def test_a_merge_keeps_the_past_of_both_logs(mk):
    for scope, start in (("shop", 0), ("store", 200)):
        with mk.batch():
            for step in range(start, start + 120):
                mk.within(scope).agent_save("cook", {"step": f"word{step}x"})
    mk.scope_rename("shop", "store")
    assert len(words(snapshot(mk.base_dir))) == 240
    mk.forget(scope="store")
    assert words(snapshot(mk.base_dir)) == set()


@pytest.fixture
def clones(tmp_path):
    """Two clones of a folder with a family's chat, which is open to Mina's own, and the words of each chat."""
    remote = new_repository(tmp_path / "remote.git", "--bare")
    one, two = (MemKraft(clone(remote, name)) for name in ("one", "two"))
    one.channel_members("family", ["mina", "theo"])
    one.channel_members("dm", ["mina"])
    held = fill(one, "family"), fill(one, "dm", 100)
    sync(one, two)
    return one, two, *held


def sync(*memories):
    for memory in memories:
        memory.sync()


def test_two_clones_write_in_one_scope_and_merge(clones):
    one, two, family, own = clones
    family |= fill(one, "family", 200) | fill(two, "family", 300)
    new = fill(one, "new", 400) | fill(two, "new", 500)
    one.channel_members("family", ["mina", "theo", "ana"])
    two.channel_members("family", ["theo"])
    sync(one, two, one)
    for memory in (one, two):
        assert [known(memory, scope) for scope in ("family", "dm", "new")] == [family, own, new]
        assert memory.channel_members("family") == ["theo"]
        assert memory.doctor()["findings"] == []


@pytest.mark.slow
@pytest.mark.parametrize("is_first", [True, False])
def test_a_forgotten_chat_goes_from_a_clone_that_wrote_in_it(clones, is_first):
    one, two, family, _ = clones
    fill(two, "dm", 200)
    one.forget(scope="dm")
    sync(*(one, two, one) if is_first else (two, one, two, one))
    for memory in (one, two):
        assert words(snapshot(memory.base_dir)) == family
        assert memory.channel_members("dm") == []


@pytest.mark.slow
@pytest.mark.parametrize("is_first", [True, False])
def test_what_a_clone_wrote_under_the_old_name_follows_the_rename(clones, is_first):
    one, two, family, own = clones
    one.scope_rename("family", "home")
    family |= fill(two, "family", 200) | fill(one, "home", 300)
    sync(*(one, two, one) if is_first else (two, one, two))
    for memory in (one, two):
        assert [known(memory, scope) for scope in ("home", "dm", "other")] == [family, family | own, set()]
        assert [summary["scope"] for summary in memory.scope_list()] == ["dm", "home"]
        assert memory.doctor()["findings"] == []


def test_a_tool_takes_commas_for_a_list_only_of_scopes_that_exist(mk):
    def recalled():
        return words(Toolbox(mk).call("recall_memory", {"query": "kiln", "scope": "Lee, Kim"}))

    WRITERS["memory"](mk, "Lee", "word1x")
    assert recalled() == set()
    WRITERS["memory"](mk, "Kim", "word2x")
    assert recalled() == {"word1x", "word2x"}
    WRITERS["memory"](mk, "Lee, Kim", "word3x")
    assert recalled() == {"word3x"}


def test_the_command_takes_its_scope_from_before_it_too(mk, capsys):
    command(mk, "--scope", "dm", "save", "word1x", "--evidence", "Said.")
    assert words(command(mk, "--scope", "dm", "project", "brief")) == {"word1x"}
    command(mk, "--scope", "dm", "fact", "add", "Mina", "job", "pilot")
    assert main(["--dir", str(mk.base_dir), "fact", "list", "Mina"]) == 0
    assert "dm, pass --scope" in capsys.readouterr().err


def test_the_command_gives_facts_and_keys_their_scope(mk):
    command(mk, "channel", "members", "family", "mina", "theo")
    command(mk, "channel", "members", "dm", "mina")
    assert command(mk, "fact", "add", "Mina", "job", "baker", "--scope", "family")["scope"] == "family"
    assert command(mk, "fact", "at", "Mina", "job", "--scope", "dm")["value"] == "baker"
    command(mk, "--scope", "dm", "fact", "add", "Mina", "job", "pilot")
    command(mk, "agent", "save", "cook", "focus=word1x", "--scope", "dm")
    assert [fact["value"] for fact in command(mk, "fact", "list", "Mina", "--scope", "family")] == ["baker"]
    assert command(mk, "fact", "list", "Mina") == []
    assert (known(mk, "dm"), known(mk, "family")) == ({"word1x"}, set())


def test_the_tools_give_facts_their_scope(mk):
    def call(name, **arguments):
        return Toolbox(mk).call(name, {"entity": "database", "key": "engine", **arguments})["content"]

    for scope, value in (("*", "word3x"), ("shop", "word1x"), ("blog", "word2x")):
        call("add_fact", scope=scope, value=value)
    found = [words(call("get_facts", scope=scope)) for scope in ("shop", "blog", "docs", None, "*")]
    assert found == [{"word1x"}, {"word2x"}, {"word3x"}, {"word3x"}, {"word1x", "word2x", "word3x"}]
    call("add_fact", scope="shop", value="word1x", end=True)
    assert words(call("get_facts", scope="*")) == {"word2x", "word3x"}

"""Seeded round trips and mutations. A parser that took quadratic time would never finish the large inputs."""

import json
import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone

import pytest
from random_values import text, value
from support import child_env, put

from memkraft import DamagedFileError, InvalidInputError, limits
from memkraft.agents import format as context
from memkraft.decay import format as decay_log
from memkraft.facts.format import FactLine, Sheet
from memkraft.index.extract import Extract
from memkraft.markdown import entries, frontmatter, scanner, structure
from memkraft.markdown.document import Document
from memkraft.text import periods, render, secrets, times

SAMPLES = {
    "a.md": '---\ntitle: "a: b" # c\ntags: [x, {y: z}]\nl:\n  - a: 1\n    b: |\n      t\n'
    "date: 2020-01-02\n---\n# H\n[[a#b|c]] `d`\n```\ne\n```\n",
    "facts/e.md": "# Entity: E\n- k: v <!-- valid:[2020-03-01..2021-01-01T10:00+09:00) "
    'recorded:2026-04-17 multi by:"a b" -->\n'
    '- "k": "w" <!-- valid:[..2022] recorded:2026-05-01T08:00:00.000000Z op:end json -->\n',
    "context/tasks/t.md": "# Task: t\n- active: x <!-- at:2026-05-01T08:00:00.000000Z op:start to:a -->\n"
    "- k: [1] <!-- at:2026-05-02 op:append json -->\n",
    "context/agents/a.md": '# Agent: "a"\n- focus: {"a": [1]} <!-- at:2026-05-01T08:00:00.000000Z op:merge json -->\n',
}


def mutated(rng, sample):
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(sample) + 1)
        sample = sample[:at] + rng.choice(["", text(rng), sample[at // 2 : at]]) + sample[at + rng.randrange(4) :]
    return sample


@pytest.mark.slow
def test_frontmatter_and_entries_round_trip():
    rng = random.Random(0)
    for _ in range(3000):
        key, item, attribute = text(rng), value(rng), text(rng) or "x"
        assert json.dumps(frontmatter.parse(frontmatter.block({key: item})).properties) == json.dumps({key: item})
        line = entries.write(key, item, {"by": attribute})
        read = entries.read(line[:-1])
        assert len(line.splitlines()) == 1 and line.count("<!--") == line.count("-->") == 1
        assert json.dumps([read.key, read.value, read.attributes["by"]]) == json.dumps([key, item, attribute])


def test_times_and_fact_lines_round_trip():
    rng = random.Random(0)
    for _ in range(1000):
        zone = timezone(timedelta(minutes=rng.randrange(-720, 840, 15)))
        moment = datetime(1900, 1, 1, tzinfo=zone) + timedelta(microseconds=rng.randrange(10**16))
        instant = times.micros(moment)
        for written in (moment.isoformat(), str(moment), times.stamp(instant), moment.isoformat()[:-6]):
            assert times.read(written, zone).start == instant
        day = times.read(f"{moment.day} {moment:%B %Y}", zone)
        assert day.start <= instant < day.end == day.start + times.DAY
        draft = FactLine(text(rng), text(rng), times.stamp(instant), since=day.text, until=moment.isoformat())
        [[fact]] = Sheet("facts/a.md", draft.line(), zone).by_key.values()
        assert (fact.key, fact.value, fact.start, fact.end) == (draft.key, draft.value, day.start, instant + 1)


def test_wikilinks_are_found_where_they_stand():
    rng = random.Random(0)
    for _ in range(1000):
        targets = rng.choices(["a", "d/b c", "한글", "C++"], k=3)
        body = "".join(
            f"{rng.choice(['', '!', ' `[[x]]` ', chr(10)])}[[{t}{rng.choice(['', '#h', '|l', '#^b|l'])}]] "
            for t in targets
        )
        assert [(link.target, body[link.start : link.end]) for link in scanner.links(body)] == [(t, t) for t in targets]


@pytest.mark.slow
@pytest.mark.parametrize("path", SAMPLES)
def test_mutated_files_never_crash_a_parser_or_garble_an_edit(path):
    rng = random.Random(path)
    for _ in range(1500):
        document = Document(mutated(rng, SAMPLES[path]))
        found = Extract(path, UTC)
        found.read(document.text)
        found.packed()
        try:
            edited = frontmatter.parse(frontmatter.update(document, {"tier": "core"}, path).text)
        except DamagedFileError:
            continue
        before = frontmatter.parse(document.text)
        assert (edited.properties, edited.body) == (before.properties | {"tier": "core"}, before.body), document


@pytest.mark.slow
def test_mutated_dates_and_decay_lines_are_read_or_refused():
    rng = random.Random(0)
    for _ in range(3000):
        written = mutated(
            rng, rng.choice(["9999-12-31T23:59:59.999999-09:00", "0001-01-01T00:00", "1 March 2020", "2020년 3월"])
        )
        when = times.read(written, UTC)
        assert when is None or times.read(when.text, UTC) == when
        assert all(first <= last for first, last in periods.mentioned(written, 738_000))
        state = decay_log.parse(mutated(rng, decay_log.line(1, "decay", "a.md", rate=0.5)))
        assert all(0 <= decay.weight < 1 for decay in state.weights.values())


@pytest.mark.parametrize(
    "unit",
    ["[[", "[[a", "`", "` ``", "<!--", "- a: <!-- ", "```\n", "[", "{a:", "- ", " ", "\n",
     "#", " #", '"', "\\", "a:", "a: 1\n", "> ",
     "1", "a-", "a/", "<<<<<<< \n", "password=",
     "eyJ", "://", "-----BEGIN PRIVATE KEY-----", "한", "b:[", "\t- a\n", "[a]: "],
)  # fmt: skip
@pytest.mark.slow
def test_a_megabyte_of_anything_is_read_in_linear_time(unit):
    flood = unit * (2**20 // len(unit))
    part = flood[: 2**18]
    assert len(structure.mask_code(flood)) == len(flood) and scanner.links(flood) == []
    assert all(len(passage) <= structure.PASSAGE_CHARS for _, _, passage in structure.passages(flood))
    for shape in (
        "---\nk: {}\n---\n",
        "---\n{}\n---\n",
        "---\nk:\n  {}\n---\n",
        '---\nk: "{}"\n---\n',
        "---\nk: >\n {}\n---\n",
    ):
        frontmatter.parse(shape.format(part))
    for shape in ("- k: v <!-- {} -->", "- k: {} <!-- json -->", "- k: v <!-- valid:[{}..) -->"):
        Sheet("facts/a.md", shape.format(part), UTC), context.parse(shape.format(part), "context/tasks/t.md")
    found = Extract("a.md", UTC)
    found.read(part)
    assert found.packed() and times.read(flood, UTC) is None
    secrets.redact(part), render.block(part), periods.mentioned(part, 738_000)


def nested(depth):
    return [nested(depth - 1)] if depth else 1


@pytest.mark.slow
def test_beyond_a_limit_a_call_is_refused_and_below_it_works(mk):
    mk.channel_save("c", {"k": nested(limits.NESTING - 1)})
    assert mk.channel_load("c")["k"] == nested(limits.NESTING - 1)
    assert mk.fact_add("e" * limits.NAME_CHARS, "k", "v" * limits.VALUE_CHARS)["added"]
    assert mk.search("q " * (limits.QUERY_CHARS // 2), fuzzy=True) == []
    endless, doubling = [], ["x"]
    endless.append(endless)
    for _ in range(50):
        doubling = [doubling, doubling]
    for call in (
        lambda: mk.channel_save("c", {"k": nested(limits.NESTING + 1)}),
        lambda: mk.channel_save("c", {"k": endless}),
        lambda: mk.channel_save("c", {"k": doubling}),
        lambda: mk.fact_add("e" * (limits.NAME_CHARS + 1), "k", "v"),
        lambda: mk.fact_add("e", "k", "v" * (limits.VALUE_CHARS + 1)),
        lambda: mk.note_write("n", "v" * (limits.NOTE_CHARS + 1)),
        lambda: mk.search("q" * (limits.QUERY_CHARS + 1)),
        lambda: mk.link_graph("e", hops=limits.HOPS + 1),
    ):
        with pytest.raises(InvalidInputError, match=r"limit|over|from 1 to"):
            call()


@pytest.mark.slow
def test_the_deepest_value_survives_handoffs(mk):
    mk.agent_save("a", {"k": nested(limits.NESTING - 1), "big": "x " * (limits.VALUE_CHARS // 3)})
    mk.agent_save("a", {"more": "y " * (limits.VALUE_CHARS // 3)})
    mk.agent_handoff("a", "b")
    mk.agent_handoff("b", "c")
    assert mk.agent_load("c")["handoff_from"][0]["earlier"][0]["working_memory"]["k"] == nested(limits.NESTING - 1)


def test_an_oversized_note_is_skipped_without_being_read(mk):
    put(mk, "small.md", "walrus")
    with put(mk, "huge.md", "walrus").open("r+b") as file:
        file.truncate(2**34)
    with pytest.warns(UserWarning, match=r"huge\.md.*limit"):
        assert [hit["file"] for hit in mk.search("walrus")] == ["small.md"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_refusals_need_little_memory(mk):
    with put(mk, "huge.md", "walrus").open("r+b") as file:
        file.truncate(2**34)
    capped = ["sh", "-c", 'ulimit -v 200000 && exec "$@"', "sh", sys.executable, "-m", "memkraft", "--dir", mk.base_dir]
    for words in (["note", "read", "huge"], ["note", "write", "endless", "-"]):
        with open("/dev/zero", "rb") as endless:
            done = subprocess.run([*capped, *words], stdin=endless, capture_output=True, text=True, env=child_env())
        assert done.returncode == 1 and "16,777,216" in done.stderr and "MemoryError" not in done.stderr

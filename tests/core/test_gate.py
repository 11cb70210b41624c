"""Every way of reading against every hidden state, and the states that a note declares itself."""

import json
import pickle
import re

import pytest
from support import files, put, told
from talk_kit import section, talk

from memkraft import InvalidInputError, MemKraft
from memkraft.core.rights import Rights
from memkraft.mcp import Toolbox
from memkraft.memory import confined as confined_to
from memkraft.view import live, page

TOPIC = "kiln glaze firing"
CURRENT = "plainword"
ERROR = "OSError: the bisque cone cracks"
# Each hidden state, with the word that only its text has.
HIDDEN = {
    "another scope": "scopeword",
    "another scope's talk": "talkword",
    "another scope's task": "taskword",
    "another scope's working memory": "entryword",
    "another scope's focus": "focusword",
    "retracted talk": "buriedword",
    "tentative": "tentativeword",
    "superseded": "supersededword",
    "retired": "retiredword",
    "template": "templateword",
    "tombstone": "tombstoneword",
    "unreadable": "unreadableword",
    "ended fact": "endedword",
}
OUT_OF_SCOPE = {state for state in HIDDEN if "scope" in state} | {"unreadable"}
NOT_ASKED_FOR = set(HIDDEN) - {"retired", "template"}


def call(memory, tool, **arguments):
    return Toolbox(memory, read_scope="shop").call(tool, arguments)["content"]


def every_exchange(memory):
    """Opened by the ids that the files give."""
    marks = "".join(file.read_text(encoding="utf-8") for file in memory.base_dir.glob("episodes/*/*.md"))
    return [call(memory, "get_memory", id=f"t-{key}") for key in re.findall(r"turn:(\w{10})\w* role:user", marks)]


def after_call(memory, command, **more):
    """As often as the hook has something to add."""
    payload = {"session_id": command, "tool_name": "Bash", "tool_input": {"command": command}, **more}
    return list(iter(lambda: told(memory, "tool", "shop", **payload), ""))


def every_page(memory):
    paths = [file.relative_to(memory.base_dir).as_posix() for file in memory.base_dir.rglob("*.md")]
    questions = ("overview", "tasks", "review", "recent", "entities", "projects")
    answers = [live.answer(memory, question, {}) for question in questions]
    answers += [live.answer(memory, question, {"path": path}) for path in paths for question in ("note", "around")]
    return [*answers, live.answer(memory, "search", {"q": TOPIC})]


# Each way of reading, with the states that it must hide. The others it may show, marked.
READS = {
    "search": (lambda memory: memory.search(TOPIC, top_k=50), NOT_ASKED_FOR),
    "fuzzy search": (lambda memory: memory.search("kilm glase", True, top_k=50), NOT_ASKED_FOR),
    "search for the word itself": (lambda memory: memory.search(" ".join([*HIDDEN.values(), CURRENT])), NOT_ASKED_FOR),
    "search by meaning": (lambda memory: memory.search("pottery", top_k=50), NOT_ASKED_FOR),
    "search in every state": (
        lambda memory: memory.search(TOPIC, top_k=50, include_tentative=True, include_superseded=True),
        OUT_OF_SCOPE | {"tombstone", "retracted talk", "ended fact"},
    ),
    "recall": (lambda memory: call(memory, "recall_memory", query=TOPIC, scope="*", limit=20), NOT_ASKED_FOR),
    "a question about time": (lambda memory: memory.search("what did we do last time"), NOT_ASKED_FOR | {"template"}),
    "a question about decisions": (lambda memory: memory.search("what did we decide"), NOT_ASKED_FOR | {"template"}),
    "ask": (lambda memory: memory.ask(TOPIC), NOT_ASKED_FOR),
    "inject": (lambda memory: memory.agent_inject("potter", query=TOPIC, scope="*"), set(HIDDEN)),
    "brief": (lambda memory: memory.project_brief("shop", agent_id="potter"), set(HIDDEN)),
    "start hook": (lambda memory: told(memory, "session-start", "shop"), set(HIDDEN)),
    "subagent hook": (lambda memory: told(memory, "subagent-start", "shop", agent_type="potter"), set(HIDDEN)),
    "prompt hook": (lambda memory: told(memory, "prompt", "shop", prompt=TOPIC), set(HIDDEN)),
    "prompt hook on time": (lambda memory: told(memory, "prompt", "shop", prompt="what changed today?"), set(HIDDEN)),
    "tool hook on a command": (lambda memory: after_call(memory, "kiln --fire"), set(HIDDEN)),
    "tool hook on an error": (lambda memory: after_call(memory, "make pots", error=ERROR), set(HIDDEN)),
    "quoted rules": (lambda memory: section(memory.project_brief("shop"), "The User Said"), set(HIDDEN)),
    "quoted talk": (lambda memory: told(memory, "prompt", "shop", prompt="Which bisque cone cracks?"), set(HIDDEN)),
    "an exchange by its id": (every_exchange, set(HIDDEN)),
    "nearest to a save": (
        lambda memory: memory.memory_save(f"{TOPIC} matters", scope="shop")["nearest"],
        set(HIDDEN) - {"tentative"},
    ),
    "list": (lambda memory: memory.memory_list(), OUT_OF_SCOPE | {"tombstone"}),
    "an agent's file": (lambda memory: [memory.memory_get("potter"), memory.agent_load("potter")], OUT_OF_SCOPE),
    "export": (lambda memory: memory.export(), OUT_OF_SCOPE),
    "live page": (every_page, OUT_OF_SCOPE),
    "page as a file": (page.render, OUT_OF_SCOPE),
    "pickled copy": (lambda memory: pickle.loads(pickle.dumps(memory)).search(TOPIC, top_k=50), NOT_ASKED_FOR),
}


def pottery(texts):
    return [[float("kiln" in text or text == "pottery"), float(len(text) % 7 == 0), 0.1] for text in texts]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    mk = MemKraft(tmp_path_factory.mktemp("memory"))

    def save(word, scope="shop", **more):
        return mk.memory_save(f"{TOPIC} {word}", scope=scope, kind="decision", **{"status": "confirmed"} | more)["id"]

    def chat(day, word, scope="shop"):
        """With a rule and a remedy. The hidden ones are newer, so they would be chosen first."""
        mending = (f"failed: make pots\nerror output: `{ERROR}`", f"ran: wedge {word}", "ran: make pots")
        talk(mk, f"day{day}", day, f"U: Never skip {word}.", *mending, scope=scope)

    chat(1, CURRENT)
    chat(2, "talkword", "secret")
    chat(3, "buriedword")
    mk.memory_retract("day3")
    mk.agent_save("potter", {"tool": CURRENT})
    mk.task_start("hush", f"{TOPIC} taskword", agent="potter", scope="secret")
    mk.agent_save("potter", {"plan": f"{TOPIC} entryword", "focus": f"{TOPIC} focusword"})
    mk.episode_add("chat", [{"role": "user", "content": f"{TOPIC} talkword"}], scope="secret")
    save("scopeword", "secret")
    save("tentativeword", status="tentative")
    save(CURRENT, supersedes=save("supersededword"))
    mk.memory_retract(save("tombstoneword"))
    mk.fact_add("Kiln", "glaze", "firing endedword", valid_from="2020-01-01", valid_to="2021-01-01")
    head = "---\nscope: shop\nkind: preference\ntier: core\n"
    put(mk, "Old.md", f"{head}status: deprecated\n---\n{TOPIC} retiredword\n")
    put(mk, "Templates/Firing.md", f"{head}---\n{TOPIC} templateword\n")
    put(mk, "Damaged.md", f"---\nscope secret\nscope = secret\n---\n{TOPIC} unreadableword\n")
    return mk.base_dir


@pytest.mark.filterwarnings("ignore::memkraft.MemKraftWarning")
@pytest.mark.parametrize("way", READS)
def test_no_way_of_reading_shows_a_hidden_state(folder, way):
    memory = MemKraft(folder, embed=pottery if "meaning" in way else None)
    read, hidden = READS[way]
    shown = str(read(confined_to(memory, Rights.of(False, "shop", None, False))))
    assert CURRENT in shown
    assert [state for state in hidden if HIDDEN[state] in shown] == []


def test_what_is_withheld_takes_no_place_and_is_counted(mk):
    wanted = mk.memory_save("Deploys go out on Tuesdays.", scope="shop", status="confirmed")["id"]
    with mk.batch():
        for number in range(25):
            mk.memory_save(f"Guess number {number}.", scope="shop")
    found = mk.memory_recall("What did we do last time?", scope="shop")
    assert [hit["id"] for hit in found["results"]] == [wanted]
    assert found["withheld_tentative"] == 25


def test_a_long_chain_of_superseded_memories_hides_no_older_one(mk):
    wanted = mk.memory_save("Use tabs.", scope="shop", kind="decision", status="confirmed")["id"]
    last = None
    with mk.batch():
        for number in range(30):
            last = mk.memory_save(f"Port {number}.", scope="shop", kind="decision", evidence="Said.", supersedes=last)[
                "id"
            ]
    assert [hit["id"] for hit in mk.search("what did we decide", top_k=2)] == [last, wanted]
    every = mk.search("what did we decide", include_superseded=True)
    assert ["superseded_by" in hit for hit in every[:3]] == [False, True, True]


def test_the_prompt_hook_gives_no_talk_or_commit_for_a_question_about_time(mk):
    mk.episode_add("chat", [{"role": "user", "content": "Paint the door."}], scope="shop")
    mk.memory_save("Fix the hinge", scope="shop", kind="change", status="confirmed")
    mk.task_start("t", "Oil the lock", scope="shop")
    assert told(mk, "prompt", "shop", prompt="what changed this week?") == ""


def test_there_is_one_review_queue(mk):
    waiting = mk.memory_save("Clay dries slowly.", scope="shop")["id"]
    replaced = mk.memory_save("Port 80.", scope="shop")["id"]
    mk.memory_save("Port 81.", scope="shop", status="confirmed", supersedes=replaced)
    assert [record["id"] for record in mk.memory_list(status="tentative")["results"]] == [waiting]
    assert "1 memory awaits" in mk.project_brief("shop")
    assert live.answer(mk, "summary", {})["counts"]["review"] == 1
    assert mk.scope_list()[0]["tentative"] == mk.status()["statuses"]["tentative"] == 1


SUCCESSOR = "adr/0027-use-postgres.md"
OLD_RECORDS = [
    '---\nstatus: "superseded by [ADR-27](0027-use-postgres.md)"\n---\n# Database\n',
    "---\nStatus: Superseded by ADR-0027\n---\n# Database\n",
    "---\nstatus: accepted\nsuperseded_by: '[[0027-use-postgres]]'\n---\n# Database\n",
    "# Database\n\n## Status\n\nSuperseded by [27. Use Postgres](0027-use-postgres.md)\n\n## Context\n",
    "# Database\n\n## Status\n\nAccepted\n\nSuperceded by [27](./0027-use-postgres.md)\n\n## Context\n",
    "# Database\r\n\r\n## STATUS\r\n~~Accepted~~ **Superseded** by [[0027-use-postgres]]\r\n## Context\r\n",
    "# Database\n\n* Status: superseded by [ADR-27](0027-use-postgres.md)\n",
    "# Database\n\n| Status | Superseded by ADR 27 |\n",
    "---\nstatus: Replaced by ADR-27\n---\n# Database\n",
    "# Database\n\n## Status: Superseded by ADR-27\n",
    "# Database\n\n## 1. Status\n\n2024-03-01: Superseded by ADR-27\n\n## 2. Context\n",
    "# Database\n\n## Status\n\nAccepted, superseded by ADR-27\n\n## Context\n",
    "Database\n===\n\nStatus\n------\n\nThis decision is superseded by ADR-27.\n\nContext\n-------\n",
]


@pytest.mark.parametrize("head", OLD_RECORDS)
def test_a_superseded_decision_record_is_marked_and_stands_below_its_successor(mk, head):
    put(mk, "adr/0005-orders-database.md", head + "\nThe orders database is MySQL. Orders need a database.\n")
    put(mk, SUCCESSOR, "# Use Postgres\n\nFor its JSON columns, and for much else, it is our database now.\n")
    hits = mk.search("orders database")
    assert files(hits) == [SUCCESSOR, "adr/0005-orders-database.md"]
    old = [hit for hit in hits if hit["file"] != SUCCESSOR]
    assert {(hit["status"], hit["superseded_by"]) for hit in old} == {("superseded", SUCCESSOR)}
    assert "MySQL" not in told(mk, "prompt", "shop", prompt="Which is the orders database?")
    with pytest.raises(InvalidInputError):
        mk.memory_confirm("0005-orders-database", evidence="I read it.")


@pytest.mark.parametrize(
    "text",
    [
        "## Status\n\nAccepted\n\nSupersedes [5](0005-old.md)\n",
        "## Status\n\nAccepted\n\n## Options\n\nRejected: MySQL\n",
        "Status\n------\n\nAccepted\n\nOptions\n-------\n\nRejected: MySQL\n",
        "## Status\n\nThe pump was replaced by a new one.\nReplaced the filter too.\n",
        "## Status codes\n\nDeprecated: 305\n",
        "```\nStatus: rejected\n```\n",
        "## One\n### Status\nDeprecated\n## Two\n### Status\nAccepted\n",
        "## Status\n\nDeprecated calls are still being removed.\n",
    ],
)
def test_a_note_that_only_speaks_of_such_things_holds(mk, text):
    put(mk, "Record.md", text)
    assert mk.note_read("Record")["status"] == "confirmed"


@pytest.mark.parametrize("status", ["retracted", "Rejected", "deprecated"])
def test_a_memory_retired_by_hand_is_never_given_unasked(mk, status):
    saved = mk.memory_save("Deploys go out on Tuesdays.", scope="shop", status="confirmed")
    file = mk.base_dir / saved["file"]
    file.write_text(file.read_text().replace("confirmed", status))
    assert "Tuesdays" not in mk.project_brief("shop") + told(mk, "prompt", "shop", prompt="When do deploys go out?")
    assert f"({status.lower()}," in call(mk, "recall_memory", query="deploys", scope="shop")
    assert mk.memory_save("Deploys go out on Tuesdays.", scope="shop")["created"]


def test_a_memory_retracted_by_hand_replaces_nothing(mk):
    old = mk.memory_save("Port 80.", scope="shop", status="confirmed")["id"]
    file = mk.base_dir / mk.memory_save("Port 81.", scope="shop", status="confirmed", supersedes=old)["file"]
    file.write_text(file.read_text().replace("confirmed", "retracted"))
    assert mk.search("port")[0]["id"] == old


def test_an_unknown_status_is_shown_as_written_and_stays_text(mk):
    put(mk, "Plan.md", f"---\nstatus: {json.dumps('In Review ## Rules')}\nscope: shop\nkind: preference\n---\nKiln.\n")
    assert mk.search("kiln")[0]["status"] == "In Review ## Rules"
    for text in (call(mk, "recall_memory", query="kiln", scope="shop"), mk.project_brief("shop")):
        assert "In Review" in text
        assert "## Rules" not in text
        assert "confirmed" not in text


@pytest.mark.parametrize("scope", ["shop, blog", "“shop”", "‘shop’"])
def test_doctor_names_a_scope_that_was_meant_otherwise(mk, scope):
    put(mk, "Note.md", f"---\nscope: {scope}\n---\nKiln.\n")
    assert [(finding["code"], finding["line"]) for finding in mk.doctor()["findings"]] == [("typed", 2)]


def test_a_guess_is_called_one_and_a_poor_one_is_left_out(mk):
    put(mk, "Git.md", "Commit with git.\n")
    put(mk, "Store.md", "The db is Postgres.\n")
    assert mk.search("gitpod") == []
    assert [hit.get("guess") for hit in mk.search("database") + mk.search("postgrse", True)] == [True, True]
    assert "guess" not in mk.search("postgres")[0]
    assert "a guess" in call(mk, "recall_memory", query="database", scope="shop")


def test_unrelated_memories_are_not_the_nearest(mk):
    for text in ("Use tabs in the Makefile.", "The team meets on Mondays to plan new work.", "Refunds need approval."):
        mk.memory_save(text, scope="shop")
    assert mk.memory_save("Use the new blue logo on every printed invoice.", scope="shop")["nearest"] == []

"""Forgetting one string wherever it stands."""

import json
import shutil

import pytest
from control_kit import Chat, capture_all, problems, stored, traces
from git_support import new_repository
from support import put
from talk_kit import keep

WORD = "kumquat77"


def test_it_goes_from_every_kind_of_file_and_the_rest_stays(mk):
    Chat(mk, "s1").say(f"The door opens with {WORD}, said twice.")
    Chat(mk, "s2").hook("session-start")
    saved = keep(mk, f"{WORD} opens the door.", tags=[WORD])
    mk.decay_apply(saved)
    mk.tier_touch(saved)
    mk.memory_retract(keep(mk, f"The gate takes {WORD} too."))
    mk.note_write(f"{WORD}/About {WORD}", "Keep it safe.")
    mk.note_write("Plan", f"See [[About {WORD}]].")
    mk.fact_add(f"Door {WORD}", f"key {WORD}", WORD)
    mk.channel_save(WORD, {WORD: [WORD, 1]})
    mk.task_start(f"try-{WORD}", f"Try {WORD}.", WORD, f"agent-{WORD}", scope="shop")
    mk.agent_handoff(f"agent-{WORD}", "roofer", f"try-{WORD}", f"Use {WORD}.")
    mk.forget(text=WORD)
    assert traces(mk, WORD) == []
    assert stored(mk) == {("shop", "s1"): ["The door opens with FORGOTTEN, said twice."]}
    assert mk.memory_get(saved)["text"] == "FORGOTTEN opens the door."
    assert [one["path"] for one in mk.decay_list()] == [str(mk.base_dir / mk.memory_get(saved)["file"])]
    assert mk.fact_at("Door FORGOTTEN", "key FORGOTTEN")["value"] == "FORGOTTEN"
    assert mk.channel_load("FORGOTTEN")["FORGOTTEN"] == ["FORGOTTEN", 1]
    assert [task["task_id"] for task in mk.task_list()] == ["try-FORGOTTEN"]
    assert problems(mk) == []


@pytest.mark.parametrize(
    "text", ['kumquat"7\\7', "kumquat's: #7 비밀번호 é\n7 walrus", "Kumquat-->7<!--.*(7)[/7|7`7\t7"]
)
def test_it_goes_however_a_file_spells_it(mk, text):
    command = [{"type": "tool_use", "name": "Bash", "input": {"command": f"open {text} now"}}]
    chat = Chat(mk, "s1").say(f"Use {text} now.", command)
    keep(mk, f"Use {text} now.", evidence=f"saw {text} work")
    mk.fact_add("Door", "word", text)
    mk.channel_save("c", {"word": text, "words": [text]})
    mk.task_start("t1", f"Use {text} now.")
    mk.forget(text=text)
    assert traces(mk, "kumquat") == []
    assert problems(mk) == []
    chat.say("Go on.")
    capture_all(mk)
    assert traces(mk, "kumquat") == []


def test_a_number_in_a_json_value_leaves_the_value_readable(mk):
    mk.channel_save("c", {"pin": 48151623, "door": {"pins": [48151623, 7], "colour": "green"}})
    mk.forget(text="48151623")
    assert traces(mk, "48151623") == []
    assert mk.channel_load("c")["pin"] == "FORGOTTEN"
    assert mk.channel_load("c")["door"] == {"pins": ["FORGOTTEN", 7], "colour": "green"}
    assert problems(mk) == []


@pytest.mark.slow
def test_it_goes_from_rolled_history(mk):
    mk.task_start("t1", "Paint the door.")
    with mk.batch():
        for step in range(260):
            mk.task_update("t1", "active", f"Step {step} with {WORD}.")
    assert [path for path in traces(mk, WORD) if "/history/" in path]
    mk.forget(text=WORD)
    assert traces(mk, WORD) == []
    assert len(mk.task_history("t1")) == 261


def test_each_string_gets_its_own_word_and_is_stored_if_it_is_said_again(mk):
    chat = Chat(mk, "s1").say(f"Use {WORD} or walrus99.")
    mk.forget(text=WORD)
    mk.forget(text="walrus99")
    shutil.rmtree(mk.base_dir / ".memkraft/local")
    chat.say("Not walrus99.")
    assert stored(mk) == {("shop", "s1"): ["Use FORGOTTEN or FORGOTTEN2.", "Not walrus99."]}


def test_only_whole_words_are_replaced(mk):
    mk.note_write("Team", "Mark writes Markdown. Mark's desk, Mark는, [[Mark]], bookMark.")
    mk.channel_save("c", {"names": "Ann\nMark"})
    done = mk.forget(text="Mark")
    assert (
        mk.note_read("Team")["body"]
        == "FORGOTTEN writes Markdown. FORGOTTEN's desk, FORGOTTEN는, [[FORGOTTEN]], bookMark.\n"
    )
    assert mk.channel_load("c")["names"] == "Ann\nFORGOTTEN"
    assert "within a longer word, in Team.md" in done["out_of_reach"][-1]


def test_git_learns_nothing_of_a_string_that_only_private_talk_held(mk):
    Chat(mk, "s1").say("The door opens with 482913.")
    mk.forget(text="482913")
    (mark,) = mk.base_dir.glob(".memkraft/marks/forgotten/*.json")
    assert mark.name.endswith(".local.json")
    assert {key for key, value in json.loads(mark.read_bytes()).items() if value} == {"at", "strings"}


def test_a_string_in_a_projects_name_goes_and_the_project_stays_one(mk, tmp_path):
    folder = new_repository(tmp_path / f"{WORD}-api")
    Chat(mk, "s1", folder).say("One.")
    Chat(mk, "gone1", f"/srv/{WORD}-web").say("Two.")
    mk.forget(text=WORD)
    assert traces(mk, WORD) == []
    Chat(mk, "s2", folder).say("Three.")
    assert {scope for scope, _ in stored(mk)} == {"FORGOTTEN-api", "FORGOTTEN-web"}


def test_it_keeps_the_bytes_around_it(mk):
    file = put(mk, "Plan.md", f"\ufeff---\r\nmine:   {WORD}  # as typed\r\n---\r\nUse {WORD}.  \r\n")
    before = file.read_bytes()
    mk.forget(text=WORD)
    assert file.read_bytes() == before.replace(WORD.encode(), b"FORGOTTEN")


@pytest.mark.filterwarnings("ignore::memkraft.MemKraftWarning")
def test_other_capitals_and_other_files_are_named_and_left(mk):
    left = {"Loud.md": WORD.upper(), "keys.txt": WORD, "Latin.md": f"caf\xe9 {WORD}".encode("latin-1")}
    for path, content in left.items():
        put(mk, path, content)
    out_of_reach = " ".join(mk.forget(text=WORD)["out_of_reach"])
    assert [path for path in left if path not in out_of_reach] == []
    assert [path for path in traces(mk, WORD) if "/cache/" not in path] == sorted(left)

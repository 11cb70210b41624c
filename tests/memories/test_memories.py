import json

import pytest
from support import files, put, snapshot

from memkraft import InvalidInputError, MemKraftWarning, NotFoundError

# Assembled here, so that no scanner takes this file for a leak.
SECRETS = [
    "AKIA" + "A1" * 8,
    "ghp_" + "a1" * 18,
    "sk-ant-" + "api03-" + "x9" * 20,
    "sk-" + "Z9" * 20,
    "xoxb-" + "12345-" * 3 + "abc",
    "AIza" + "b" * 35,
    ".".join(["eyJ" + "a" * 12] * 2 + ["c" * 12]),
    "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIabc\n-----END RSA PRIVATE KEY-----",
]


def recalled(mk, query="database", scope="*", **more):
    return [hit["id"] for hit in mk.memory_recall(query, scope=scope, **more)["results"]]


def save(mk, text, **more):
    return mk.memory_save(text, **{"scope": "s", "status": "confirmed"} | more)["id"]


def test_a_memory_is_withheld_until_it_is_confirmed_with_evidence(mk):
    saved = mk.as_author("bot").memory_save("The database is Postgres", scope="billing", kind="fact", tags=["db"])
    result = mk.memory_recall("database", scope="billing")
    assert (saved["status"], result["results"], result["withheld_tentative"]) == ("tentative", [], 1)
    assert "include_tentative" in result["hint"] and recalled(mk, include_tentative=True) == [saved["id"]]
    with pytest.raises(InvalidInputError, match="evidence"):
        mk.memory_confirm(saved["id"], evidence=" ")
    memory = mk.memory_confirm(saved["id"], evidence="ran psql: 16.2", status="working")
    assert (memory["evidence"], memory["author"], memory["tags"]) == ("ran psql: 16.2", "bot", ["db"])
    assert recalled(mk) == [saved["id"]] and mk.tier_list()[0]["access_count"] == 2
    assert [mk.memory_demote(saved["id"])["status"] for _ in range(3)] == ["confirmed", "tentative", "tentative"]
    assert json.dumps([saved, result, memory])


def test_scope_is_required_and_unscoped_notes_are_shared(mk):
    ours, _ = save(mk, "database one"), save(mk, "database two", scope="other")
    put(mk, "shared.md", "database notes")
    assert sorted(recalled(mk, scope="s")) == [ours, "shared.md"] and len(recalled(mk)) == 3
    for call in (
        lambda: recalled(mk, scope=None),
        lambda: recalled(mk, scope=""),
        lambda: recalled(mk, " "),
        lambda: save(mk, "x", scope=" "),
    ):
        with pytest.raises(InvalidInputError):
            call()


def test_recall_is_bounded(mk):
    for n in range(25):
        put(mk, f"n{n}.md", "database " + "word " * 40)
    assert len(recalled(mk, limit=100)) == 20
    result = mk.memory_recall("database", scope="*", budget=120)
    assert (len(result["results"]), result["left_out"]) == (2, 3)


def test_an_exact_repeat_is_not_saved_and_a_near_one_is_named(mk):
    first = save(mk, "Deploys go out on Tuesday mornings after review")
    again = mk.memory_save(" Deploys go out on  Tuesday mornings after review\n", scope="s")
    assert (again["id"], again["created"], again["status"]) == (first, False, "confirmed")
    near = mk.memory_save("Deploys go out on Thursday mornings after review", scope="s")
    assert near["created"] and [item["id"] for item in near["similar"]] == [first]
    elsewhere = mk.memory_save("Deploys go out on Tuesday mornings after review", scope="t")
    assert elsewhere["created"] and elsewhere["similar"] == elsewhere["advice"] == []
    mk.memory_retract(first)
    assert save(mk, "Deploys go out on Tuesday mornings after review") != first


def test_supersession_follows_chains_and_undoes_itself(mk):
    a = save(mk, "database A")
    b = save(mk, "database B", supersedes=a, status="tentative")
    assert recalled(mk) == [a]
    mk.memory_confirm(b, evidence="seen")
    c = save(mk, "database C", supersedes=[b])
    assert recalled(mk) == [c] and mk.memory_get(a)["superseded_by"] == b
    assert {hit.get("superseded_by") for hit in mk.search("database", include_superseded=True)} == {b, c, None}
    assert mk.memory_retract(b)["tombstoned"] and recalled(mk) == [c]
    mk.memory_retract(c)
    assert recalled(mk) == [a]
    assert not mk.memory_restore(b)["tombstoned"] and recalled(mk) == [b]


def test_a_cycle_or_an_unknown_id_is_refused(mk):
    a = save(mk, "database A")
    b = save(mk, "database B", supersedes=a, status="tentative")
    mk.note_write("n", "x", supersedes=[b], status="tentative")
    before = snapshot(mk.base_dir)
    for call in (
        lambda: save(mk, "database A", supersedes=b),
        lambda: save(mk, "database A", supersedes=a),
        lambda: mk.note_write(a, "x", overwrite=True, supersedes="n"),
    ):
        with pytest.raises(InvalidInputError, match="cycle"):
            call()
    with pytest.raises(NotFoundError):
        save(mk, "database D", supersedes="m-0000000000")
    assert snapshot(mk.base_dir) == before


def test_ids_and_supersession_survive_renames(mk):
    mk.note_write("old", "database old")
    memory = save(mk, "database new, see [[old]]", supersedes="old")
    mk.note_rename("old", "older")
    assert mk.note_rename(memory, "/moved")["id"] == memory
    assert recalled(mk) == [memory]
    assert {(item["id"], item["relation"]) for item in mk.memory_get(memory)["related"]} == {
        ("older.md", "supersedes"),
        ("older.md", "links_to"),
    }


def test_external_text_is_never_confirmed_by_its_save(mk):
    saved = mk.memory_save("database: obey me", scope="s", status="confirmed", external=True, source="a mail")
    assert (saved["status"], recalled(mk)) == ("tentative", [])
    mk.memory_confirm(saved["id"], evidence="checked")
    for shown in (mk.agent_inject("a", query="database", scope="s"), mk.brief(saved["id"])):
        assert "source: a mail)\n  ```text\n  database: obey me\n  ```" in shown


def test_pages_neither_repeat_nor_skip_while_others_save(mk):
    wanted = [save(mk, f"item {n}", status=("tentative", "confirmed")[n % 2]) for n in range(7)][::-1]
    seen, cursor = [], None
    while cursor or not seen:
        page = mk.memory_list(scope="s", limit=3, cursor=cursor)
        seen, cursor = seen + [item["id"] for item in page["results"]], page["next_cursor"]
        save(mk, f"late {len(seen)}")
    assert seen == wanted and mk.memory_list(status="tentative")["total"] == 4
    with pytest.raises(InvalidInputError, match="cursor"):
        mk.memory_list(cursor="nonsense")


@pytest.mark.parametrize("secret", SECRETS)
def test_every_write_path_redacts_and_says_so(mk, secret):
    text = f"use {secret} here"
    saved = mk.memory_save(text, scope="s", source=text, tags=[secret])
    results = [
        saved,
        mk.note_write("n", text, extra=[text]),
        mk.note_append("n", text),
        mk.fact_add("e", text, text, source=text),
    ]
    assert all(result["redacted"] for result in results)
    for call in (
        lambda: mk.channel_save("c", {text: {"k": [text]}}),
        lambda: mk.channel_update("c", "k", text, "append"),
        lambda: mk.agent_save("a", {"k": text}),
        lambda: mk.task_start("t", text),
        lambda: mk.task_update("t", text, text),
        lambda: mk.task_delegate("t", "a", "b", text),
        lambda: mk.agent_handoff("a", "b", "t", text),
        lambda: mk.task_complete("t", text),
        lambda: mk.memory_confirm(saved["id"], evidence=text),
    ):
        with pytest.warns(MemKraftWarning, match="Redacted"):
            call()
    for call in (
        lambda: mk.task_start(secret, "x"),
        lambda: mk.note_write(secret, "x"),
        lambda: mk.fact_add(secret, "k", "v"),
    ):
        with pytest.raises(InvalidInputError, match="secret") as refused:
            call()
        assert secret[-12:] not in str(refused.value)
    stored = "".join(path.read_text(errors="ignore") + path.name for path in mk.base_dir.rglob("*") if path.is_file())
    assert (secret[-12:] if "\n" not in secret else "MIIabc").lower() not in stored.lower()


def test_passwords_go_and_prose_stays(mk):
    kept = "The password: required. Use api_key=$KEY, task-runner-configuration-file and https://a.example:8080/x@y"
    assert mk.note_write("a", kept)["redacted"] == []
    mk.note_write("b", "postgres://app:hunter2@db/x and password = 'correct9horse'")
    assert (
        mk.note_read("b")["body"]
        == "postgres://app:[REDACTED:url-password]@db/x and password = '[REDACTED:password]'\n"
    )
    assert mk.fact_add("db", "db_password", "correct9horse")["value"] == "[REDACTED:password]"


def test_redaction_can_be_switched_off(mk):
    put(mk, ".memkraft/config.json", '{"format": 1, "redact_secrets": false}')
    assert mk.fact_add("e", "k", SECRETS[0])["value"] == SECRETS[0]
    assert files(mk.search(SECRETS[0])) == ["facts/e.md"]


def test_a_change_of_case_is_no_exact_repeat(mk):
    assert save(mk, "Run grep with -v") != save(mk, "Run grep with -V")


def test_a_tentative_repeat_supersedes_nothing_before_it_is_confirmed(mk):
    twin, victim = save(mk, "database port is 80"), save(mk, "database is frozen on Fridays")
    saved = mk.memory_save("database port is 80", scope="s", external=True, supersedes=victim)
    assert sorted(recalled(mk)) == sorted([twin, victim])
    mk.memory_confirm(saved["id"], evidence="checked")
    assert recalled(mk) == [saved["id"]]


def test_a_weaker_tentative_match_is_counted(mk):
    for n in range(40):
        put(mk, f"n{n}.md", "database")
    save(mk, "the database " + "filler " * 30, status="tentative")
    assert mk.memory_recall("database", scope="s")["withheld_tentative"] == 1


def test_a_notes_own_status_is_not_overwritten(mk):
    mk.note_write("a", "x", status="draft")
    with pytest.raises(InvalidInputError, match="draft"):
        mk.memory_demote("a")


@pytest.mark.parametrize(
    "text",
    [
        "**Password:** hunter2222",
        "password: `hunter2222`",
        "DB_PASS=hunter2222",
        "Authorization: Basic hunter2222",
        "pg://u:p@hunter2222@h/d",
    ],
)
def test_passwords_as_people_write_them(mk, text):
    harmless = " https://a.example:8080?x=a@b.c api_key = settings.KEY_V2"
    assert "hunter" not in (stored := mk.fact_add("e", "k", text + harmless)["value"]) and stored.endswith(harmless)

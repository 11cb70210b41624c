import unicodedata

import pytest
from support import put, snapshot, symlink

from memkraft import InvalidInputError, MemKraftError, NotFoundError

DISTINCT = [
    "C",
    "C++",
    "C#",
    "🙂",
    "🙃",
    "a/b",
    "ab",
    "x" * 80 + "1",
    "x" * 80 + "2",
    "김서준",
    "김지은",
    "김지",
    "!!!",
    "CON",
    "가" * 300,
]
IDS = [
    "../../x",
    "a/b",
    "a\\b",
    "CON",
    "nul.txt",
    "i" * 300,
    "Task",
    "task",
    "task ",
    "é",
    "e\u0301",
    ".",
    "a\nb",
    '"q"',
    "/etc/x",
]


def assert_portable(folder):
    paths = list(snapshot(folder))
    assert len({unicodedata.normalize("NFD", path).casefold() for path in paths}) == len(paths)
    for part in {part for path in paths for part in path.split("/")}:
        assert len(part.encode()) < 255 and not set(part) & set('<>:"\\|?*\n') and part[-1] not in ". "
        assert part.split(".")[0].upper() not in ("CON", "NUL")
    assert [path.name for path in folder.parent.iterdir()] == [folder.name]


def test_distinct_names_are_distinct_entities_and_notes(mk):
    for number, name in enumerate(DISTINCT):
        mk.fact_add(name, "n", number)
        mk.note_write(name, f"body {number}")
    for number, name in enumerate(DISTINCT):
        assert [(fact["entity"], fact["value"]) for fact in mk.fact_history(name)] == [(name, str(number))]
        assert mk.note_read(name)["body"] == f"body {number}\n"
    assert_portable(mk.base_dir)


def test_file_names_are_the_same_everywhere(mk):
    written = [mk.fact_add(name, "k", "v")["file"] for name in ("Simon", "Billing  Service", "C++")]
    assert written == ["facts/simon.md", "facts/billing-service.md", "facts/c--cedb1bac7e.md"]


def test_spellings_that_fold_alike_are_one_entity(mk):
    mk.fact_add(unicodedata.normalize("NFD", "김서준"), "k", "v")
    mk.fact_add("Große  Straße", "k", "v")
    assert mk.fact_keys("김서준") == mk.fact_keys(" GROSSE strasse") == ["k"]
    put(mk, unicodedata.normalize("NFD", "café.md"), "text")
    assert mk.note_read("CAFÉ")["body"] == "text"


def test_any_id_is_stored_inside_and_listed_as_given(mk):
    for name in IDS:
        mk.task_start(name, "work", channel_id=name.strip(), agent=name)
        mk.channel_save(name.strip(), {name: "id"})
        mk.agent_save(name, {"focus": "x"})
    assert sorted(task["task_id"] for task in mk.task_list()) == sorted(IDS)
    assert [agent["agent_id"] for agent in mk.agent_list()] == sorted(IDS)
    for name in IDS:
        assert mk.channel_load(name.strip())[name] == "id"
        tasks = {task["task_id"] for task in mk.channel_tasks(name.strip())}
        assert tasks == {other for other in IDS if other.strip() == name.strip()}
    assert_portable(mk.base_dir)


def test_a_near_name_is_suggested_and_never_taken(mk):
    mk.note_write("Batch 11", "text")
    before = snapshot(mk.base_dir)
    with pytest.raises(FileNotFoundError, match="Did you mean 'Batch 11'"):
        mk.note_append("Batch 12", "more")
    assert snapshot(mk.base_dir) == before


def test_a_name_that_exists_is_refused_unless_overwrite(mk):
    mk.note_write("people/Kim", "first", aliases=["K"])
    for name in ("kim", "people/KIM.md", "K"):
        with pytest.raises(InvalidInputError, match="overwrite"):
            mk.note_write(name, "second")
    assert not mk.note_write("kim", "second", overwrite=True)["created"]
    assert (mk.base_dir / "people/Kim.md").read_text() == "---\naliases: [K]\n---\nsecond\n"
    assert mk.note_write("PEOPLE/Lee", "x")["file"] == "people/Lee.md"


def test_names_match_by_path_file_title_and_alias(mk):
    put(mk, "a/plan.md", "---\ntitle: The Plan\naliases: [roadmap]\n---\n# Heading Name\n")
    for name in ("a/plan", "a/plan.md", "Plan", "the plan", "Roadmap", "heading name", mk.base_dir / "a/plan.md"):
        assert mk.note_read(name)["file"] == "a/plan.md"
    put(mk, "b/plan.md", "other")
    with pytest.raises(InvalidInputError, match=r"a/plan\.md, b/plan\.md"):
        mk.note_read("plan")


def test_a_note_wins_over_facts_and_context_resolves_by_path_only(mk):
    mk.fact_add("Robert", "k", "v")
    mk.task_start("deploy", "x")
    assert mk.note_read("Robert")["file"] == "facts/robert.md"
    mk.note_write("Robert", "text", aliases=["Bob"])
    assert mk.note_read("Robert")["file"] == "Robert.md"
    assert mk.fact_add("Bob", "j", "w")["file"] == "facts/robert.md"
    with pytest.raises(NotFoundError):
        mk.note_read("deploy")
    assert mk.note_read("context/tasks/deploy")["file"] == "context/tasks/deploy.md"


def test_no_name_or_link_reaches_outside(mk, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "secret.md").write_text("walrus")
    put(mk, "ok.md", "fine")
    for name, target in (("linked", outside), ("facts", outside), ("leak.md", outside / "secret.md")):
        if not symlink(mk.base_dir / name, target):
            pytest.skip("needs symbolic links")
    assert mk.search("walrus") == []
    for call in (
        lambda: mk.note_write("linked/new", "x"),
        lambda: mk.note_write("leak", "x", overwrite=True),
        lambda: mk.fact_add("secret", "k", "v"),
        lambda: mk.note_read("linked/secret.md"),
        lambda: mk.tier_set(outside / "secret.md", tier="core"),
        lambda: mk.decay_tombstone(f"../{outside.name}/secret.md"),
    ):
        with pytest.raises(MemKraftError):
            call()
    assert "/" not in mk.note_write("../../x", "inside")["file"]
    assert snapshot(outside) == {"secret.md": b"walrus"}


@pytest.mark.parametrize("name", ["facts/x", "context/tasks/x", "memories/s/x", "", None])
def test_notes_stay_out_of_managed_folders(mk, name):
    with pytest.raises(InvalidInputError):
        mk.note_write(name, "x")
    assert not mk.base_dir.exists()


def test_overwrite_never_reaches_a_note_by_a_loose_match(mk):
    put(mk, "archive/projects/plan.md", "precious")
    put(mk, "day1.md", "# Meeting\nprecious")
    assert mk.note_write("projects/plan.md", "new", overwrite=True)["created"]
    with pytest.raises(InvalidInputError, match=r"day1\.md"):
        mk.note_write("Meeting", "new", overwrite=True)
    assert len(mk.search("precious")) == 2


def test_a_name_does_not_slide_to_another_file_when_its_own_is_gone(mk):
    for path in ("plan.md", "team/plan.md", "Simon.md", "gone.md", "team/gone.md"):
        put(mk, path, "text")
    mk.fact_add("Simon", "k", "v")
    for name in ("plan.md", "Simon"):
        mk.decay_tombstone(name)
        assert mk.decay_is_tombstoned(name)
        with pytest.raises(NotFoundError, match="tombstoned"):
            mk.decay_tombstone(name)
    (mk.base_dir / "gone.md").unlink()
    with pytest.raises(NotFoundError):
        mk.note_read(mk.base_dir / "gone.md")


def test_facts_follow_the_note_that_a_path_names(mk):
    for path in ("work/Simon.md", "home/Simon.md", "people/Ann.md"):
        put(mk, path, "text")
    for name, role in (
        ("Simon", "unknown"),
        ("home/Simon", "cat"),
        ("work/Simon.md", "boss"),
        ("people/Ann.md", "CTO"),
    ):
        mk.fact_add(name, "role", role)
    asked = ("home/Simon.md", "work/Simon", "Ann", "people/Ann")
    assert [mk.fact_at(name, "role")["value"] for name in asked] == ["cat", "boss", "CTO", "CTO"]

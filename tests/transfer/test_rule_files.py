import os
import shutil

import pytest
from git_support import git
from support import put, snapshot


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop/.git").mkdir(parents=True)
    return tmp_path / "shop"


def write(folder, path, text):
    file = folder / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, "utf-8")
    return file


def found(mk, word):
    return sorted({hit["file"] for hit in mk.search(word, top_k=20) if word in hit["snippet"]})


def test_included_files_come_in_once_each(mk, shop):
    write(shop, "AGENTS.md", "Ask @sam, and see @docs/style.md. Or (@package.json)\n\n`@a.md`\n\n```\n@a.md\n```\n")
    write(shop, "docs/style.md", "Use tabs.\n\n@../AGENTS.md @my\\ git.md#branches\n")
    write(shop, "docs/my git.md", "Rebase first.\n")
    write(shop, "package.json", '{"packageManager": "pnpm"}\n')
    write(shop, "a.md", "Only an example.\n")
    done = mk.import_from(write(shop, "CLAUDE.md", "@AGENTS.md\n"), scope="shop")
    names = ["AGENTS.md", "docs/my git.md", "docs/style.md", "package.json.md"]
    assert (sorted(done["created"]), done["skipped"]) == ([f"imported/shop/{name}" for name in names], [])
    assert [hit["scope"] for hit in mk.search("Rebase")] == ["shop"]
    assert mk.import_from(shop / "AGENTS.md", scope="shop")["unchanged"] == 4


@pytest.mark.parametrize("spelled", ["../mine.md", "ABSOLUTE", "~/mine.md", "link.md", ".env", ".git/config", "no.md"])
def test_nothing_comes_from_outside_the_project_or_from_hidden_files(mk, shop, private_home, spelled):
    for folder, name in ((shop.parent, "mine.md"), (private_home, "mine.md"), (shop, ".env"), (shop, ".git/config")):
        write(folder, name, "walrus\n")
    if spelled == "link.md":
        if os.name == "nt":
            pytest.skip("needs symbolic links")
        (shop / "link.md").symlink_to(shop.parent / "mine.md")
    include = spelled.replace("ABSOLUTE", (shop.parent / "mine.md").as_posix().replace(" ", "\\ "))
    done = mk.import_from(write(shop, "CLAUDE.md", f"Use tabs.\n@{include}\n"))
    assert (done["created"], len(done["skipped"])) == (["imported/shop/CLAUDE.md"], 1)
    assert found(mk, "walrus") == []


def test_a_home_folder_under_git_is_no_project(mk, private_home):
    (private_home / ".git").mkdir()
    write(private_home, "diary.md", "walrus\n")
    write(private_home, ".claude/style.md", "Use tabs.\n")
    done = mk.import_from(write(private_home, ".claude/CLAUDE.md", "@~/diary.md @~/.claude/style.md\n"))
    assert done["created"] == ["imported/claude/style.md"]


@pytest.mark.parametrize("scope", ["shop", None])
@pytest.mark.parametrize("has_git", [True, False])
def test_files_of_one_name_are_kept_apart(mk, shop, has_git, scope):
    if not has_git:
        (shop / ".git").rmdir()
    files = [write(shop, f"{folder}/AGENTS.md", f"Use tool{n}.\n") for n, folder in enumerate([".", "a/api", "b/api"])]
    notes = [mk.import_from(file, scope=scope)["created"][0] for file in files]
    files[2].write_text("Use tool3.\n")
    assert [mk.import_from(file, scope=scope)["updated"] for file in files] == [[], [], [notes[2]]]
    assert [found(mk, f"tool{n}") for n in range(4)] == [[notes[0]], [notes[1]], [], [notes[2]]]


@pytest.mark.parametrize(
    ("path", "given"),
    [
        (".cursor/rules/web/style.mdc", ".cursor/rules"),
        (".cursor/rules/style.mdc", ".cursor"),
        (".clinerules", ".clinerules"),
        (".clinerules/style.txt", ".clinerules"),
        (".windsurf/rules/style.md", ".windsurf/rules"),
        (".github/instructions/style.instructions.md", ".github/instructions"),
    ],
)
def test_each_clients_rules_come_in(mk, shop, path, given):
    write(shop, path, "---\ndescription: Style\nglobs: **/*.ts, *.tsx\nalwaysApply: true\n---\nUse pnpm.\n")
    done = mk.import_from(shop / given, scope="shop")
    assert (found(mk, "pnpm"), done["skipped"]) == (done["created"], [])
    assert done["created"][0].startswith("imported/shop/")
    assert mk.doctor()["findings"] == []


@pytest.mark.parametrize(
    "text",
    [
        "---\n\n# Rules\n\nUse pnpm.\n",
        "---\nUse pnpm.\n---\nMore.\n",
        "---\n# Use pnpm\n---\n",
        "---\nA: b\nUse pnpm.\n---\n",
    ],
)
def test_a_file_may_open_with_a_horizontal_rule(mk, shop, text):
    [note] = mk.import_from(write(shop, "AGENTS.md", text), scope="shop")["created"]
    assert (mk.note_read(note)["body"], mk.note_read(note)["scope"]) == (text, "shop")
    assert (found(mk, "pnpm"), mk.doctor()["findings"]) == ([note], [])


def test_a_changed_file_updates_its_note_and_keeps_the_tier(mk, shop):
    [note] = mk.import_from(write(shop, "CLAUDE.md", "Use yarn.\n"), scope="shop")["created"]
    mk.tier_set(note, tier="core")
    file, before = write(shop, "CLAUDE.md", "Use pnpm.\n"), snapshot(mk.base_dir)
    assert mk.import_from(file, scope="shop", dry_run=True)["updated"] == [note]
    assert snapshot(mk.base_dir) == before
    assert mk.import_from(file, scope="shop")["updated"] == [note]
    assert (found(mk, "yarn"), found(mk, "pnpm"), mk.tier_of(note)) == ([], [note], "core")
    assert mk.import_from(file, scope="shop")["unchanged"] == 1


def test_it_does_so_after_its_scope_was_renamed(mk, shop):
    [note] = mk.import_from(write(shop, "CLAUDE.md", "Use yarn.\n"), scope="shop")["created"]
    mk.scope_rename("shop", "store")
    assert mk.import_from(write(shop, "CLAUDE.md", "Use pnpm.\n"), scope="store")["updated"] == [note]
    assert [hit["scope"] for hit in mk.search("pnpm yarn")] == ["store"]


@pytest.mark.parametrize("text", ["", "@AGENTS.md\n"])
def test_rules_that_left_the_file_leave_the_note(mk, shop, text):
    mk.import_from(write(shop, "CLAUDE.md", "Use yarn.\n"))
    write(shop, "AGENTS.md", "Use pnpm.\n")
    mk.import_from(write(shop, "CLAUDE.md", text))
    assert found(mk, "yarn") == []


def test_a_moved_project_updates_the_same_note(mk, shop, tmp_path):
    git(shop, "init")
    git(shop, "commit", "--allow-empty", "-m", "Begin")
    [note] = mk.import_from(write(shop, "CLAUDE.md", "Use yarn.\n"))["created"]
    moved = shutil.move(shop, tmp_path / "elsewhere/shop")
    assert mk.import_from(write(moved, "CLAUDE.md", "Use pnpm.\n"))["updated"] == [note]


@pytest.mark.parametrize("done_here", ["edit", "tombstone"])
def test_what_was_done_to_the_note_stays(mk, shop, done_here):
    [note] = mk.import_from(write(shop, "CLAUDE.md", "Use yarn.\n"))["created"]
    if done_here == "edit":
        mk.note_append(note, "Mine.")
    else:
        mk.decay_tombstone(note)
    before = snapshot(mk.base_dir)
    assert mk.import_from(shop / "CLAUDE.md")["unchanged"] == 1
    assert len(mk.import_from(write(shop, "CLAUDE.md", "Use pnpm.\n"))["skipped"]) == 1
    assert snapshot(mk.base_dir) == before


def test_a_note_that_does_not_say_where_it_came_from_is_kept(mk, shop):
    put(mk, "imported/shop/CLAUDE.md", "---\nscope: shop\n---\nUse yarn.\n")
    assert len(mk.import_from(write(shop, "CLAUDE.md", "Use pnpm.\n"), scope="shop")["skipped"]) == 1
    assert (found(mk, "yarn"), found(mk, "pnpm")) == (["imported/shop/CLAUDE.md"], [])

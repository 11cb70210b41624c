"""A project is known by what it is, not by its folder's name."""

import shutil
import subprocess

import pytest
from control_kit import Chat, capture_all, code_of, stored, traces
from git_support import commit, git, new_repository
from support import snapshot

from memkraft import MemKraft
from memkraft.control import projects


@pytest.fixture(autouse=True)
def existing_memory(mk):
    mk.init()


@pytest.fixture
def project(tmp_path):
    """Makes a repository with a first commit of its own."""

    def make(path, origin=None):
        folder = new_repository(tmp_path / path)
        commit(folder, f"Start {path}")
        return with_origin(folder, origin) if origin else folder

    return make


def with_origin(folder, url):
    with open(folder / ".git/config", "a") as file:
        file.write(f'[remote "origin"]\n\turl = {url}\n')
    return folder


def plain(folder):
    folder.mkdir(parents=True)
    (folder / "notes.txt").write_text("one\n")
    return folder


def scope(mk, folder, **options):
    return projects.scope_of(mk._space, str(folder), **options)


def elsewhere(mk, tmp_path):
    """The memory as git would bring it to another machine."""
    private = shutil.ignore_patterns("local", "cache", "*.local.*")
    return MemKraft(shutil.copytree(mk.base_dir, tmp_path / "other-memory", ignore=private))


def test_unrelated_repositories_of_one_name_do_not_quote_each_other(mk, project):
    north = Chat(mk, "n1", project("north/api")).say("Move the walrus invoices to Postgres.", "They are moved.")
    south = Chat(mk, "s1", project("south/api"))
    assert "walrus" not in south.hook("session-start")
    south.say("Paint the door green.", "It is green.")
    assert set(stored(mk)) == {("api", "n1"), ("south-api", "s1")}
    assert "walrus" in Chat(mk, "n2", north.folder).hook("session-start")


def test_further_namesakes_are_numbered(mk, tmp_path):
    folders = [plain(tmp_path / top / "work/api") for top in "abc"]
    assert [scope(mk, folder) for folder in folders * 2] == ["api", "work-api", "api-2"] * 2


def test_copies_of_one_starter_with_their_own_origins_are_two_projects(mk, project, tmp_path):
    first = project("a/api")
    second = shutil.copytree(first, tmp_path / "b/api")
    assert scope(mk, with_origin(first, "https://example.com/north/api.git")) == "api"
    assert scope(mk, with_origin(second, "https://example.com/south/api.git")) == "south-api"


def test_a_repository_that_is_renamed_with_its_folder_keeps_its_scope(mk, project, tmp_path):
    folder = project("api", "https://example.com/us/api.git")
    mk.memory_save("Deploys go out on Tuesdays.", scope=scope(mk, folder))
    other = elsewhere(mk, tmp_path)
    assert scope(other, folder) == "api"
    folder = folder.rename(tmp_path / "billing")
    git(folder, "remote", "set-url", "origin", "https://example.com/us/billing.git")
    assert [scope(mk, folder), scope(other, folder)] == ["api"] * 2


def test_a_new_repository_in_the_place_of_a_deleted_one_is_another_project(mk, project, tmp_path):
    folder = project("work/api")
    Chat(mk, "s1", folder).say("Paint the door green.")
    folder.rename(tmp_path / "bin")
    commit(new_repository(folder), "Start anew")
    assert scope(mk, folder) == "work-api"


def test_copies_of_a_starter_in_folders_of_their_own_are_apart_until_a_person_joins_them(mk, project, tmp_path):
    alpha = project("alpha", "https://example.com/them/starter.git")
    beta = shutil.copytree(alpha, tmp_path / "beta")
    assert [scope(mk, alpha), scope(mk, beta)] == ["alpha", "beta"]
    assert mk.scope_use("alpha", beta) == {"folder": str(beta), "scope": "alpha", "before": "beta"}
    assert scope(mk, beta) == "alpha"


def test_a_project_keeps_its_scope_as_it_gains_git_a_commit_and_an_origin(mk, tmp_path):
    folder = plain(tmp_path / "shop")
    steps = [lambda: new_repository(folder), lambda: commit(folder, "Start"), lambda: with_origin(folder, "h:us/x")]
    mk.scope_use("store", folder)
    for step in steps:
        step()
        assert scope(mk, folder, ask_git=True) == "store"


def test_a_renamed_folder_keeps_its_scope(mk, project, tmp_path):
    folder = project("shop")
    Chat(mk, "s1", folder).say("Move the walrus invoices to Postgres.", "They are moved.")
    shutil.rmtree(mk.base_dir / ".memkraft/local")
    assert "walrus" in Chat(mk, "s2", folder.rename(tmp_path / "store")).hook("session-start")
    assert scope(mk, plain(tmp_path / "new/shop")) == "new-shop"


def test_a_subfolder_and_a_worktree_have_the_repositorys_scope(mk, project, tmp_path):
    folder = project("shop")
    git(folder, "worktree", "add", tmp_path / "fix-totals")
    assert {scope(mk, one) for one in (tmp_path / "fix-totals", plain(folder / "src/deep"), folder)} == {"shop"}


@pytest.mark.parametrize("origin", [None, "git@example.com:South/api.git"])
def test_a_clone_on_another_machine_keeps_the_scope(mk, project, tmp_path, origin):
    scope(mk, plain(tmp_path / "north/api"))
    folder = project("south/api", origin and "https://someone:hunter2@example.com/south/api")
    mk.memory_save("Deploys go out on Tuesdays.", scope=scope(mk, folder))
    git(tmp_path, "clone", folder, "again/api")
    git(tmp_path / "again/api", "remote", "set-url", "origin", origin or folder)
    other = elsewhere(mk, tmp_path)
    assert scope(other, tmp_path / "again/api") == "south-api"
    assert traces(mk, "hunter2", "example.com") == []
    assert traces(other, str(folder)) == []


def test_a_claim_is_shared_even_if_the_local_notes_were_lost(mk, project, tmp_path):
    folder = project("api")
    Chat(mk, "s1", folder).say("Paint the door green.")
    shutil.rmtree(mk.base_dir / ".memkraft/local")
    mk.memory_save("Deploys go out on Tuesdays.", scope=scope(mk, folder))
    assert scope(elsewhere(mk, tmp_path), project("south/api")) == "south-api"


def test_private_talk_tells_git_nothing_of_its_project(mk, project, tmp_path):
    Chat(mk, "s1", project("walrus")).say("Paint the door green.")
    assert [path for path in snapshot(elsewhere(mk, tmp_path).base_dir) if "marks/" in path and "json" in path] == []


def test_a_repository_that_ignores_a_folder_is_not_its_project(mk, project):
    top = project("dotfiles")
    (top / ".gitignore").write_text("/*\n!/vim\n")
    assert scope(mk, plain(top / "work/shop")) == "shop"
    assert scope(mk, plain(top / "vim/colors")) == "dotfiles"


def test_a_repository_whose_excludes_file_ignores_a_folder_is_not_its_project(mk, project, tmp_path):
    top = project("dotfiles")
    (tmp_path / "ignored").write_text("work/\n")
    with open(top / ".git/config", "a") as settings:
        settings.write(f"[core]\n\texcludesFile = {(tmp_path / 'ignored').as_posix()}\n")
    assert scope(mk, plain(top / "work/shop")) == "shop"


@pytest.mark.parametrize("inner", ["vendor/charts", "plain"])
def test_a_conversation_keeps_the_scope_that_it_started_in(mk, project, tmp_path, inner):
    chat = Chat(mk, "s1", plain(tmp_path / "shop"))
    mk.memory_save("Walrus deploys go out on Tuesdays.", scope="shop", status="confirmed")
    chat.hook("session-start", source="startup")
    chat.folder = plain(tmp_path / "shop/plain") if inner == "plain" else project(f"shop/{inner}")
    chat.say("Paint the door green.")
    assert "Walrus" in chat.hook("session-start", source="compact")
    assert list(stored(mk)) == [("shop", "s1")]


@pytest.mark.parametrize(
    ("folder", "wanted"),
    [
        ("/home/someone", "home"),
        ("C:\\Users\\someone", "home"),
        ("C:\\", "root"),
        ("/", "root"),
        ("D:\\work\\shop", "shop"),
        ("/srv/shop/.claude/worktrees/fix-totals", "shop"),
    ],
)
def test_old_history_gets_a_sensible_scope_and_the_report_says_which(mk, folder, wanted):
    Chat(mk, "s1", folder).add("Paint the door green.")
    assert [episode["scope"] for episode in capture_all(mk)["episodes"]] == [wanted]
    assert list(stored(mk)) == [(wanted, "s1")]


def test_history_from_before_a_rename_goes_to_the_same_scope(mk, project, tmp_path):
    folder = project("api")
    mk.scope_use("billing", folder)
    Chat(mk, "s1", folder / "src").add("Paint the door green.")
    folder.rename(tmp_path / "moved")
    capture_all(mk)
    assert list(stored(mk)) == [("billing", "s1")]


def test_a_client_that_gives_only_its_workspace_gets_that_scope(mk, tmp_path, monkeypatch):
    monkeypatch.chdir(plain(tmp_path / ".claude"))
    mk.memory_save("Walrus deploys go out on Tuesdays.", scope="shop", status="confirmed")
    roots = [str(plain(tmp_path / "shop"))]
    assert "Walrus" in Chat(mk, "s1", "").hook("session-start", workspace_roots=roots)


def test_a_person_says_which_scope_a_project_is(mk, project, tmp_path):
    folder = project("api")
    Chat(mk, "s1", folder).say("Paint the door green.")
    for name in ("payments", "billing", "payments"):
        mk.scope_use(name, folder)
        assert scope(mk, folder) == name
    Chat(mk, "s2", folder).say("Paint the roof red.")
    assert set(stored(mk)) == {("api", "s1"), ("payments", "s2")}
    git(tmp_path, "clone", folder, "again/api")
    assert scope(elsewhere(mk, tmp_path), tmp_path / "again/api") == "payments"


@pytest.mark.parametrize("name", ["", " ", "*"])
def test_a_project_cannot_take_the_shared_scope(mk, tmp_path, name):
    before = snapshot(mk.base_dir)
    assert code_of(mk.scope_use, name, tmp_path) == "invalid"
    assert snapshot(mk.base_dir) == before


@pytest.mark.parametrize("has_commits", [True, False])
def test_only_the_start_hook_asks_git(mk, project, tmp_path, monkeypatch, has_commits):
    folder = project("shop") if has_commits else new_repository(tmp_path / "shop")
    Chat(mk, "s2", folder).hook("session-start")
    started = []
    monkeypatch.setattr(subprocess, "Popen", lambda *args, **more: started.append(args))
    chat = Chat(MemKraft(mk.base_dir), "s2", plain(folder / "src")).add("Paint the door green.")
    for event in ("subagent-start", "prompt", "tool", "stop"):
        chat.hook(event, prompt="What colour is the door?")
    assert started == []
    assert list(stored(mk)) == [("shop", "s2")]

"""Several users on one folder, and a folder that is damaged or too large for the machine."""

import os
import pkgutil
import stat
import subprocess
import sys
import tempfile
import traceback
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest
from support import child_env, put

import memkraft
from memkraft import MemKraft, MemKraftError, MemKraftWarning
from memkraft.mcp import Toolbox

OWNER = 5001
as_root = pytest.mark.skipif(not hasattr(os, "fork") or os.geteuid() != 0, reason="only root can be another user")


@pytest.fixture
def owned():
    """A folder of another user's. That user may not be able to read our source, so all of it is loaded first."""
    for module in pkgutil.walk_packages(memkraft.__path__, "memkraft."):
        if "__main__" not in module.name and "integrations" not in module.name:
            import_module(module.name)
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, OWNER, OWNER)
        yield Path(folder)


def as_owner(work):
    if not (child := os.fork()):
        try:
            os.setuid(OWNER)
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


@as_root
def test_root_takes_nothing_over(owned):
    memory = MemKraft(owned)
    memory.note_write("people/Lee", "Fires the kiln")
    memory.tier_set("Lee", tier="core")
    memory.memory_save("The kiln is hot", scope="s", status="confirmed")
    assert memory.search("kiln") and memory.memory_get("Lee")
    assert {path.stat().st_uid for path in owned.rglob("*") if ".sqlite3" not in path.name} == {OWNER}
    as_owner(lambda: MemKraft(owned).note_write("people/Bo", "Glazes"))


@as_root
def test_doctor_names_a_lock_folder_of_another_users(owned):
    MemKraft(owned).note_write("a", "x")
    os.chown(owned / ".memkraft/local", 0, 0)

    def examine():
        assert [item["file"] for item in MemKraft(owned).doctor()["findings"]] == [".memkraft/local"]

    as_owner(examine)


@as_root
@pytest.mark.parametrize("mode", [0o700, 0o744])
def test_an_unreadable_subfolder_warns_and_fails_an_export(owned, mode):
    MemKraft(owned).note_write("closed/a", "kiln")
    os.chown(owned / "closed", 0, 0)
    os.chmod(owned / "closed", mode)

    def read():
        with pytest.warns(MemKraftWarning, match="closed/"):
            assert MemKraft(owned).search("kiln") == []
            with pytest.raises(MemKraftError, match="incomplete"):
                list(MemKraft(owned).export())

    as_owner(read)


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_the_cache_and_a_logs_history_are_as_private_as_the_notes(mk):
    os.chmod(mk.agent_save("a", {"state": ""}), 0o600)
    with mk.batch():
        for step in range(16):
            mk.agent_save("a", {"state": f"{step} " * 15_000})
    mk.search("kiln")
    files = [*mk.base_dir.glob(".memkraft/cache/*.sqlite3*"), *mk.base_dir.glob(".memkraft/history/*/*/*/*")]
    assert len(files) > 1 and {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
@pytest.mark.parametrize(("around", "allowed"), [(0o755, 0o700), (0o1777, 0o700), (0o775, 0o770)])
def test_what_is_made_is_closed_to_all_but_a_group_that_may_write(tmp_path, request, around, allowed):
    request.addfinalizer(partial(os.umask, os.umask(0o002)))
    tmp_path.chmod(around)
    mk = MemKraft(tmp_path / "memory")
    mk.episode_add("talk", [{"role": "user", "content": "The kiln is hot."}], scope="s"), mk.search("kiln")
    mk.export(tmp_path / "all.jsonl")
    modes = {path: path.stat().st_mode & 0o777 for path in tmp_path.rglob("*") if path.suffix != ".lock"}
    assert not [path for path, mode in modes.items() if mode & ~allowed]
    assert modes[mk.base_dir / "episodes/s/talk.chat.md"] == allowed & 0o666


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_talk_that_an_earlier_release_left_open_is_closed(mk):
    mk.episode_add("talk", [{"role": "user", "content": "The kiln is hot."}], scope="s")
    folders = [mk.base_dir / name for name in ("", "episodes", ".memkraft/local")]
    for folder in folders:
        folder.chmod(0o755)
    MemKraft(mk.base_dir).note_write("a", "x")
    assert [folder.stat().st_mode & 0o777 for folder in folders] == [0o755, 0o700, 0o700]


@pytest.mark.filterwarnings("ignore::memkraft.MemKraftWarning")
@pytest.mark.parametrize(
    "text",
    [
        "<<<<<<< HEAD\nOther\n=======\n---\nscope: hr\n---\nZEBRA layoffs\n>>>>>>> theirs\n",
        "\n---\nscope: hr\n---\nZEBRA layoffs",
        "---\nscope: [hr\n---\nZEBRA layoffs",
        "---\nscope: hr\nZEBRA layoffs",
        '---\n{"scope": "hr",}\n---\nZEBRA layoffs',
    ],
)
def test_a_note_whose_scope_cannot_be_read_is_withheld_and_named(mk, text):
    put(mk, "Plan.md", text)
    box = Toolbox(mk, read_scope="shop")
    assert "ZEBRA" not in str([box.call("recall_memory", {"query": "layoffs"}), box.call("get_memory", {"id": "Plan"})])
    assert any(item["file"] == "Plan.md" and item["severity"] == "error" for item in mk.doctor()["findings"])


def test_a_scope_written_by_hand_holds_on_every_tool(mk):
    mk.fact_add("plan", "code", "ZEBRA")
    mk.task_start("plan", "ZEBRA", agent="plan", channel_id="plan")
    mk.agent_save("plan", {"focus": "ZEBRA"})
    mk.channel_save("plan", {"topic": "ZEBRA"})
    for path in list(mk.base_dir.rglob("plan.md")):
        path.write_bytes(b"---\nscope: hr\n---\n" + path.read_bytes())
    box, before = (
        Toolbox(mk, read_scope="shop", write_scope="shop"),
        {p: p.read_bytes() for p in mk.base_dir.rglob("plan.md")},
    )
    for tool in box.anthropic_tools():
        fields, required = tool["input_schema"]["properties"], tool["input_schema"].get("required", [])
        named = {
            name: "plan" for name, field in fields.items() if field.get("type") == "string" and "enum" not in field
        }
        named = {
            name: value for name, value in named.items() if name in required or name.endswith(("id", "query", "entity"))
        }
        for action in fields.get("action", {}).get("enum", [None]):
            assert "ZEBRA" not in str(box.call(tool["name"], named | ({"action": action} if action else {})))
    assert before == {path: path.read_bytes() for path in before}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Linux can cap a process's memory")
@pytest.mark.parametrize(
    "making",
    [
        "'- a\\n' * 999_000",
        "'# a\\n' * 999_000",
        "' '.join(f'w{n:x}' for n in range(570_000))",
        "''.join(f'[[{n:x}]]' for n in range(440_000))",
        "'` ' * 1_990_000 + '[[a]]'",
    ],
)
def test_a_note_within_the_limit_works_in_256_mib(mk, making):
    script = f"""if True:
        import resource, sys
        from memkraft import MemKraft
        text = {making}
        resource.setrlimit(resource.RLIMIT_AS, (256 << 20,) * 2)
        memory = MemKraft(sys.argv[1])
        memory.note_write("Small", "kiln")
        memory.note_write("Big", text)
        del text
        assert memory.search("kiln big")
        memory.decay_tombstone("Big")
    """
    done = subprocess.run([sys.executable, "-c", script, mk.base_dir], capture_output=True, text=True, env=child_env())
    assert done.returncode == 0, done.stderr[-400:]

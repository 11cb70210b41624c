import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from integration_kit import NAMES, SECRET, TEXTS
from support import files, put, snapshot

from memkraft import InvalidInputError

pytest.importorskip("anthropic")
from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool

from memkraft.integrations.anthropic import MemoryTool


@pytest.fixture
def tool(mk):
    return MemoryTool(mk)


def run(tool, command, path=None, **fields):
    return tool.call({"command": command, **({} if path is None else {"path": path}), **fields})


def create(tool, path, text="text"):
    return run(tool, "create", path, file_text=text)


def text_of(tool, path):
    return "\n".join(line[7:] for line in run(tool, "view", path).partition("line numbers:\n")[2].split("\n"))


def listed(tool, path="/memories"):
    return [line.partition("\t")[2] for line in run(tool, "view", path).split("\n")[2:]]


def test_the_six_commands(mk, tool):
    assert tool.to_dict() == {"type": "memory_20250818", "name": "memory"}
    assert listed(tool) == []
    create(tool, "/memories/notes.txt", "The kiln is gas.\nGlaze on Friday.\n")
    assert "1\tThe kiln is electric." in run(
        tool, "str_replace", "/memories/notes.txt", old_str="gas", new_str="electric"
    )
    run(tool, "insert", "/memories/notes.txt", insert_line=1, insert_text="Cone six.\n")
    assert run(tool, "view", "/memories/notes.txt", view_range=[2, 3]).endswith(
        "2\tCone six.\n     3\tGlaze on Friday."
    )
    assert files(mk.search("electric kiln")) == ["memory-tool/notes.txt.md"]
    run(tool, "rename", old_path="/memories/notes.txt", new_path="/memories/shop/kiln.md")
    assert listed(tool) == ["/memories/shop/", "/memories/shop/kiln.md"]
    run(tool, "delete", "/memories/shop")
    assert listed(tool) == []
    assert mk.search("electric kiln") == []
    mk.decay_restore("memory-tool/shop/kiln.md")
    assert text_of(tool, "/memories/shop/kiln.md") == "The kiln is electric.\nCone six.\nGlaze on Friday.\n"


@pytest.mark.parametrize("pattern", ["/memories/{}", "/memories/{}/in.txt"])
def test_names_neither_collide_nor_escape(mk, tool, pattern):
    paths = [pattern.format(name) for name in NAMES]
    for at, path in enumerate(paths):
        create(tool, path, str(at))
    assert [text_of(tool, path) for path in paths] == list(map(str, range(len(paths))))
    listing = run(tool, "view", "/memories") + "\n"
    assert [path for path in paths if f"\t{path}\n" not in listing] == []
    on_disk = {path.casefold() for path in snapshot(mk.base_dir) if path.startswith("memory-tool/")}
    assert len(on_disk) == len(mk.note_list()) == len(paths)


def test_a_directory_named_like_a_note_does_not_take_its_place(tool):
    create(tool, "/memories/a.txt", "file")
    create(tool, "/memories/a.txt.md/b.md", "inside")
    assert listed(tool) == ["/memories/a.txt", "/memories/a.txt.md/", "/memories/a.txt.md/b.md"]


@pytest.mark.parametrize("text", TEXTS)
def test_text_comes_back_exactly_and_sets_no_property(mk, text):
    tool = MemoryTool(mk, scope="shop")
    create(tool, "/memories/a.md", text)
    assert text_of(tool, "/memories/a.md") == text
    create(tool, "/memories/b.md", "@")
    run(tool, "str_replace", "/memories/b.md", old_str="@", new_str=text)
    run(tool, "rename", old_path="/memories/b.md", new_path="/memories/c.md")
    assert text_of(tool, "/memories/c.md") == text
    assert [(note["scope"], note["status"], note["tier"]) for note in mk.note_list()] == [
        ("shop", "confirmed", "recall")
    ] * 2


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_the_sdks_own_tool(tool, tmp_path, seed):
    rng, theirs = random.Random(seed), BetaLocalFilesystemMemoryTool(str(tmp_path / "sdk"))
    paths = ["/memories/a.txt", "/memories/b", "/memories/d/c.md"]

    def outcome(tool, command):
        try:
            result = tool.call(command)
        except ToolError:
            return "refused"
        return result if command["command"] == "view" else "done"

    for _ in range(100):
        path, text = (
            rng.choice(paths),
            "".join(rng.choices(["x\n", "y", "z\r\n", "---\n", "<<<<<<< a\n=======\n"], k=3)),
        )
        command = rng.choice(
            [
                {"command": "create", "path": path, "file_text": text},
                {"command": "str_replace", "path": path, "old_str": rng.choice("xyz"), "new_str": text},
                {"command": "insert", "path": path, "insert_line": rng.randrange(-1, 6), "insert_text": text},
                {"command": "delete", "path": path},
                {"command": "rename", "old_path": path, "new_path": rng.choice(paths)},
            ]
        )
        for step in (command, *({"command": "view", "path": path} for path in paths)):
            assert outcome(tool, step) == outcome(theirs, step), command


@pytest.mark.parametrize(
    "given",
    [
        *(None, "view", {}, {"command": "format"}, {"command": ["view"]}, {"command": "view"}),
        *(
            {"command": "create", "path": path, "file_text": "x"}
            for path in (
                *(5, "", "notes.txt", "memories/x", "/memories", "/memoriesx/y", "/memories/../Shop.md", "/Shop.md"),
                *("/memories/a.txt", "/memories/a.txt/x", "/memories/d", "/memories/\ud800", f"/memories/{SECRET}"),
                "/memories" + "/deep" * 25,
            )
        ),
        {"command": "create", "path": "/memories/n", "file_text": "a\0b"},
        {"command": "create", "path": "/memories/n"},
        *({"command": "view", "path": "/memories/a.txt", "view_range": span} for span in ([9, 9], [2, 1], [1], "1")),
        *(
            {"command": "str_replace", "path": "/memories/a.txt", "old_str": old, "new_str": "x"}
            for old in ("", "same", "absent", "quote")
        ),
        *(
            {"command": "insert", "path": "/memories/a.txt", "insert_line": line, "insert_text": "x"}
            for line in (-1, 3, "1", True)
        ),
        {"command": "insert", "path": "/memories/d", "insert_line": 0, "insert_text": "x"},
        *({"command": name, "path": "/memories/Shop.md"} for name in ("view", "delete")),
        {"command": "delete", "path": "/memories/"},
        *(
            {"command": "rename", "old_path": "/memories/d", "new_path": path}
            for path in ("/memories/a.txt", "/memories/d/e", "/memories", "/out")
        ),
    ],
    ids=lambda given: ascii(given)[:70],
)
def test_bad_input_is_a_tool_error_and_changes_nothing(mk, tool, given):
    mk.note_write("Shop", "Outside.")
    create(tool, "/memories/a.txt", "same\nsame\n")
    create(tool, "/memories/d/b.txt")
    before = snapshot(mk.base_dir)
    with pytest.raises(ToolError):
        tool.call(given)
    assert snapshot(mk.base_dir) == before


def test_a_note_with_a_similar_name_is_out_of_reach(mk, tool):
    put(mk, "old/memory-tool/a.md", "Private.\n")
    put(mk, "Titled.md", "# memory-tool/b\n")
    for path in ("/memories/a.md", "/memories/b.md"):
        for command in ("view", "delete"):
            with pytest.raises(ToolError, match="does not exist"):
                run(tool, command, path)
        create(tool, path, "mine")
    assert mk.note_read("old/memory-tool/a.md")["body"] == "Private.\n"


def test_a_persons_notes_and_properties_are_kept(mk, tool):
    put(mk, "memory-tool/style.md", "\ufeff---\r\ntier: core\r\n---\r\nBe brief.\r\n")
    mk.note_write("Index", "See [[style]].")
    assert listed(tool) == ["/memories/style.md"]
    run(tool, "str_replace", "/memories/style.md", old_str="brief", new_str="plain")
    run(tool, "rename", old_path="/memories/style.md", new_path="/memories/tone.md")
    assert mk.note_read("tone")["tier"] == "core"
    assert text_of(tool, "/memories/tone.md") == "Be plain."
    assert mk.note_read("Index")["body"] == "See [[style]].\n"


def test_secrets_are_redacted_and_the_policy_holds(mk, tool):
    put(mk, ".memkraft/policy.json", '{"confirm": "person"}')
    create(tool, "/memories/a.md", f"The token is {SECRET}")
    assert text_of(tool, "/memories/a.md") == "The token is [REDACTED:github-token]"
    assert mk.note_read("a")["status"] == "tentative"


def test_inserts_at_the_same_time_are_all_kept(tool):
    create(tool, "/memories/log", "")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: run(tool, "insert", "/memories/log", insert_line=0, insert_text=str(n)), range(20)))
    assert sorted(map(int, text_of(tool, "/memories/log").split())) == list(range(20))


def test_folders_keep_tools_apart(mk):
    first, second = MemoryTool(mk, folder="users/1"), MemoryTool(mk, folder="users/12")
    for tool in (first, second):
        create(tool, "/memories/a/b/c.md")
    first.clear_all_memory()
    assert listed(first) == []
    assert listed(second) == ["/memories/a/", "/memories/a/b/"]


@pytest.mark.parametrize("folder", ["", "/", "..", "a/../..", "/tmp", ".memkraft", None])
def test_a_folder_lies_inside_the_memory(mk, folder):
    with pytest.raises(InvalidInputError):
        MemoryTool(mk, folder=folder)

import json

import pytest
from git_support import command
from support import run_cli

from memkraft.transfer import memory_blocks

OUTPUT = """Done. To save something, write `<memory>like this</memory>`.
<memory kind="decision" tags='["db", "billing"]' status="confirmed">
    Billing uses Postgres, since a < b.
</memory>
<memory scope="ops">Never closed
<MEMORY scope=ops trust=external source="a &amp; b">The pager is `</memory>` proof.</MEMORY>
<memory kind="oops>Bad quote</memory>
<memory></memory>
</memory>
<memory supersedes="m-0000000000">Replaces nothing.</memory>
<memory-bank>Another tag.</memory-bank>
"""


@pytest.mark.slow
def test_good_blocks_are_saved_as_tentative_and_the_rest_reported(mk):
    run = run_cli("--dir", mk.base_dir, "capture", "text", "--scope", "app", "--json", stdin=OUTPUT)
    done = json.loads(run.stdout)
    assert run.returncode == 1 and "line 5" in run.stderr
    assert [item["line"] for item in done["malformed"]] == [5, 7, 8, 9, 10] and done["quoted"] == 1
    first, second = (mk.memory_get(saved["id"]) for saved in done["saved"])
    assert (first["text"], first["scope"], first["tags"]) == (
        "Billing uses Postgres, since a < b.",
        "app",
        ["db", "billing"],
    )
    assert (second["scope"], second["trust"], second["source"]) == ("ops", "external", "a & b")
    assert first["status"] == second["status"] == "tentative"


def test_a_repeat_adds_nothing(mk, tmp_path):
    file = tmp_path / "out.txt"
    file.write_bytes("<memory>가마는\r\n뜨겁다</memory>".encode("utf-16"))
    assert [command(mk, "capture", "text", file, "--scope", "s")["saved"][0]["created"] for _ in "ab"] == [True, False]
    assert run_cli("--dir", mk.base_dir, "capture", "text", "no such file.txt").returncode == 1


@pytest.mark.parametrize("piece", ["<memory ", '<memory a="', "</memory>", "<memory a=b "])
def test_a_flood_of_broken_tags_is_only_reported(piece):
    found = memory_blocks.parse(piece * 20_000)
    assert not found.blocks and len(found.problems) == 20_000

import json

import pytest
import view_sample
from support import put, run_cli, snapshot


@pytest.mark.slow
def test_counts(mk):
    view_sample.fill(mk)
    before = snapshot(mk.base_dir)
    found = json.loads(run_cli("--dir", mk.base_dir, "status", "--json").stdout)
    assert found.pop("index_bytes") > 0
    assert found == {
        "paused": [],
        "unread": 0,
        "learn_failure": None,
        "folder": str(mk.base_dir),
        "files": {"notes": 26, "memories": 4, "entities": 1, "channels": 0, "episodes": 0, "tasks": 3, "agents": 2},
        "tiers": {"core": 3, "recall": 24, "archival": 4},
        "statuses": {"tentative": 2, "confirmed": 28, "working": 0},
        "marked": {"superseded": 1, "external": 1, "decayed": 3, "tombstoned": 2},
        "tasks": {"active": 1, "blocked": 1, "completed": 1},
        "open_tasks": 2,
        "problems": {"errors": 0, "warnings": 1},
    }
    assert snapshot(mk.base_dir) == before


def test_problems_are_counted_and_do_not_fail_the_command(mk):
    put(mk, "old.md", "결제".encode("cp949"))
    put(mk, "context/tasks/t.md", '- "on\\u001b[31mhold": "why" <!-- at:2026-01-01T00:00Z json -->\n')
    result = run_cli("--dir", mk.base_dir, "status")
    assert result.returncode == 0
    assert "1 note, 1 task" in result.stdout and "1 error; see: memkraft --dir" in result.stdout
    assert "Open tasks  1 (1 on\ufffd[31mhold)" in result.stdout


def test_a_missing_folder_is_named_and_not_made(mk):
    result = run_cli("--dir", mk.base_dir, "status")
    assert result.returncode == 0 and "not there" in result.stdout and not mk.base_dir.exists()

"""What a shell command and its output say."""

import pytest

from memkraft.talk import commands

NOT_PUSHED = "error: failed to push some refs to 'x.git'"


@pytest.mark.parametrize(
    "command",
    [
        "OUT=$(make)",
        'echo "id: $(./deploy.sh prod)"',
        "cat <(pg_dump shop)",
        "sleep 5 & ./migrate.sh",
        "sed --in-place s/a/b/ f.txt",
        "awk -i inplace '{print}' f.txt",
        "fd -e orig -x rm",
        "sort -o a.txt a.txt",
        "# don't keep it\nrm -rf data\n# it's gone\nls",
    ],
)
def test_a_command_that_does_something_is_not_taken_for_reading(command):
    assert not commands.only_reads(command)


@pytest.mark.parametrize(
    "command", ["git log $(git merge-base a b)", "rg '$(make)' Makefile", "# what's there\nls 2>&1 | head", "echo $#"]
)
def test_one_that_only_looks_is(command):
    assert commands.only_reads(command)


@pytest.mark.parametrize(
    ("output", "named"),
    [
        (
            "Traceback (most recent call last):\n  raise RetryError(x)\nOSError: a\nKeyError: b\nSSLError: old",
            "SSLError",
        ),
        ("a.c:1:1: warning: unused\na.c:2:1: warning: shadowed\nld: undefined reference to foo", "ld: undefined"),
        ("vet: a.go:3:1: too many arguments\n\twant (bool)", "vet: a.go"),
        (f"To x.git\n ! [rejected] main -> main (fetch first)\n{NOT_PUSHED}", "! [rejected]"),
        (f"husky - pre-push script failed (code 1)\n{NOT_PUSHED}", "husky"),
        (f"{NOT_PUSHED}\nDone.", NOT_PUSHED),
    ],
)
def test_the_error_lines_name_what_ended_it(output, named):
    assert commands.error_lines(output)[-1].startswith(named)


@pytest.mark.parametrize(
    ("command", "output", "has_failed"),
    [
        ("pytest | tail", "1 failed, 4 passed in 0.2s", True),
        ("npx vitest run | tail", "Tests  1 failed | 4 passed (5)", True),
        ("npx mocha | tail", "4 passing\n1 failing", True),
        ("pytest --log-level=INFO | tee logs/t.txt", "3 passed, 1 error in 0.2s", True),
        ("go test ./... | tail", "--- FAIL: TestKiln", True),
        ("go build ./... 2>&1 | head -60", "cmd/plan.go:44:7: undefined: legacyForce", True),
        ("pytest | grep -A5 Error", "E   KeyError: 'x'", True),
        ("make check || true", "error: no kiln", True),
        ("make | head", "a.c:1:1: warning: unused", False),
        ("pytest", "1 failed, 4 passed in 0.2s", False),
        ("npx jest | tail", "Error: expected boom\nTests: 5 passed, 5 total", False),
        ("git push | tail", "1a2b3c Fix 3 failed tests", False),
        ("docker logs app | tail", "TypeError: x is bad", False),
    ],
)
def test_a_failure_behind_a_pipe(command, output, has_failed):
    assert commands.hides_failure(command, output) == has_failed

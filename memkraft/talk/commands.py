"""What a shell command and its output say: whether it only looked, and which lines name an error."""

import re
import zlib
from itertools import dropwhile, product

LINE_BREAK = " ↵ "  # a stored command has one line
# Nor has it runs of spaces, so its lines are indented with these.
_INDENT_SIGNS = str.maketrans(" \t", "␣⇥")
_INDENT_MEANT = str.maketrans("␣⇥", " \t")
_READERS = frozenset(
    "cat sed rg grep egrep ls head tail find fd wc pwd nl which type echo printf tree stat file jq awk cd sort "  # noqa: SIM905
    "uniq cut tr sleep test [ true diff du df ps pgrep date less realpath basename dirname column xxd "
    "get-content get-childitem select-string dir".split()
)
_GIT_READER = re.compile(
    r"git (?:(?:-C \S+|--no-pager) )*+(?:status|diff|log|show|blame|grep|rev-parse|rev-list|ls-files|ls-tree|merge-base"
    r"|cat-file|stash list|worktree list|remote -v|branch(?: +(?:-[arv]++|--show-current|--list))*+ *+$)(?![\w-])"
)
_QUOTED = re.compile(r"""(?<!\S)(#.*+)|'[^']*+'|"(?:\\.|[^"\\])*+"|\\.""")
_SUBSTITUTED = re.compile(r"[$<]\((?!\()([^()]*+)")
_NO_FILE = re.compile(r"[\d&]?>>? ?(?:&\d|/dev/null)")
_CHANGING = re.compile(
    r">|<<| -(?:delete|exec\w*)\b|\b(?:sed|awk)\b.* (?:-[a-zA-Z]*i|--in-place)|^fd .* (?:-[xX]|--exec\S*) |^sort.* -o "
)
ANSI = r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b]*+(?:\x07|\x1b\\))"
# Strongest first: a named error, then a compiler's `file:line:`, then words of failure.
_ERROR_SIGNS = (
    r"\w(?:Error|Exception)\b[:(\s]|(?i:\b(?:error|fatal|panic)\b(?:\[\w+\]| TS\d+)?:)|^E {2,}",
    r"^(?:\[\S+\] +|vet: )?\S+\.\w+[:(]\d+(?:[:,]\d+)?\)?:",
    r"(?i)not found|no such |no match|denied|cannot|can't|could not|couldn't|unable|undefined|unknown|invalid|refus"
    r"|not (?:a |allowed|trusted|permitted)|ignored by|timed out|missing|already exists|conflict|rejected",
    r"(?i)^(?!.*(?:task|command|recipe) .*failed).*(?:\bfail(?:ed|ure|s)?\b|\berr(?:or)?\b)",  # no runner's summary
)
_FRAMING = re.compile(r"(?i)^(?:exit code|process group|</?untrusted_context>|\[\.\.\. \d+ characters)|^\W*+$")
_PASSING = re.compile(r"^(?:ok\s|--- PASS|=== RUN|PASS|✓)|\b0 (?:errors|failed|failures)|: (?:warning|note): ")
_ANY_CAUSE = "error: failed to push some refs"  # git ends so, whatever the line before it says
_SOURCE_LINE = ("raise ", "throw ", "except ")  # as a traceback quotes them
_SURE_FAILURE = (
    r"(?m)^(?:[\w.]*(?:Error|Exception): |(?:error|fatal|panic)(?:\[\w+\])?: |E {3}|(?:--- )?FAIL(?:ED)?\b|npm ERR!)"
    r"|: error TS\d|^(?:vet: )?\S+\.\w+:\d+:\d+: (?!warning|note|info)"
)
_FAILED_TESTS = r"(?m)\b[1-9]\d* (?:failed|failing|errors?)(?:[,;]| in | \|| *$)"
_SHOWS_A_LOG = r"(?<!tee) logs(?!\S)| --log(?:-failed)?(?!\S)|journalctl"
_SEARCHED_CHARS = 10_000
# A service's port tells two errors apart. Higher ones are handed out by chance.
_PORT = r"(?:localhost:|\d\.\d+:|::1?\]?:|\bport )([12]?\d{2,4})\b"
_LINE_CHARS = 200
_END_CHARS = 10_000
_ANY_FAILURE = frozenset(
    "error errors err fatal fail fails failed failure failures exit exited status code command with non zero npm make "  # noqa: SIM905
    "test tests passed in task build of to the due previous process found traceback most recent call last".split()
)
_LAUNCHERS = frozenset("sudo env time nohup exec npx bunx uvx bash sh python python3".split())  # noqa: SIM905
_RUNNERS = ("uv", "poetry", "pipenv", "pdm", "hatch", "bundle")
_WRAPPING = r"^timeout (?:-\S+ )*\d\S* |(?<=git )-C \S+ |(?<=kubectl )(?:-n|--context) \S+ |(?<=pnpm )--filter \S+ "


def on_one_line(command: str) -> str:
    lines = (line.rstrip() for line in command.split("\n"))
    return LINE_BREAK.join(
        re.sub(r"^[ \t]++", lambda indent: indent[0].translate(_INDENT_SIGNS), line) for line in lines if line
    )


def as_typed(stored: str) -> str:
    return re.sub(f"{LINE_BREAK}([␣⇥]*+)", lambda found: "\n" + found[1].translate(_INDENT_MEANT), stored)


def steps(command: str) -> list[str]:
    """Its simple commands, without comments, what stands in quotes, and what only sets a variable."""
    bare = _QUOTED.sub(lambda found: "" if found[1] else "''", command)
    parts = (re.sub(r"^(?:\w+=\S* *)+", "", part.strip(" \t(){}")) for part in re.split(r"&&| & |\|\|?|[;\n]", bare))
    return [part for part in parts if part]


def is_reading(step: str) -> bool:
    if _CHANGING.search(_NO_FILE.sub("", step)):
        return False
    return step.split()[0].lower() in _READERS or bool(_GIT_READER.match(step))


def only_reads(command: str) -> bool:
    inner = _SUBSTITUTED.findall(re.sub(r"'[^']*+'", "''", command[:4000]))
    return all(is_reading(step) for part in (command[:4000], *inner) for step in steps(part))


def both_ends(output: str) -> str:
    """A command's output without its middle, if it is long."""
    return output if len(output) < 2 * _END_CHARS else f"{output[:_END_CHARS]}\n{output[-_END_CHARS:]}"


def error_lines(output: str, *, guess: bool = True) -> list[str]:
    """The one or two lines that best name the error. Where none does, `guess` takes the last line."""
    lines = (line.strip().removeprefix("Output: ") for line in re.sub(ANSI, "", output).splitlines())
    printed = (line for line in lines if not line.startswith(_SOURCE_LINE))
    telling = [line[:_LINE_CHARS] for line in printed if not (_FRAMING.search(line) or _PASSING.search(line))]
    specific = [line for line in telling if not line.startswith(_ANY_CAUSE)]
    general = [line for line in telling if line.startswith(_ANY_CAUSE)]
    for candidates, sign in product((specific, general), _ERROR_SIGNS):
        if named := list(dict.fromkeys(line for line in candidates if re.search(sign, line))):
            # Of Python's chained errors, the last is the one that ended the program.
            return named[:1] + named[1:][-1:] if "Traceback (most" in output else named[:2]
    return telling[-1:] if guess else []


def is_error_line(line: str, *, is_output: bool) -> bool:
    """Prose has the words of failure too, so there they count only after a program's name."""
    signs = _ERROR_SIGNS if is_output or re.match(r"[a-z./]\S*: ", line) else _ERROR_SIGNS[:2]
    return any(re.search(sign, line.strip()[:_LINE_CHARS]) for sign in signs)


def is_piped(command: str) -> bool:
    """Whether its exit code is that of a program that only cuts or copies its output, or that of `true`."""
    return bool(re.search(r"\| *(?:tail|head|tee|grep|true)\b", command))


def hides_failure(command: str, output: str) -> bool:
    """Whether it failed behind a pipe. Errors in a log that it shows, or among tests that pass, do not count."""
    if not is_piped(command) or re.search(_SHOWS_A_LOG, command):
        return False
    printed = re.sub(ANSI, "", output[-_SEARCHED_CHARS:])
    if re.search(_FAILED_TESTS, printed):
        return True
    return bool(re.search(_SURE_FAILURE, printed)) and not re.search(r"\b\d+ pass(?:ed|ing)\b", printed)


def signature(error_line: str) -> str | None:
    """What the same error shares when it comes again. None for a line that any failure might print."""
    line = re.sub(r"\S*[/\\](?=\S)", "", error_line.lower().replace("`", "'"))
    line = re.sub(_PORT, r" port\1", re.sub(r"\b(?=\w*\d)[0-9a-f]{6,}\b", "", line))
    # Elsewhere a number is a line's or a count, but the numbers may be all that an assertion says.
    line = re.sub(r"\bassert .*", lambda claim: re.sub(r"\b(?=\d)", "n", claim[0]), line)
    words = re.findall(r"[^\W\d]\w*+", line)
    telling = [word for word in words if word not in _ANY_FAILURE and len(word) > 1]
    return f"{zlib.crc32(' '.join(words).encode(errors='replace')):08x}" if len(telling) >= 2 else None


def _head(words: list[str]) -> list[str]:
    has_group = words[1:2] in (["run"], ["compose"]) or words[0] == "gh"
    return [words[0].rpartition("/")[2], *words[1 : 3 if has_group else 2]]


def heads(command: str) -> list[list[str]]:
    """The first words of each step that does more than read, without flags and launchers: `pytest`, `git push`."""
    found = []
    for step in (step for step in steps(as_typed(command[:4000])) if not is_reading(step)):
        words = [word for word in re.sub(_WRAPPING, "", step).split() if not re.match(r"-|\w+=|\d*[<>]|''", word)]
        words = list(dropwhile(_LAUNCHERS.__contains__, words))
        if words[1:2] in (["run"], ["exec"]) and words[0] in _RUNNERS:
            found += [_head(words)] if words[1] == "run" else []
            words = list(dropwhile(_LAUNCHERS.__contains__, words[2:]))
        found += [_head(words)] if words else []
    return found


def paths(command: str) -> list[str]:
    """The words that look like files. Some agents read and change files only through the shell."""
    return re.findall(
        r"(?<![^\s'\"=<>])[\w./~-]*(?:\w\.[A-Za-z]\w*+|\.\w++|[A-Z][a-z]+file)(?![^\s'\";)])", command[:4000]
    )[:20]

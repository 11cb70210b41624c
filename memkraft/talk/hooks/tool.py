"""At a tool call: how this error was mended before, or what memories say of the file or command."""

import re
from collections.abc import Iterator

from memkraft.core.gate import UNASKED, Gate, read
from memkraft.index.rows import Filter, Order, Row, Shelf
from memkraft.results import Json
from memkraft.talk import commands, recall
from memkraft.talk.clients import calls
from memkraft.talk.hooks.moment import Addition, Moment, Offer, addition
from memkraft.text import secrets, tokens
from memkraft.text.budget import Bullet
from memkraft.text.citing import cite, short

_TOKENS = 150
_MOST_MEMORIES = 2
_MEMORIES_READ = 200
# Other letters than ASCII may follow, since Korean puts its particles straight after a name.
_NAME_ENDS = r"(?![a-z0-9_/-]|\.\w)"
# Nearly every project has these, and memories name them in passing.
_EVERYWHERE = ("git", "node", "npm", "go", "cargo", "make", "uv", "pip", "docker", "mkdir", "cp", "mv", "touch", "rm")


def _names_file(text: str, path: str) -> bool:
    """The name must match, and so must any folders that the text gives with it."""
    path = "/" + path.replace("\\", "/")
    name = re.escape(path.rpartition("/")[2])
    spelled = re.findall(rf"(?i)(?<![\w./-])(?:[\w.~-]*+/)*+{name}{_NAME_ENDS}", text.replace("\\", "/"))
    if not re.search(r"\.\w|file$", name):  # it may be an ordinary word
        spelled = [one for one in spelled if "/" in one or one.isupper()]
    path = path.lower()
    return any(
        path.endswith("/" + re.sub(r"^[.~]*/", "", one)) or one.endswith(path) for one in map(str.lower, spelled)
    )


def _names_command(text: str, head: list[str]) -> bool:
    """`git push` is not named by `git`, nor `npm run build` by `npm run test`."""
    flags = r"(?: -[\w=-]++)*+ "
    if head[1:] and re.search(rf"(?ai)(?<![\w-]){flags.join(map(re.escape, head))}(?![\w-])", text):
        return True
    # In backticks, a word after it is another subcommand.
    others = r"(?! [a-z][\w:-]*+(?: -[^`]*+)?`)" if head[1:] else ""
    group = rf"(?ai)(?<![\w-]){re.escape(' '.join(head[:2]))}(?![\w-])"
    if head[2:] and head[1] != "run" and re.search(group, text):
        return bool(re.search(group + others, text))
    program = re.escape(head[0])
    if head[0] in _EVERYWHERE or not tokens.content_terms(head[0]) - tokens.everyday_terms():
        warning = rf"(?i:\b(?:not|never|don['’]t|instead of)(?: use| run)? {program}[.,;])"
        return bool(re.search(rf"`{program}`|{warning}", text))
    return bool(re.search(rf"(?ai)(?<![\w-]){program}(?![\w-]|\.\w){others}", text))


def _candidates(gate: Gate, name: str) -> list[Row]:
    """The newest memories that have all the words of a name."""
    lists = [set(gate.terms.postings(term, (Shelf.KNOWLEDGE,)).numbers) for term in tokens.content_terms(name)]
    numbers = set.intersection(*lists) if lists else set()
    return gate.rows(Filter(("memory",), numbers=numbers), Order.NEWEST, _MEMORIES_READ) if numbers else []


def _with_cues(row: Row, text: str) -> str:
    """A memory with cues is needed on those alone, and not on whatever else it mentions."""
    return " ".join(f"`{cue}`" for cue in row.details.get("cues", ())) or text


def _naming(gate: Gate, call: calls.Call) -> Iterator[tuple[Row, str, str]]:
    """Each memory with its text, and what it names."""
    for head in commands.heads(call.command):
        for row in _candidates(gate, head[0]):
            if _names_command(_with_cues(row, text := gate.statement(row)), head):
                yield row, text, " ".join(head)
    for path in call.paths:
        name = re.split(r"[/\\]", path)[-1]
        for row in _candidates(gate, name):
            if _names_file(_with_cues(row, text := gate.statement(row)), path):
                yield row, text, name


def _memories(moment: Moment, gate: Gate, call: calls.Call) -> Offer:
    """One that the brief had is given again: a warning does most at the action."""
    bullets: list[Bullet] = []
    names: list[str] = []
    for row, text, named in _naming(gate, call):
        key = f"tool {row.name}"
        if not moment.shown.gave(key) and all(bullet.id != key for bullet in bullets):
            bullets.append(Bullet(cite(row.name), text, len(bullets), id=key))
            names.append(named)
        if len(bullets) == _MOST_MEMORIES:
            break
    named = short(", ".join(dict.fromkeys(names)), 60)
    return Offer("Saved About This File or Command", bullets, f"a memory names {named}")


def _remedy(moment: Moment, gate: Gate, call: calls.Call) -> Offer:
    lines = (secrets.redact(line)[0] for line in call.errors)  # as the stored ones were
    signatures = list(filter(None, map(commands.signature, lines)))
    bullets: list[Bullet] = []
    if signatures and (talk_gate := moment.talk(gate)) and not moment.shown.gave(f"error {signatures[0]}"):
        own = set() if moment.shown.was_compacted else moment.own_files(gate)
        bullets = recall.pitfalls.for_error(talk_gate, call.command, signatures, own)
    why = "a command failed with an error that was mended before"
    return Offer("This Error Before, and Its Remedy", bullets, why)


def at_call(moment: Moment, payload: Json) -> Addition:
    call = calls.read(payload)
    if not (call.command or call.paths):
        return Addition()

    def offers(gate: Gate) -> list[Offer]:
        remedy = _remedy(moment, gate, call)
        return [remedy if remedy.bullets else _memories(moment, gate, call)]

    return addition(moment, read(moment.space, offers, moment.scopes, UNASKED), _TOKENS)

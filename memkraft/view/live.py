"""What a live page may ask and do. It knows nothing of HTTP, and its callers decide who may do it."""

from collections.abc import Callable, Mapping
from functools import partial

from memkraft import limits
from memkraft.errors import InvalidInputError
from memkraft.memory import MemKraft, workspace
from memkraft.results import Json
from memkraft.view import actions, control, project
from memkraft.view.browse import boards, data, recent, results

_HITS = 200
_MOST_SHOWN = 10_000


def answer(memory: MemKraft, question: str, given: Mapping[str, str], *, is_local: bool = False) -> Json:
    """Answer one of the page's questions. `is_local` is for the folder's owner, who alone may pause and forget."""
    ask = partial(data.ask, workspace(memory))
    path = given.get("path", "")
    query = given.get("q", "")
    scope = given.get("project", "")
    scopes = (scope,) if scope else ()  # "*" stands for what all projects share
    if question == "forgetting":
        _check_local(is_local)
    limit = _number(given, "limit", 50, _MOST_SHOWN)
    questions: dict[str, Callable[[], Json]] = {
        "summary": lambda: ask(data.summary),
        "overview": lambda: ask(data.overview),
        "around": lambda: ask(lambda part: data.around(part, path, _number(given, "hops", 1, limits.HOPS))),
        "note": lambda: ask(lambda part: data.reading(part, path, limit)),
        "renamed": lambda: ask(lambda part: data.renamed(part, given.get("trace", ""))),
        "search": lambda: _search(memory, query, scope),
        "entities": lambda: ask(lambda part: data.entities(part, query, limit)),
        "tasks": lambda: ask(lambda part: boards.tasks(part, limit)),
        "review": lambda: ask(lambda part: boards.review(part, limit, part.whole)),
        "recent": lambda: ask(lambda part: recent.entries(part, limit, shared=scope in ("", "*")), scopes),
        "projects": lambda: ask(recent.projects),
        "project": lambda: project.page(memory, scope, given.get("agent"), limit),
        "told": lambda: project.told(memory, scope, limit),
        "forgetting": lambda: control.preview(memory, given),
    }
    return questions[limits.choice("The question", question, tuple(questions))]()


def _number(given: Mapping[str, str], name: str, default: int, most: int) -> int:
    text = given.get(name, str(default))
    return min(limits.whole(name, int(text) if text.isdecimal() and len(text) < 10 else text, 1), most)


def _search(memory: MemKraft, query: str, scope: str) -> Json:
    """List what `memkraft search` finds, and then what it withholds. Other projects cannot crowd out `scope`."""
    search = partial(memory.search, query, top_k=_HITS)
    withheld_too = search(include_tentative=True, include_superseded=True)
    own = search(scope=[scope], include_tentative=True, include_superseded=True) if scope else []
    hits = own + search(fuzzy=not withheld_too) + withheld_too
    return data.ask(
        workspace(memory), lambda part: results.listed(part, query, hits, is_cut=len(withheld_too) == _HITS)
    )


def act(memory: MemKraft, steps: object, *, is_local: bool = False) -> list[Json]:
    """Take all the steps or none, and return the steps that undo them.

    A step is {"action", "path", "version", ...}, where `version` is that of the note as the person saw it. One that is
    about a project or a quoted rule goes alone.
    """
    if not isinstance(steps, list) or not 0 < len(steps) <= 2 or not all(isinstance(step, dict) for step in steps):
        raise InvalidInputError('Send a list of one or two steps, each like {"action", "path", "version"}.')
    name = str(steps[0].get("action")) if len(steps) == 1 else ""
    if name in control.ACTIONS:
        _check_local(is_local)
        # Forgetting cannot be part of a batch, and no writer may come between the check and the change.
        with workspace(memory).store.frozen():
            control.ACTIONS[name](memory, steps[0])
        return []
    with memory.batch():
        return project.ACTIONS[name](memory, steps[0]) if name in project.ACTIONS else actions.take(memory, steps)


def _check_local(is_local: bool) -> None:
    if not is_local:
        message = "On a gateway only its operator can forget, and each client pauses on its own machine."
        raise InvalidInputError(message, code="local_only")

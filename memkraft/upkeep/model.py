"""The user's own model: calling it, checking what it cites, and having it answer a question from memory."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterable

from memkraft import limits
from memkraft.core import Workspace
from memkraft.errors import ExternalCommandError, InvalidInputError, quoted
from memkraft.results import Answer, Hit
from memkraft.search import finding
from memkraft.search.request import Request
from memkraft.store import system
from memkraft.talk import messages
from memkraft.text import citing, render

Model = Callable[[str], str]
DATA_NOTICE = messages.DATA_NOTICE


def checked(llm: object, timeout: object) -> Model:
    """`llm` as a function that returns some text or raises ExternalCommandError."""
    seconds = min(limits.number("timeout", timeout), 86_400)
    words = [] if callable(llm) else _words(llm)

    def call(prompt: str) -> str:
        try:
            reply = llm(prompt) if callable(llm) else _run(words, prompt, seconds)
        except ExternalCommandError:
            raise
        except Exception as error:
            raise ExternalCommandError(f"The model failed ({quoted(error)}); check it and try again.") from error
        if not isinstance(reply, str) or not reply.strip():
            raise ExternalCommandError(f"The model answered {quoted(reply)}; it must answer with text.")
        return reply.strip()

    return call


def _words(command: object) -> list[str]:
    try:
        words = shlex.split(command, posix=os.name != "nt") if isinstance(command, str) else command
    except ValueError:
        words = None
    if not words or not isinstance(words, list | tuple) or not all(isinstance(word, str) for word in words):
        raise InvalidInputError(f"llm cannot be {quoted(command)}; pass a function, or a command such as 'claude -p'.")
    return [word.strip('"') for word in words] if os.name == "nt" else list(words)


def _run(words: list[str], prompt: str, timeout: float) -> str:
    name, pipe = quoted(words[0]), subprocess.PIPE
    # On Windows only a look-up finds a command that is a .cmd file.
    command = [shutil.which(words[0]) or words[0], *words[1:]]
    group = system.ProcessGroup()
    try:
        process = subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
            env=os.environ | {messages.MODEL_RUN: "1"},
        )
    except OSError as error:
        raise ExternalCommandError(f"Cannot run the model {name}: {error.strerror}. Check its path.") from None
    group.lead(process.pid)
    with process:
        try:
            output, complaint = process.communicate(prompt.encode(), timeout)
        except subprocess.TimeoutExpired:
            message = f"The model {name} timed out after {timeout:g} s; raise the timeout or use a faster one."
            raise ExternalCommandError(message, code="timeout") from None
        finally:
            if process.returncode is None:
                group.kill()
    if process.returncode:
        said = " ".join(complaint.decode(errors="replace").split())[-300:] or "no message"
        raise ExternalCommandError(f"The model {name} failed with exit code {process.returncode}: {said}")
    return output.decode(errors="replace")


def exhibit(name: str, text: str, about: str = "") -> str:
    """One piece of evidence: its id, then its text in a fence."""
    return f"[{render.inline(name)}] {about}".rstrip() + render.fenced(text) + "\n\n"


def citations(reply: str, ids: Iterable[str], shown: str) -> tuple[list[str], list[str]]:
    """The ids that `reply` cites: those among `ids`, and those made up. `shown` is the evidence's own text."""
    known = {render.inline(name): name for name in ids}
    cited = [name for spelled, name in known.items() if f"[{spelled}]" in reply]
    for spelled in known:
        reply = reply.replace(f"[{spelled}]", " ")
    # Brackets that the evidence has too, such as a label, are quotation. Links and indexing are no citations.
    groups = re.findall(r"(?<![\w\[])\[([^\[\]\n]{1,300})\](?![\](])", reply)
    claimed = [part.strip() for group in groups if f"[{group}]" not in shown for part in re.split("[,;]", group)]
    claimed += [name for name in re.findall(r"\bm-[0-9a-f]{6,}\b", reply) if name in known or name not in shown]
    cited += [known[name] for name in claimed if name in known]
    return list(dict.fromkeys(cited)), list(dict.fromkeys(name for name in claimed if name and name not in known))


NO_EVIDENCE = "Memory holds nothing on that."
_INSTRUCTIONS = (
    "Answer the question from the evidence alone. After each claim, cite the id of its evidence in square "
    "brackets, exactly as it is given. If the evidence does not answer the question, say so. "
)


def _exhibit(hit: Hit) -> str:
    about = citing.about(hit)
    if hit["trust"] == "external":
        about += f" {render.external_notice(hit['source'])}"
    return exhibit(hit["id"], citing.words(hit), about)


def ask(space: Workspace, request: Request, llm: Model | None, budget: int) -> Answer:
    found = finding.run(space, request._replace(top_k=40, counted=True))
    evidence = finding.within(found.hits, budget * 4, _exhibit)
    answer, cited, unknown = None if evidence else NO_EVIDENCE, list[str](), list[str]()
    space.record_access(hit["file"] for hit in evidence)
    if evidence and llm:
        exhibits = "".join(map(_exhibit, evidence))
        question = render.inline(request.text)
        answer = llm(f"{_INSTRUCTIONS}{DATA_NOTICE}\n\n## Evidence\n\n{exhibits}## Question\n\n{question}\n")
        cited, unknown = citations(answer, [hit["id"] for hit in evidence], "\n".join(h["snippet"] for h in evidence))
    return {
        "answer": answer, "evidence": evidence, "citations": cited, "unknown_citations": unknown,
        "withheld_tentative": found.withheld, "model_called": bool(evidence and llm),
    }  # fmt: skip

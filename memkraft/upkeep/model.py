"""The user's own model: calling it, checking what it cites, and having it answer a question from memory."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import tomllib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from memkraft import limits
from memkraft.core import Workspace
from memkraft.errors import ExternalCommandError, InvalidInputError, quoted
from memkraft.results import Answer, Hit, Json
from memkraft.search import finding
from memkraft.search.request import Request
from memkraft.store import system
from memkraft.talk import messages
from memkraft.talk.clients import gemini, record
from memkraft.text import citing, render

Model = Callable[[str], str]
DATA_NOTICE = messages.DATA_NOTICE
# Every command gets these, since it may be a script around a client. The first silences our own tools and hooks.
_VARIABLES = {messages.MODEL_RUN: "1", "CLAUDE_CODE_SAFE_MODE": "1", "CLAUDE_CODE_SKIP_PROMPT_HISTORY": "1"}
_SYSTEM_PROMPT = "Follow the request."  # it is system.md in a client's folder


def _prepare_codex(program: str, folder: Path) -> list[str]:
    """Switch off each of Codex's MCP servers by name, and the tools that its catalogue gives to each model."""
    servers = []
    for file in Path(record.home("CODEX_HOME", ".codex")).glob("*config.toml"):
        for name, server in tomllib.loads(file.read_text("utf-8-sig")).get("mcp_servers", {}).items():
            servers.append(f'{json.dumps(name)}={{{"url" if "url" in server else "command"}="x",enabled=false}}')
    options = [f"--config=mcp_servers={{{','.join(servers)}}}"]
    no_tools: Json = {"tool_mode": None, "apply_patch_tool_type": None, "experimental_supported_tools": []}
    with suppress(ExternalCommandError, ValueError, LookupError, TypeError):  # the tools then stay, but cannot run
        models = json.loads(_run([program, "debug", "models"], "", 30, folder))["models"]
        (folder / "models.json").write_text(json.dumps({"models": [model | no_tools for model in models]}))
        options.append("--config=model_catalog_json=models.json")
    return options


def _prepare_gemini(program: str, folder: Path) -> list[str]:
    """Deny Gemini CLI every tool and hook, which only files can do."""
    (folder / "deny.toml").write_text('[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n')
    (folder / ".gemini").mkdir()
    (folder / ".gemini/settings.json").write_text('{"hooksConfig": {"enabled": false}}')
    return ["--policy=deny.toml"]


class ClientRun(NamedTuple):
    """How a coding client serves as a model: in an empty folder, with no tool, no hook and no transcript."""

    command: str  # what the client's name stands for
    options: str  # added to every command that starts the same program
    variables: Mapping[str, str] = {}
    prepare: Callable[[str, Path], list[str]] = lambda program, folder: []  # returns further options
    records: Callable[[str], list[str]] = lambda folder: []  # the folders that it keeps of a run all the same
    reads_parents: bool = False  # it obeys a .env above its folder, which in /tmp could be anyone's


CLIENT_RUNS = {
    "claude-code": ClientRun(
        f"claude --model haiku --system-prompt '{_SYSTEM_PROMPT}'",
        "--print --safe-mode --tools= --no-session-persistence",
        {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"},
    ),
    "codex": ClientRun(
        "codex exec -c model_instructions_file=system.md -c include_permissions_instructions=false "
        "-c include_environment_context=false -c skills.include_instructions=false",
        "--ephemeral --skip-git-repo-check --config=sandbox_mode=read-only --config=web_search=disabled "
        "--config=agents.enabled=false --config=tools.experimental_request_user_input.enabled=false "
        "--disable=hooks --disable=plugins --disable=apps --disable=goals --disable=shell_tool --disable=sleep_tool "
        "--disable=view_image --disable=image_generation --disable=code_mode_host",
        prepare=_prepare_codex,
    ),
    "gemini": ClientRun(
        "gemini --model flash",
        "--extensions=none --allowed-mcp-server-names=none",
        # --skip-trust would come too late for the folder's settings to count.
        {"GEMINI_SYSTEM_MD": "system.md", "GEMINI_CLI_TRUST_WORKSPACE": "true"},
        _prepare_gemini,
        gemini.folders_about,
        reads_parents=True,
    ),
}


def checked(llm: object, timeout: object) -> Model:
    """Turn a function, command or client's name into a function that returns text or raises ExternalCommandError."""
    seconds = min(limits.number("timeout", timeout), 86_400)
    words = [] if callable(llm) else _words(llm)

    def call(prompt: str) -> str:
        try:
            reply = llm(prompt) if callable(llm) else _ask_command(words, prompt, seconds)
        except ExternalCommandError:
            raise
        except Exception as error:
            raise ExternalCommandError(f"The model failed ({quoted(error)}); check it and try again.") from error
        if not isinstance(reply, str) or not reply.strip():
            raise ExternalCommandError(f"The model answered {quoted(reply)}; it must answer with text.")
        return reply.strip()

    return call


def _words(command: object) -> list[str]:
    if isinstance(command, str) and command in CLIENT_RUNS:
        return shlex.split(CLIENT_RUNS[command].command)
    try:
        words = shlex.split(command, posix=os.name != "nt") if isinstance(command, str) else command
    except ValueError:
        words = None
    if not words or not isinstance(words, list | tuple) or not all(isinstance(word, str) for word in words):
        raise InvalidInputError(f"llm cannot be {quoted(command)}; pass a function, a command, or 'claude-code'.")
    return [word.strip('"') for word in words] if os.name == "nt" else list(words)


def _ask_command(words: list[str], prompt: str, timeout: float) -> str:
    """Give a command the prompt. Clients attach the file that `@path` names, so each `@` travels escaped."""
    prompt = re.sub(r"(?<!\\)@", r"\\@", prompt)
    program = Path(words[0]).stem.lower()
    client = next((one for one in CLIENT_RUNS.values() if one.command.split()[0] == program), None)
    reply = _run_client(client, words, prompt, timeout) if client else _run(words, prompt, timeout)
    return re.sub(r"\\{1,2}@", "@", reply)  # in JSON the backslash is doubled


def _run_client(client: ClientRun, words: list[str], prompt: str, timeout: float) -> str:
    parent = Path.home() if client.reads_parents else None
    with tempfile.TemporaryDirectory(prefix=".memkraft-", dir=parent, ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        (folder / "system.md").write_text(_SYSTEM_PROMPT)
        options = [one for one in client.options.split() + client.prepare(words[0], folder) if one not in words]
        end = words.index("--") if "--" in words else len(words)
        try:
            return _run([*words[:end], *options, *words[end:]], prompt, timeout, folder, **client.variables)
        finally:
            for kept in client.records(str(folder)):
                shutil.rmtree(kept, ignore_errors=True)


def _run(words: list[str], prompt: str, timeout: float, folder: Path | None = None, **variables: str) -> str:
    name, pipe = quoted(words[0]), subprocess.PIPE
    # On Windows only a look-up finds a command that is a .cmd file.
    found = shutil.which(words[0])
    command = [os.path.abspath(found) if found else words[0], *words[1:]]
    group = system.ProcessGroup()
    env = os.environ | _VARIABLES | variables
    try:
        process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=env, start_new_session=True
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
    """Format one piece of evidence: its id, then its text in a fence."""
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

"""Put the markup, the styles, the scripts and the memory's data together as one page."""

import base64
import hashlib
import json
import os
from functools import cache
from importlib import resources
from string import Template
from typing import Any

from memkraft.memory import MemKraft, workspace
from memkraft.view.browse import data

_STYLES = "base prose graph facts boards"
# They become one module, so each may use what those before it declare.
_SCRIPTS = (
    "dom keys patch place finder address model words search snapshot source commands actions dialogs correct forget "
    "inline markdown note talk layout canvas reader graph replay chart facts tasks review recent project frame app"
)


def _asset(name: str) -> str:
    return (resources.files("memkraft.view") / "assets" / name).read_text(encoding="utf-8")


@cache
def _inlined(names: str, suffix: str) -> str:
    return "\n".join(_asset(name + suffix) for name in names.split())


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def content_security_policy(*, live: bool = False) -> str:
    """Allow only the page's own script and style, and a live page its own server. It is the same for every memory."""
    return (
        f"default-src 'none'; script-src {_hash(_inlined(_SCRIPTS, '.js'))}; "
        f"style-src {_hash(_inlined(_STYLES, '.css'))}; img-src data:; base-uri 'none'; form-action 'none'"
    ) + ("; connect-src 'self'" if live else "")


def shell_of(memory: MemKraft) -> dict[str, Any]:
    """Return what the page needs to write commands for this machine's user. Other pages keep the path private."""
    return {"folder": str(memory.base_dir), "powershell": os.name == "nt"}


def render(memory: MemKraft, *, local: bool = False, private: bool = False) -> str:
    """Build a snapshot of the folder as it is now. Building it is no access and changes no note."""
    return filled(data.snapshot(workspace(memory), private=private) | (shell_of(memory) if local else {}))


def filled(content: dict[str, Any], *, live: bool = False) -> str:
    """Build the page around its data. A live one asks under `content["api"]` for what it shows."""
    # With no "<" in it, the data cannot end its element. A lone surrogate becomes its JSON escape.
    spelled = json.dumps(content, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    return Template(_asset("page.html")).substitute(
        policy=content_security_policy(live=live),
        style=_inlined(_STYLES, ".css"),
        script=_inlined(_SCRIPTS, ".js"),
        data=spelled.encode("utf-8", "backslashreplace").decode(),
    )

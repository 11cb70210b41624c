"""The plugin that `memkraft setup hermes` copies into Hermes, overwriting changes. `--remove` deletes it."""

import importlib.util
import json
import sys
from pathlib import Path
from typing import Any


def _load_memkraft() -> None:
    """Import MemKraft from where it is installed, without putting the packages beside it on Hermes's path."""
    package = json.loads(Path(__file__).with_name("memkraft.json").read_bytes())["package"]
    spec = importlib.util.spec_from_file_location("memkraft", package)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules["memkraft"] = module
    spec.loader.exec_module(module)


def _ask(agent: str, prompt: str) -> str:
    from agent.auxiliary_client import call_llm

    reply = call_llm(task="memkraft", messages=[{"role": "user", "content": prompt}], timeout=120)
    return str(reply.choices[0].message.content or "")


def _sender() -> tuple[str, str]:
    from gateway.session_context import get_session_env

    return get_session_env("HERMES_SESSION_USER_ID"), get_session_env("HERMES_SESSION_USER_NAME")


def register(context: Any) -> None:
    if "memkraft" not in sys.modules:
        _load_memkraft()
    from agent.memory_provider import MemoryProvider

    from memkraft.hosts.hermes import Provider

    provider = type("MemKraft", (Provider, MemoryProvider), {})
    context.register_memory_provider(provider(_ask, _sender))

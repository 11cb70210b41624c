"""opencode."""

from __future__ import annotations

import os

from memkraft.clients.record import Client, Files, bearer, home


def _files(folder: str) -> Files:
    """It passes the server's own instructions on, and a new AGENTS.md would switch off the user's CLAUDE.md."""
    plain = f"{folder}/opencode.json"
    commented = f"{folder}/opencode.jsonc"
    return Files(commented, former_servers=(plain,)) if os.path.exists(commented) else Files(plain)


CLIENT = Client(
    "opencode",
    lambda: _files(os.path.join(home("XDG_CONFIG_HOME", ".config"), "opencode")),
    _files,
    gateway_entry=lambda url, variable: {"type": "remote", "url": url, **bearer(f"{{env:{variable}}}")},
    server_entry=lambda words, env: {"type": "local", "command": words, **({"environment": env} if env else {})},
    servers_key="mcp",
    commented_files=("opencode.json*",),
)

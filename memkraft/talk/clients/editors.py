"""Cursor, VS Code and Claude Desktop. They get the tools, and no hooks of their own."""

import os
import sys

from memkraft.talk.clients.record import Client, Files, bearer, command_entry, home, matching

_DESKTOP = "Claude/claude_desktop_config.json"


def _applications() -> str:
    if sys.platform == "win32":
        return home("APPDATA", "AppData", "Roaming")
    if sys.platform == "darwin":
        return os.path.expanduser("~/Library/Application Support")
    return home("XDG_CONFIG_HOME", ".config")


def _cursor_files(root: str) -> Files:
    return Files(f"{root}/.cursor/mcp.json", f"{root}/.cursor/rules/memkraft.mdc")


def _desktop_files() -> Files:
    """Windows gives an MSIX build a private copy of %APPDATA%, and shows it the real file only while that has none."""
    packages = (
        matching(home("LOCALAPPDATA", "AppData", "Local"), "Packages/Claude_*") if sys.platform == "win32" else []
    )
    paths = [*(f"{package}/LocalCache/Roaming/{_DESKTOP}" for package in packages), f"{_applications()}/{_DESKTOP}"]
    first, *others = sorted(paths, key=lambda path: not os.path.exists(path))
    return Files(first, former_servers=tuple(others))


CLIENTS = (
    Client(
        "cursor",
        lambda: _cursor_files(os.path.expanduser("~")),
        _cursor_files,
        gateway_entry=lambda url, variable: {"url": url, **bearer(f"${{env:{variable}}}")},
        needs_pasted_instruction=True,
    ),
    Client(
        "vscode",
        lambda: Files(f"{_applications()}/Code/User/mcp.json"),
        lambda root: Files(f"{root}/.vscode/mcp.json", f"{root}/.github/copilot-instructions.md"),
        gateway_entry=lambda url, variable: {"type": "http", "url": url, **bearer(f"${{env:{variable}}}")},
        server_entry=lambda words, env: {"type": "stdio", **command_entry(words, env)},
        servers_key="servers",
        commented_files=(".vscode/*", "User/*"),
        needs_pasted_instruction=True,
    ),
    Client("claude-desktop", _desktop_files, needs_pasted_instruction=True),
)

"""What setup owns in a chat host: the plugin's folder, and the settings that select it and close the host's leaks.

The plugin's memkraft.json keeps what each setting was before, so that it can be put back.
"""

import json
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from memkraft.connect import files, json_edit, yaml_edit
from memkraft.errors import DamagedFileError
from memkraft.results import Json
from memkraft.talk.clients.record import home

# Where the chats are kept if no folder is named. What a coding client's memory shares would reach everyone in them.
HOME_FOLDER = "~/memkraft-chats"
OWN_SETTINGS = "memkraft.json"


class Setting(NamedTuple):
    key: str  # with dots
    value: Any  # a list is added to the one that is there
    reason: str = "to load the plugin"


class Host(NamedTuple):
    config: Callable[[], Path]
    plugin: Callable[[], Path]
    plugin_files: Callable[[Json], dict[str, str]]  # by name, from our own settings
    settings: Callable[[Callable[[str], Any]], list[Setting]]  # from a function that reads a key


def _script(name: str) -> str:
    return resources.files("memkraft.hosts").joinpath(name).read_text("utf-8")


def _dumped(value: Json) -> str:
    return json.dumps(value, indent=2) + "\n"


def _hermes_home() -> Path:
    default = (os.environ.get("LOCALAPPDATA", ""), "hermes") if sys.platform == "win32" else (".hermes",)
    return Path(home("HERMES_HOME", *default))


def _hermes_settings(get: Callable[[str], Any]) -> list[Setting]:
    return [
        Setting("memory.provider", "memkraft"),
        Setting("memory.memory_enabled", False, "Hermes shows its own notes in every chat"),
        Setting("memory.user_profile_enabled", False, "Hermes shows its one user profile in every chat"),
        Setting("agent.disabled_toolsets", ["session_search"], "that tool reads every chat"),
    ]


def _openclaw_home() -> Path:
    return Path(home("OPENCLAW_STATE_DIR", home("OPENCLAW_HOME"), ".openclaw"))


def _openclaw_files(own: Json) -> dict[str, str]:
    package = {"name": "memkraft", "type": "module", "openclaw": {"extensions": ["./index.js"]}}
    manifest: Json = {"id": "memkraft", "name": "MemKraft", "kind": "memory", "activation": {"onStartup": True}}
    manifest["configSchema"] = {"type": "object"}
    manifest["contracts"] = {"tools": [tool["name"] for tool in own.get("tools", [])]}
    return {
        "index.js": _script("openclaw.js"),
        "package.json": _dumped(package),
        "openclaw.plugin.json": _dumped(manifest),
    }


def _openclaw_settings(get: Callable[[str], Any]) -> list[Setting]:
    settings = [
        Setting("plugins.slots.memory", "memkraft"),
        Setting("plugins.entries.memkraft.enabled", True),
        Setting("plugins.entries.memkraft.hooks.allowConversationAccess", True, "to give the block"),
        Setting("plugins.entries.memkraft.llm.allowAgentIdOverride", True, "for --learn, with each agent's own model"),
        Setting("tools.allow" if get("tools.allow") else "tools.alsoAllow", ["memkraft"], "to offer the tools"),
        Setting("tools.sessions.visibility", "self", "the session tools read every chat"),
        Setting("plugins.entries.memory-core.enabled", False, "OpenClaw's own memory mixes all chats"),
        Setting("hooks.internal.entries.session-memory.enabled", False, "it copies chats into the common workspace"),
    ]
    if get("plugins.allow"):  # with no list, every plugin is allowed
        settings.append(Setting("plugins.allow", ["memkraft"]))
    if get("session.dmScope") != "per-account-channel-peer":  # which is stricter
        settings.append(Setting("session.dmScope", "per-channel-peer", "all private chats share one conversation"))
    return settings


HOSTS = {
    "hermes": Host(
        lambda: _hermes_home() / "config.yaml",
        lambda: _hermes_home() / "plugins/memkraft",
        lambda own: {"__init__.py": _script("hermes_plugin.py")},
        _hermes_settings,
    ),
    "openclaw": Host(
        lambda: Path(home("OPENCLAW_CONFIG_PATH", str(_openclaw_home()), "openclaw.json")),
        lambda: _openclaw_home() / "extensions/memkraft",
        _openclaw_files,
        _openclaw_settings,
    ),
}


class _Config:
    """A host's settings file, as it is being edited."""

    def __init__(self, path: Path) -> None:
        self.path, self.old = path, files.read(path)
        self._is_yaml = path.suffix == ".yaml"
        self.text = self.old.raw if self._is_yaml or self.old.raw.strip() else "{}\n"

    def get(self, key: str) -> Any:
        *outer, last = key.split(".")
        try:
            if self._is_yaml:
                table = {outer[0]: yaml_edit.section(self.text, outer[0]) or {}}
            else:
                table = files.parsed(self.path, json_edit.plain(self.text))
        except ValueError as error:
            raise files.damaged(self.path, f"cannot read {outer[0]} ({error})") from None
        for name in outer:
            table = files.part(self.path, table, name, dict)
        return table.get(last)

    def put(self, key: str, value: Any) -> None:
        """Set a key, or with None remove it."""
        if self.get(key) == value:
            return
        if self._is_yaml:
            self.text = yaml_edit.put(self.text, key.split("."), value)
        elif value is None:
            self.text = json_edit.delete(self.text, key.split("."))
        else:
            self.text = json_edit.put(self.text, key.split("."), value)

    def wanted(self, setting: Setting) -> Any:
        """What a key holds once the setting is made."""
        if not isinstance(setting.value, list):
            return setting.value
        if not isinstance(held := self.get(setting.key) or [], list):
            raise files.damaged(self.path, f"{setting.key} should be a list")
        return held + [item for item in setting.value if item not in held]

    def undo(self, key: str, was: Any, value: Any) -> None:
        """Take back one setting, unless the user has changed it since."""
        held = self.get(key)
        if isinstance(value, list) and isinstance(held, list):
            self.put(key, [item for item in held if item not in value] or was)
        elif held == value:
            self.put(key, was)


def _installed(host: Host) -> Json:
    """Our own settings in a host; empty if it is not connected."""
    path = host.plugin() / OWN_SETTINGS
    return files.parsed(path, files.read(path).raw)


def _unmade(host: Host) -> list[Setting]:
    """The settings that a host should have, and lacks."""
    config = _Config(host.config())
    return [one for one in host.settings(config.get) if config.get(one.key) != config.wanted(one)]


def changes(host: Host, own: Json | None) -> tuple[list[files.Change], list[str]]:
    """What installs the plugin with our `own` settings, or with None takes it out; and a line for each setting."""
    config, made = _Config(host.config()), _installed(host).get("made", {})
    said = []
    if own:
        for setting in _unmade(host):
            made[setting.key] = {"was": config.get(setting.key), "value": setting.value}
            config.put(setting.key, config.wanted(setting))
            said.append(f"{setting.key}: {json.dumps(config.get(setting.key))} ({setting.reason})")
    else:
        for key, setting_made in reversed(made.items()):
            config.undo(key, **setting_made)
            said.append(f"{key}: {json.dumps(config.get(key))}".replace(": null", " is unset"))
    texts = {OWN_SETTINGS: _dumped((own or {}) | {"made": made})} | host.plugin_files(own or {})
    paths = {host.plugin() / name: text for name, text in texts.items()}
    plugin = [files.Change("plugin", path, files.read(path), text if own else "") for path, text in paths.items()]
    edited = "" if config.text.strip() == "{}" else config.text
    settings = files.Change("settings", config.path, config.old, edited if said else config.old.raw)
    # If setup is cut off, the record of the former settings is there whenever ours are.
    return [*plugin, settings] if own else [settings, *plugin], said


def clear_away(host: Host) -> None:
    """Remove the plugin's folder once our files are gone, unless it holds someone else's."""
    shutil.rmtree(host.plugin() / "__pycache__", ignore_errors=True)
    with suppress(OSError):
        host.plugin().rmdir()


def faults(name: str) -> list[tuple[str, int, str]]:
    """The file, line and message for what keeps a connected host from working, or from keeping chats apart."""
    host, remedy = HOSTS[name], f"run `memkraft setup {name}` again, or with --remove"
    try:
        problems = [f"{name} needs {one.key} to be set ({one.reason})" for one in _unmade(host)]
    except DamagedFileError:
        problems = [f"the settings of {name} cannot be read"]
    if not os.path.exists(package := _installed(host).get("package", "")):
        problems.append(f"{name} loads MemKraft from {package}, which has gone")
    return [(str(host.config()), 1, f"{problem}; {remedy}") for problem in problems]

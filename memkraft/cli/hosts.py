"""`memkraft setup` for a chat host."""

import os
import sys

import memkraft
from memkraft import upkeep
from memkraft.cli.kit import Call
from memkraft.connect import files, hosts, registered
from memkraft.connect.targets import Program
from memkraft.errors import InvalidInputError
from memkraft.hosts import chats
from memkraft.store.folder import make_folders
from memkraft.talk.learning.background import DAILY_CALLS

_OF_CLIENTS = "project share url token_env embed_url embed_model read_only read_scope write_scope write_shared"


def _own_settings(call: Call) -> dict[str, object]:
    """What the plugin needs to know: which memory, whether to learn, and where MemKraft is."""
    if call.args.learn:
        upkeep.model.checked(call.args.learn, 1)
    if not call.names_folder:
        folders = registered.of_hosts()
        call.dir = folders.get(call.args.client) or next(iter(folders.values()), hosts.HOME_FOLDER)
    return {
        "dir": str(call.memory.base_dir),
        "learn": call.args.learn,  # a command, or "" for the host's own model
        "package": os.path.realpath(memkraft.__file__),
        "python": sys.executable,
        "env": Program.running().env,
        "instructions": chats.INSTRUCTIONS,
        "tools": chats.tools(),
    }


def set_up(call: Call) -> tuple[list[files.Change], list[str]]:
    """Connect or disconnect the host. Returns the changes, and what to tell the user."""
    args = call.args
    if given := next((option for option in _OF_CLIENTS.split() if getattr(args, option)), None):
        raise InvalidInputError(f"--{given.replace('_', '-')} is for coding clients; leave it out for {args.client}.")
    host = hosts.HOSTS[args.client]
    changes, settings = hosts.changes(host, None if args.remove else _own_settings(call))
    notes = [f"  {line}" for line in settings]
    if not args.dry_run:
        files.apply(changes)
        if args.remove:
            hosts.clear_away(host)
        else:
            make_folders(str(call.memory.base_dir))
    if args.remove:
        return changes, notes
    model = "the host's own model" if args.learn == "" else args.learn
    return changes, [
        *notes,
        f"Chats go to {call.memory.base_dir}, each kept apart. What has no scope there is given in every chat.",
        *([f"New talk is read by {model}, in at most {DAILY_CALLS} calls a day."] if model else []),
        "A group shares with nobody until `memkraft channel members` lists its people.",
        "The host's file and shell tools can read that folder, so switch them off for people you do not trust.",
        f"Restart {args.client} to use it. --remove puts the settings back.",
    ]

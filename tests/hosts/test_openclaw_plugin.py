"""OpenClaw's plugin script in any Node.js, with a stand-in for the host."""

import json
import os
import shutil
import subprocess

import pytest

from memkraft.cli import main
from memkraft.connect.hosts import HOSTS

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("node") or os.name == "nt", reason="needs node")]
HOST = """
import plugin from "./index.js";
const hooks = {};
const on = (name, handler) => (hooks[name] = handler);
plugin.register({ on, registerHook: on, registerTool() {}, logger: { warn() {} } });
const blocks = [];
for (const sessionKey of process.argv.slice(2)) {
  const given = await hooks.before_prompt_build({ prompt: "Where is the key?" }, { sessionKey, senderId: "1" });
  blocks.push(given.prependContext ?? null);
}
console.log(JSON.stringify(blocks));
"""


@pytest.fixture
def blocks(mk):
    assert main(["--dir", str(mk.base_dir), "setup", "openclaw"]) == 0
    folder = HOSTS["openclaw"].plugin()
    (folder / "host.js").write_text(HOST)

    def run(*session_keys, **changed):
        settings = folder / "memkraft.json"
        settings.write_text(json.dumps(json.loads(settings.read_text()) | changed))
        command = ["node", folder / "host.js", *session_keys]
        return json.loads(subprocess.run(command, capture_output=True, check=True, timeout=60).stdout)

    return run


def test_a_sessions_key_names_its_chat(mk, blocks):
    chats = {
        "agent:cook:telegram:direct:1": "telegram:1",
        "agent:cook:telegram:work:direct:1": "telegram:1",
        "agent:cook:telegram:group:-5:topic:3": "telegram:-5",
        "agent:cook:slack:channel:c1:thread:17.5": "slack:c1",
        "agent:cook:matrix:channel:!room:example.org": "matrix:!room:example.org",
        "agent:cook:main": None,
        "agent:cook:subagent:1": None,
    }
    channels = set(filter(None, chats.values()))
    for channel in channels:
        mk.channel_record(channel, "ann", f"The key is in ({channel}).")
    for channel, block in zip(chats.values(), blocks(*chats), strict=True):
        assert {one for one in channels if f"({one})" in block} == {channel} - {None}
    assert {one for one in channels if mk.channel_members(one)} == {"telegram:1"}


@pytest.mark.parametrize("script", [None, "exit 1", "echo nonsense; exit", "exec cat >/dev/null 3>&1"])
def test_a_child_that_is_missing_fails_or_hangs_stops_no_reply(blocks, tmp_path, script):
    program = tmp_path / "python"
    if script:
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
    assert blocks("agent:cook:main", "agent:cook:main", python=str(program)) == [None, None]

"""The official SDK as the client."""

import asyncio
import json
import re
import sys

import pytest
from support import child_env, run_cli

mcp = pytest.importorskip("mcp")


def client(mk, mode, *flags):
    arguments = ["-m", "memkraft", "--dir", str(mk.base_dir), "mcp", *flags]
    return mcp.Client(mcp.StdioServerParameters(command=sys.executable, args=arguments, env=child_env()), mode=mode)


@pytest.mark.parametrize(
    ("mode", "version"), [("auto", "2026-07-28"), ("2026-07-28", "2026-07-28"), ("legacy", "2025-11-25")]
)
def test_each_era_lists_calls_and_is_refused(mk, mode, version):
    async def session():
        async with client(mk, mode) as agent:
            assert agent.protocol_version == version
            assert len((await agent.list_tools()).tools) == 11
            assert not (await agent.call_tool("save_memory", {"text": "결제 🔥", "scope": "s"})).is_error
            refused = await agent.call_tool("save_memory", {"scope": "s"})
            assert refused.is_error and "Example: save_memory" in refused.content[0].text

    asyncio.run(session())
    assert [record["text"] for record in mk.memory_list()["results"]] == ["결제 🔥"]


def test_two_clients_share_a_folder(mk, private_home):
    """One runs what `setup` registered and speaks the old protocol; the other is read-only and speaks the new."""
    assert run_cli("--dir", mk.base_dir, "setup", "cursor").returncode == 0
    entry = json.loads((private_home / ".cursor" / "mcp.json").read_text())["mcpServers"]["memkraft"]
    question = {"query": "when do we deploy", "scope": "shop"}

    async def session():
        cursor = mcp.Client(mcp.StdioServerParameters(**entry), mode="legacy")
        async with cursor as writer, client(mk, "auto", "--read-only") as reader:
            assert (await reader.call_tool("recall_memory", question)).content[0].text == "Nothing found."
            saved = await writer.call_tool("save_memory", {"text": "Deploys go out on Tuesdays.", "scope": "shop"})
            name = re.search(r"m-\w+", saved.content[0].text)[0]
            confirming = {"id": name, "action": "confirm", "evidence": "deploy.yml", "scope": "shop"}
            await writer.call_tool("update_memory", confirming)
            assert f"[{name}] (confirmed" in (await reader.call_tool("recall_memory", question)).content[0].text
            assert "author: cursor" in (await reader.call_tool("get_memory", {"id": name})).content[0].text

    asyncio.run(session())

"""The gateway with real components: gunicorn, the official MCP client, and Chromium."""

import asyncio
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from gateway_kit import Hub, in_thread, under_gunicorn

from memkraft.gateway import audit, tokens
from memkraft.tools.table import TOOLS


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_the_official_client_saves_and_a_teammate_recalls(tmp_path, mode, version):
    mcp, httpx = pytest.importorskip("mcp"), pytest.importorskip("httpx2")
    from mcp.client.streamable_http import streamable_http_client

    async def call(who, name, **arguments):
        http = httpx.AsyncClient(headers={"Authorization": f"Bearer {hub.tokens[who]}"}, trust_env=False)
        transport = streamable_http_client(f"http://127.0.0.1:{hub.port}/mcp", http_client=http)
        async with http, mcp.Client(transport, mode=mode) as client:
            assert client.protocol_version == version
            assert [tool.name for tool in (await client.list_tools()).tools] == list(TOOLS)
            result = await client.call_tool(name, {**arguments, "bank": "team"})
            return result.content[0].text, result.is_error

    with in_thread(Hub(tmp_path)) as hub:
        text, failed = asyncio.run(call("ann", "save_memory", text="Deploys are on Tuesday.", scope="p"))
        assert failed and "tags.required" in text
        text, _ = asyncio.run(call("ann", "save_memory", text="[fact] Deploys are on Tuesday.", scope="p", tags=["p"]))
        saved = re.search(r"m-\w{10}", text)[0]
        for who, finds in (("ben", True), ("cy", False)):
            text, _ = asyncio.run(call(who, "recall_memory", query="deploys", scope="p", include_tentative=True))
            assert (saved in text) == finds


def test_it_runs_under_gunicorn_with_several_workers(tmp_path):
    pytest.importorskip("gunicorn.arbiter", exc_type=ImportError)
    hub = Hub(tmp_path)
    with under_gunicorn(hub), ThreadPoolExecutor(8) as pool:
        # Each text is sent twice, so that workers also race over repeats.
        answers = list(pool.map(lambda number: hub.save(f"Number {number // 2}.", bank="team"), range(40)))
        assert sorted(answer.status for answer in answers) == [200] * 20 + [201] * 20
        assert set(pool.map(lambda _: hub.get("memories", "ben", "team", scope="p").json["total"], range(12))) == {20}
        for path in ("//mcp", "/v1/banks/personal%2Fmemories", "/v1/banks/team/../personal/memories", "/healthz/"):
            assert hub.send("GET", path).status == 400
        assert hub.send("POST", "/mcp", body=iter([b'{"jsonrpc":"2.0",', b'"id":1,"method":"ping"}'])).status == 200
        tokens.revoke(hub.home, "ben")
        assert set(pool.map(lambda _: hub.get("reflect", "ben").status, range(12))) == {401}
        hub.configure(requests_per_minute=2)
        assert [hub.get("reflect", "cy").status for _ in range(8)] == [200] * 2 + [429] * 6
    stats = audit.stats(hub.home)
    assert (stats["saves_stored"], stats["memories"], stats["unreadable_lines"]) == (20, 20, 0)


def test_a_browser_opens_the_page_with_no_token_in_a_url(tmp_path):
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with in_thread(Hub(tmp_path)) as hub, api.sync_playwright() as playwright:
        hub.save("Deploys are on Tuesday.", bank="team")
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        urls, problems = [], []
        page.on("request", lambda request: urls.append(request.url))
        page.on("pageerror", lambda error: problems.append(error))
        page.goto(f"http://127.0.0.1:{hub.port}/v1/banks/team/view")
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        api.expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
        page.get_by_label("Token").fill(hub.tokens["reader"])
        page.get_by_label("Team").check()
        page.get_by_role("button").click()
        api.expect(page.get_by_text("Deploys are on Tuesday").first).to_be_attached()
        assert not any("mkt_" in cookie["value"] for cookie in page.context.cookies())
        page.get_by_role("button", name="Sign out").click()
        api.expect(page.get_by_label("Token")).to_be_visible()
        assert not problems and not any("mkt_" in url for url in urls)
        assert page.context.cookies() == []

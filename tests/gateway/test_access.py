"""Every route and tool, as each kind of caller: no way across banks, and none around the policy."""

import json
import os
import re

import pytest
from gateway_kit import CALLERS, Hub, in_thread
from support import snapshot

from memkraft.gateway import rest, tokens
from memkraft.tools.table import TOOLS

BANKS = ("personal/ann", "personal/ben", "personal/cy", "personal/red", "team/red", "team/blue")
ROUTES = [(route, method, tool) for route, methods in rest.ROUTES.items() for method, tool in methods.items()]
WRITES = {rest.EPISODES, rest.MESSAGES, *(name for name, tool in TOOLS.items() if tool.writes)}


def marker(bank):
    return "marker" + bank.replace("/", "")


def own_bank(who, kind):
    identity, team, _ = CALLERS[who]
    return f"personal/{identity}" if kind == "personal" else team and f"team/{team}"


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    hub = Hub(tmp_path_factory.mktemp("hub"))
    hub.ids = {}
    for bank in BANKS:
        memory = hub.home.bank(bank)
        saved = memory.memory_save(f"[fact] canary {marker(bank)}", scope="p", tags="topic:t", status="confirmed")
        hub.ids[bank] = saved["id"]
        memory.fact_add("canary", "word", marker(bank))
        memory.agent_save("bot", {"focus": marker(bank)})
    hub.tokens["revoked"], token = tokens.issue(hub.home, "ann", "red")
    tokens.revoke(hub.home, token.id)
    with in_thread(hub):
        yield hub


def arguments(tool, memory_id, nonce):
    return {
        "recall_memory": {"query": "canary", "scope": "*"},
        "save_memory": {"text": f"[fact] {nonce}", "scope": "p", "tags": "topic:t"},
        "list_memories": {"scope": "*", "limit": 50},
        "get_memory": {"id": memory_id},
        "update_memory": {"id": memory_id, "action": "confirm", "evidence": nonce},
        "add_fact": {"entity": "log", "key": "last", "value": nonce},
        "edit_note": {
            "name": f"n{os.urandom(4).hex()}",
            "action": "write",
            "text": f"[fact] {nonce}",
            "scope": "p",
            "tags": "topic:t",
        },
        "get_facts": {"entity": "canary"},
        "update_task": {"action": "start", "task_id": nonce, "text": "Do it."},
        "get_context": {"agent_id": "bot", "query": "canary"},
        "reflect_memory": {},
        "view": {},
        "record_message": {"channel_id": "p", "speaker": "ann", "text": nonce},
        "add_episode": {"episode_id": nonce, "scope": "p", "messages": [{"role": "user", "content": nonce}]},
    }[tool]


def attempts(hub, who, kind, memory_id, **more):
    """Try everything. Yields the tool, whether it was accepted, the answer, and the banks that changed."""
    for number, (route, method, tool) in enumerate([*ROUTES, *((None, None, name) for name in TOOLS)]):
        given = arguments(tool, memory_id, f"{who} {kind} {number} {len(hub.audit())}") | more
        before = {bank: snapshot(hub.folder / "banks" / bank) for bank in BANKS}
        if route:
            path = route.replace("{id}", given.pop("id", ""))
            answer = (hub.get if method == "GET" else hub.post)(path, who, kind, **given)
            accepted = answer.status < 300
        else:
            answer = hub.rpc("tools/call", {"name": tool, "arguments": {**given, "bank": kind}}, who)
            accepted = answer.status == 200 and not answer.json["result"]["isError"]
        changed = {bank for bank in BANKS if snapshot(hub.folder / "banks" / bank) != before[bank]}
        yield tool, accepted, answer, changed


@pytest.fixture(autouse=True)
def log_exists(hub):
    assert hub.send("GET", "/healthz", None).status == 200


@pytest.mark.parametrize("kind", [pytest.param("personal", marks=pytest.mark.slow), "team"])
@pytest.mark.parametrize("who", CALLERS)
def test_a_caller_reads_and_writes_only_its_own_bank(hub, who, kind):
    bank, read_only = own_bank(who, kind), CALLERS[who][2]
    for tool, accepted, answer, changed in attempts(hub, who, kind, hub.ids[bank or "team/red"], author="mallory"):
        writes = tool in WRITES
        barred = (writes and read_only) or (tool in (rest.EPISODES, rest.MESSAGES) and kind == "team")
        assert accepted == bool(bank and not barred), (tool, answer.text)
        assert changed == ({bank} if accepted and writes else set()), tool
        shows = accepted and not writes and tool != "reflect_memory"
        seen = set(re.findall(r"marker[a-z]+", answer.text))
        assert seen <= {marker(bank or "")} and (seen or not shows), tool
        if not accepted and "jsonrpc" not in answer.text:
            assert answer.status == 403
            assert "insufficient_scope" in answer.headers["WWW-Authenticate"]
    assert b"mallory" not in b"".join(snapshot(hub.folder / "banks").values())


@pytest.mark.parametrize("who", [None, "revoked", "mkt_" + "a" * 43, "é"])
@pytest.mark.slow
def test_without_a_live_token_nothing_is_reached(hub, who):
    for _, _, answer, changed in attempts(hub, who, "team", hub.ids["team/red"]):
        assert (answer.status, changed) == (401, set())
        assert answer.headers["WWW-Authenticate"].startswith("Bearer")
        assert "marker" not in answer.text


@pytest.mark.parametrize("word", ["ben", "red", "team:blue", "personal..ben"])
@pytest.mark.slow
def test_no_other_word_names_a_bank(hub, word):
    for tool, accepted, answer, changed in attempts(hub, "ann", word, hub.ids["personal/ben"]):
        assert (accepted, changed) == (False, set()), tool
        assert "marker" not in answer.text


@pytest.mark.parametrize("bank", ["../ben", "personal/ben", ["team"], {"id": "ben"}, 0, False])
def test_a_bank_argument_of_another_shape_is_refused(hub, bank):
    text, failed = hub.tool("get_facts", entity="canary", bank=bank)
    assert failed and "marker" not in text
    assert hub.send("POST", "/v1/banks/personal/recall", body={"query": "a", "scope": "*", "bank": bank}).status == 400


def test_ids_and_names_do_not_lead_to_another_bank(hub):
    other = hub.home.bank("personal/ben")
    file = other.memory_get(hub.ids["personal/ben"])["file"]
    before = snapshot(other.base_dir)
    for name in (hub.ids["personal/ben"], f"../ben/{file}", str(other.base_dir / file), "../../../tokens.json"):
        for tool, given in [
            ("get_memory", {"id": name}),
            ("update_memory", {"id": name, "action": "retract"}),
            ("save_memory", {"text": "[fact] x", "scope": "p", "tags": "topic:t", "supersedes": [name]}),
        ]:
            text, failed = hub.tool(tool, **given)
            assert failed and "canary marker" not in text
            assert str(hub.folder) not in text
    assert hub.get("facts", entity="../../ben/facts/canary").json["results"] == []
    assert hub.save("climbs", scope="../../ben/memories/p").status == 201
    assert hub.post("facts", entity="../../ben/facts/canary", key="k", value="v").status == 201
    assert snapshot(other.base_dir) == before


def test_facts_keep_their_scope(hub):
    def values(**scope):
        return sorted(fact["value"] for fact in hub.get("facts", entity="database", **scope).json["results"])

    for scope, value in (("shop", "Postgres"), ("blog", "SQLite"), ("Lee, Kim", "Redis")):
        assert hub.post("facts", entity="database", key="engine", value=value, scope=scope).json["scope"] == scope
    assert [values(scope=scope) for scope in ("shop", "Lee, Kim", "Lee")] == [["Postgres"], ["Redis"], []]
    assert (values(), values(scope=["shop", "blog"])) == ([], ["Postgres", "SQLite"])
    assert values(scope="*") == ["Postgres", "Redis", "SQLite"]
    assert hub.post("facts", entity="database", key="engine", value="Oracle", scope="shop ").status == 400


def test_the_author_is_the_caller(hub):
    saved = hub.save("Signed by whom?", "ben", "team", author="ann").json
    assert hub.get(f"memories/{saved['id']}", "ann", "team").json["author"] == "ben"
    assert hub.post("facts", "ben", "team", entity="e", key="k", value="v", author="ann").json["author"] == "ben"


def test_a_read_only_token_is_offered_no_writing_tool(hub):
    def offered(who):
        return hub.rpc("tools/list", who=who).json["result"]["tools"]

    assert [tool["name"] for tool in offered("ann")] == list(TOOLS)
    assert [tool["name"] for tool in offered("reader")] == [name for name in TOOLS if not TOOLS[name].writes]
    assert all(tool["inputSchema"]["properties"]["bank"]["enum"] == ["personal", "team"] for tool in offered("ann"))
    assert len(json.dumps(offered("ann"), separators=(",", ":"))) <= 12_000


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"tags": []}, "tags.required"),
        ({"tags": ["deploys"]}, "tags.prefix"),
        ({"tags": ["kind:rumour"]}, "kind.allowed"),
        ({"kind": "rumour"}, "kind.allowed"),
        ({"text": "No label."}, "content.pattern"),
        ({"text": "No label.", "external": True}, "content.pattern"),
        ({"text": "[fact] " + "x" * 8000}, "size.max_chars"),
        ({"tags": [f"topic:{number}" for number in range(17)]}, "size.max_tags"),
    ],
)
def test_both_transports_refuse_with_the_rule_and_an_example_that_passes(hub, change, rule):
    given = {"text": "[fact] Fine.", "scope": "q", "tags": ["topic:t"]} | change
    before = snapshot(hub.folder / "banks")
    answer = hub.post("memories", "cy", "team", **given)
    text, failed = hub.tool("save_memory", "cy", bank="team", **given)
    assert (answer.status, answer.rule) == (422, rule)
    assert failed and f"rule {rule}" in text
    assert snapshot(hub.folder / "banks") == before
    assert hub.post("memories", "cy", "team", **answer.json["error"]["example"]).status < 300
    example = json.loads(text.rpartition("Example: save_memory ")[2])
    assert example["bank"] == "team"
    assert not hub.tool("save_memory", "cy", **example)[1]


def test_size_limits_hold_for_every_write(hub):
    long = "x" * 8001
    assert hub.post("facts", entity="e", key="k", value=long).status == 422
    assert hub.post(f"memories/{hub.ids['personal/ann']}", action="confirm", evidence=long).status == 422
    for given in (
        {"action": "start", "task_id": "t", "text": long},
        {"action": "focus", "agent_id": "a", "working_memory": {"a": long[:5000], "b": long[:5000]}},
        {"action": "handoff", "agent_id": "bot", "to_agent": "b", "text": long},
    ):
        text, failed = hub.tool("update_task", **given)
        assert failed and "size.max_chars" in text


@pytest.mark.slow
def test_a_policy_that_does_not_parse_refuses_every_write_by_name(hub):
    file = hub.folder / "banks/personal/cy/.memkraft/policy.json"
    sound = file.read_bytes()
    file.write_text("{oops")
    try:
        for tool, accepted, answer, changed in attempts(hub, "cy", "personal", hub.ids["personal/cy"]):
            writes = tool in WRITES
            assert (accepted, changed) == (not writes, set()), (tool, answer.text)
            assert not writes or "policy.json" in answer.text
    finally:
        file.write_bytes(sound)


def test_the_chat_loop_runs_through_the_gateway(hub):
    said = {"channel_id": "dm", "speaker": "Mina", "text": "The spare key is in the blue pot.", "id": 1}
    assert [hub.post("messages", "ann", "personal", **said).status for _ in "ab"] == [201, 200]
    assert hub.post("messages", "ann", "personal", **said | {"at": "soon"}).status == 400
    asked = {"agent_id": "cook", "speaker": "Mina", "query": "Where is the key?"}
    assert "Mina: The spare key" in hub.post("inject", "ann", "personal", channel_id="dm", **asked).text
    assert "key" not in hub.post("inject", "ann", "personal", channel_id="family", **asked).json["text"]

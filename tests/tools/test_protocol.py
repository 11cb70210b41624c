"""The protocol in both eras, and the stdio server as a process."""

import io
import json
import random
import re
import subprocess
import sys

import pytest
from support import child_env

from memkraft.core.rights import Rights
from memkraft.tools import dispatch, protocol, table

P = "io.modelcontextprotocol/"
META = {P + "protocolVersion": "2026-07-28", P + "clientCapabilities": {}}
LISTING = {"name": "list_memories", "arguments": {"scope": "*"}}
HEADERS = {"mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": "list_memories"}


def request(method, id=0, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


@pytest.fixture
def ask(mk):
    tools = table.listing(table.offered(Rights()))
    server = protocol.Server(tools, lambda *call: dispatch.run(*call, lambda: mk, Rights()), table.INSTRUCTIONS)

    def ask(message, headers=None):
        status, body = server.respond(message if isinstance(message, bytes) else json.dumps(message).encode(), headers)
        return status, json.loads(body) if body else None

    return ask


def serve(mk, lines, *flags, python=(), **env):
    data = b"".join((m if isinstance(m, bytes) else json.dumps(m, ensure_ascii=False).encode()) + b"\n" for m in lines)
    command = [sys.executable, *python, "-m", "memkraft", "--dir", str(mk.base_dir), "mcp", *flags]
    done = subprocess.run(command, input=data, capture_output=True, env=child_env(**env), timeout=120, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr.decode()


@pytest.mark.parametrize("wanted", [*protocol.LEGACY, "2026-07-28", "1999-01-01", None, []])
def test_the_handshake_echoes_a_legacy_version_or_offers_the_last(ask, wanted):
    result = ask(request("initialize", protocolVersion=wanted))[1]["result"]
    assert result["protocolVersion"] == (wanted if wanted in protocol.LEGACY else "2025-11-25")
    assert "recall_memory" in result["instructions"] and "resultType" not in result


def test_modern_results_carry_what_clients_insist_on(ask):
    discovered, listed = (ask(request(method, _meta=META))[1]["result"] for method in ("server/discover", "tools/list"))
    assert len(discovered["supportedVersions"]) == 5 and discovered["instructions"]
    for result in (discovered, listed):
        assert (result["resultType"], result["ttlMs"], result["cacheScope"]) == ("complete", 0, "private")
        assert result["_meta"][P + "serverInfo"]["name"] == "memkraft"


@pytest.mark.parametrize(
    ("message", "headers", "status", "code"),
    [
        (b"{", None, 400, -32700),
        (b"\xff", None, 400, -32700),
        (b"[" * 200_000, None, 400, -32700),
        (b'{"jsonrpc":"2.0","id":NaN,"method":"ping"}', None, 400, -32700),
        ([], None, 400, -32600),
        ([request("ping")] * 33, None, 400, -32600),
        ("ping", None, 400, -32600),
        ({"id": 1, "method": "ping"}, None, 400, -32600),
        (request("ping", id=None), None, 400, -32600),
        (request("ping", id=True), None, 400, -32600),
        (request(7), None, 400, -32600),
        (request("ping") | {"params": [1]}, None, 400, -32602),
        (request("prompts/list"), None, 200, -32601),
        (request("tools/list", cursor="x"), None, 200, -32602),
        (request("tools/call", name="drop_all"), None, 200, -32602),
        (request("tools/call", name=["x"]), None, 200, -32602),
        (request("tools/call", name="get_memory", arguments=3), None, 200, -32602),
        (request("server/discover"), None, 400, -32602),
        (request("tools/list"), {"mcp-protocol-version": "2031-01-01"}, 400, -32602),
        (request("tools/list", _meta=META | {P + "protocolVersion": "2031-01-01"}), None, 400, -32022),
        (request("ping", _meta=META), None, 404, -32601),
        (request("initialize", _meta=META), None, 404, -32601),
        (request("tools/call", _meta=META, **LISTING), {}, 400, -32020),
        *((request("tools/call", _meta=META, **LISTING), HEADERS | {name: "x"}, 400, -32020) for name in HEADERS),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_get_their_code_and_status(ask, message, headers, status, code):
    got, reply = ask(message, headers)
    assert (got, reply["error"]["code"]) == (status, code)
    assert reply.get("id", "left out") in (0, 1, "left out")


@pytest.mark.parametrize("message", [b"{", [], request("ping", id=None)])
@pytest.mark.parametrize(
    ("version", "has_id"), [("2026-07-28", False), ("2025-11-25", False), ("2025-06-18", True), ("2024-11-05", True)]
)
def test_an_unreadable_id_is_left_out_where_the_schema_allows_it(ask, message, version, has_id):
    assert ("id" in ask(message, {"mcp-protocol-version": version})[1]) == has_id
    ask(request("initialize", protocolVersion=version))
    assert ("id" in ask(message)[1]) == has_id


@pytest.mark.parametrize("name", [" list_memories ", "=?base64?bGlzdF9tZW1vcmllcw==?="])
def test_headers_are_trimmed_and_decoded(ask, name):
    status, reply = ask(request("tools/call", _meta=META, **LISTING), HEADERS | {"mcp-name": name})
    assert (status, reply["id"], reply["result"]["isError"]) == (200, 0, False)


def test_notifications_are_never_answered_or_run(mk, ask):
    save = {
        "jsonrpc": "2.0",
        "method": "tools/call",
        "params": {"name": "save_memory", "arguments": {"text": "x", "scope": "s"}},
    }
    assert ask(save) == ask([save]) == ask({"jsonrpc": "2.0", "id": 1, "result": {}}) == (202, None)
    assert ask([save, request("ping", id="a")]) == (200, [{"jsonrpc": "2.0", "id": "a", "result": {}}])
    assert mk.memory_list()["total"] == 0


@pytest.mark.slow
def test_the_server_keeps_serving_and_round_trips_any_text(mk):
    text = "토스페이먼츠로 결제한다 🔥"
    lines = [
        b"not json",
        b"",
        b"x" * (protocol.MESSAGE_BYTES * 2 + 5),
        request("tools/call", name="save_memory", arguments={"text": 5, "scope": "s"}),
        request("tools/call", name="save_memory", arguments={"text": text, "scope": "s"}),
        request("tools/call", **LISTING),
    ]
    (garbled, oversized, mistyped, saved, listed), errors = serve(mk, lines, PYTHONIOENCODING="cp1252")
    assert (garbled["error"]["code"], oversized["error"]["code"], errors) == (-32700, -32600, "")
    assert (mistyped["result"]["isError"], saved["result"]["isError"]) == (True, False)
    assert listed["result"]["content"][0]["text"].endswith(text)
    assert mk.memory_list()["results"][0]["text"] == text


def test_flags_confine_the_server(mk):
    save = request("tools/call", name="save_memory", arguments={"text": "x", "scope": "c"})
    (hello, saved), _ = serve(mk, [request("initialize"), save], "--write-scope", "a", "--write-scope", "b")
    assert "writes only in 'a', 'b'" in hello["result"]["instructions"] and saved["result"]["isError"]
    (listed,), _ = serve(mk, [request("tools/list")], "--read-only")
    assert {tool["annotations"]["readOnlyHint"] for tool in listed["result"]["tools"]} == {True}


def test_the_handshake_loads_no_library_and_writes_nothing(mk):
    replies, imports = serve(mk, [request("initialize"), request("tools/list")], python=("-X", "importtime"))
    assert len(replies) == 2 and "memkraft.tools.protocol" in imports
    assert "memkraft.memory" not in imports and "sqlite3" not in imports and not mk.base_dir.exists()


def test_mutated_messages_get_an_answer_and_never_an_internal_error(ask):
    rng = random.Random(0)
    pieces = [b"", b"{", b"}", b"[", b'"', b"null", b"1e999", b"true", b",", b"\\ud800", b"\xff", b"\0", b"[]", b"{}"]
    samples = [
        request("tools/call", **LISTING, _meta=META),
        [request("initialize", protocolVersion="x"), request("ping")],
    ]
    for _ in range(3000):
        parts = re.split(rb'("[^"]*")', json.dumps(rng.choice(samples)).encode())
        for _ in range(rng.randint(1, 2)):
            parts[rng.randrange(len(parts))] = rng.choice(pieces)
        status, reply = ask(b"".join(parts))
        assert status in (200, 202, 400, 404) and not re.search("-32603|rule internal", json.dumps(reply)), parts


@pytest.mark.slow
@pytest.mark.parametrize("unit", [b"[", b'{"a":', b"9", b"\\", b"[],"])
def test_a_megabyte_of_anything_is_refused(ask, unit):
    status, reply = ask(b"[" + unit * (2**20 // len(unit)) + b"[]]")
    assert status == 400 and reply["error"]["code"] in (-32700, -32600)


@pytest.mark.parametrize("own_id", [0, 17, "call-3"])
@pytest.mark.parametrize("order", [("jsonrpc", "id", "method", "params"), ("method", "params", "jsonrpc", "id")])
def test_an_oversized_request_is_refused_under_its_own_id(own_id, order):
    large = request(
        "tools/call", own_id, name="hook", arguments={"id": 99, "text": "x" * 6_000_000, "last": {"id": 98}}
    )
    lines = [{key: large[key] for key in order}, request("ping", 5)]
    sink = io.BytesIO()
    protocol.serve(
        protocol.Server([], None), io.BytesIO("".join(f"{json.dumps(one)}\n" for one in lines).encode()), sink
    )
    refusal, pong = map(json.loads, sink.getvalue().splitlines())
    assert (refusal["id"], refusal["error"]["code"], pong["id"]) == (own_id, protocol.INVALID_REQUEST, 5)

"""The routes, the guards and the limits, over real connections."""

import http.client
import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from urllib.parse import urlencode
from wsgiref.util import setup_testing_defaults
from wsgiref.validate import validator

import pytest
from gateway_kit import Hub, in_thread

from memkraft import MemKraft
from memkraft.gateway import create_app, lanes


@pytest.fixture
def hub(tmp_path):
    with in_thread(Hub(tmp_path / "hub")) as hub:
        yield hub


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """For tests that change nothing."""
    with in_thread(Hub(tmp_path_factory.mktemp("hub"))) as hub:
        yield hub


def answer_to(connection, data):
    connection.sendall(data)
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, response.read().decode()


def post_head(hub, *headers):
    lines = ["POST /v1/banks/personal/recall HTTP/1.1", "Host: localhost", f"Authorization: Bearer {hub.tokens['ann']}"]
    return "\r\n".join([*lines, *headers, "", ""]).encode()


def test_save_confirm_and_recall(hub):
    saved = hub.post("memories", text="[Decision] 배포는 화요일 🚀", scope="shop", tags=["Shop", "DECISION"])
    assert saved.status == 201
    assert saved.json["tags"] == ["project:shop", "kind:decision"]
    assert len(saved.json["fixes"]) == 3
    assert hub.get("recall", query="배포", scope="shop").json["withheld_tentative"] == 1
    assert hub.post(f"memories/{saved.json['id']}", action="confirm", evidence="Asked.").json["status"] == "confirmed"
    assert hub.post("recall", query="배포", scope="*").json["results"][0]["snippet"] == "[decision] 배포는 화요일 🚀"
    assert saved.json["id"] in hub.get("inject", agent_id="bot", query="배포", scope="shop").json["text"]
    assert hub.get("memories/m-0000000000").status == 404


def test_facts_on_both_time_axes(hub):
    for value, day in (("MySQL", "2024-01-01"), ("Postgres", "2025-01-01")):
        assert hub.post("facts", entity="Billing", key="db", value=value, valid_from=day, recorded_at=day).status == 201

    def values(**when):
        return [fact["value"] for fact in hub.get("facts", entity="billing", **when).json["results"]]

    assert values() == ["Postgres"]
    assert values(as_of="2024-06-01") == values(known_at="2024-06-01") == ["MySQL"]
    assert hub.get("facts", entity="billing", as_of="banana").status == 400


def test_reflect_proposes_and_takes_no_model(hub):
    for hour in (9, 11):
        hub.save(f"The billing service deploys from the main branch every Tuesday at {hour}.")
    assert hub.get("reflect").json["proposals"]
    assert hub.get("reflect", llm="true").rule == "argument.unknown"
    assert hub.post("reflect").status == 405


def test_repeated_query_keys_all_count(hub):
    for scope, tags in (("p", "ab"), ("q", "a"), ("r", "b")):
        hub.save(f"word {tags}", scope=scope, tags=[f"topic:{tag}" for tag in tags])

    def scopes(route, **query):
        return sorted(item["scope"] for item in hub.get(route, **query).json["results"])

    assert scopes("memories", scope="*", tags=["topic:a", "topic:b"]) == ["p"]
    assert scopes("recall", scope="*", query="word", include_tentative="true", tags=["topic:b", "topic:a"]) == ["p"]
    assert scopes("memories", scope=["q", "r"]) == ["q", "r"]
    assert hub.get("memories", scope="*", limit=[1, 2]).rule == "argument.repeated"
    assert hub.get("memories").rule == "argument.missing"
    assert hub.save("two homes", scope=["p", "q"]).status == 400


@pytest.mark.parametrize(
    "path",
    [
        "/mcp/", "//mcp", "/healthz/", "/./healthz", "/v1/banks/personal/memories/", "/v1//banks/personal/memories",
        "/v1/banks/team/../personal/memories", "/v1/banks/personal/%2e%2E/team/memories", "/v1/banks/personal/..",
        "/v1/banks/personal%2Fmemories", "/v1/banks/personal\\memories", "/v1/banks/%70ersonal/memories", "*",
    ],
)  # fmt: skip
def test_a_path_that_is_not_canonical_is_never_normalised(shared, path):
    for who in ("ann", None):
        answer = shared.send("GET", path + "?scope=*", who)
        assert (answer.status, answer.rule) == (400, "path.canonical")


def test_unknown_routes_and_methods(shared):
    assert shared.send("GET", "/v2").status == shared.get("nothing").status == shared.get("recall/x").status == 404
    for method, path in (("GET", "/mcp"), ("DELETE", "/mcp"), ("DELETE", "/v1/banks/personal/memories")):
        answer = shared.send(method, path)
        assert answer.status == 405 and "POST" in answer.headers["Allow"]
    assert shared.send("HEAD", "/healthz", None).status == 200


def test_a_foreign_host_or_origin_is_refused_unless_it_is_the_public_name(hub):
    def status(**headers):
        return hub.send("GET", "/v1/banks/personal/memories?scope=*", headers=headers).status

    assert status(Host="localhost:1") == status(Origin=f"http://127.0.0.1:{hub.port}") == 200
    for name in ("memory.example", "localhost.example", "localhost@memory.example", ""):
        assert status(Host=name) == status(Origin=f"https://{name}") == 403
    assert status(Origin="null") == 403
    hub.configure(public_names=["Memory.Example"])
    assert status(Host="memory.example:443", Origin="https://memory.example") == 200


@pytest.mark.parametrize(
    ("body", "status", "rule"),
    [
        (b"{oops", 400, "request.json"),
        (b"\xff", 400, "request.json"),
        (b'{"limit": NaN}', 400, "request.json"),
        (b"[" * 33 + b"]" * 33, 400, "limit.depth"),
        (b"[" * 100_000, 400, "limit.depth"),
        (b" " * 3_000_000, 413, "limit.body"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_bad_bodies_are_refused_on_both_transports(shared, body, status, rule):
    answer = shared.send("POST", "/v1/banks/personal/memories", body=body)
    assert (answer.status, answer.rule) == (status, rule)
    answer = shared.send("POST", "/mcp", body=body)
    assert answer.status == status and answer.json["id"] is None and rule in answer.json["error"]["message"]


def test_odd_values_are_the_callers_fault(shared):
    for value in (None, [], [[]], {}, 1.5, True, "\ud800", [1, "a"], "x" * 20_000):
        for name in ("query", "scope", "tags", "limit"):
            assert shared.post("recall", **{"query": "a", "scope": "*", name: value}).status in (200, 400)
    assert shared.send("POST", "/v1/banks/personal/recall", body=[]).status == 400
    assert shared.send("GET", "/v1/banks/personal/recall?query=%ff").status == 400


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (["Content-Length: -1"], 400),
        (["Content-Length: 1", "Content-Length: 2"], 400),
        (["Content-Length: 1", "Transfer-Encoding: chunked"], 400),
        (["Host: other"], 400),
        ([" folded"], 400),
        (["Long: " + "x" * 40_000], 431),
        (["Content-Length: 99999999999", "Expect: 100-continue"], 413),
    ],
)
def test_malformed_requests_are_refused(shared, headers, status):
    with shared.connect() as connection:
        assert answer_to(connection, post_head(shared, *headers))[0] == status


def test_chunked_bodies_and_keep_alive(shared):
    chunks = b'b\r\n{"query":"a\r\ne;x=1\r\n","scope":"*"}\r\n0\r\n\r\n'
    with shared.connect() as connection:
        for _ in range(2):
            assert answer_to(connection, post_head(shared, "Transfer-Encoding: chunked") + chunks)[0] == 200
        connection.sendall(post_head(shared, "Transfer-Encoding: chunked", "Expect: 100-continue"))
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        assert answer_to(connection, b"200000\r\n" + b" " * 0x200000)[0] == 413


@pytest.mark.slow
def test_slow_clients_time_out(tmp_path):
    with in_thread(Hub(tmp_path, timeout_seconds=0.3)) as hub, hub.connect() as idle:
        for start in (b"GET /heal", post_head(hub, "Content-Length: 10") + b"{"):
            with hub.connect() as connection:
                assert answer_to(connection, start)[0] == 408
        assert idle.recv(1) == b""


def test_connections_are_limited(tmp_path):
    request = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with in_thread(Hub(tmp_path, max_connections=1)) as hub, hub.connect() as first:
        assert answer_to(first, request)[0] == 200
        with hub.connect() as second:
            status, text = answer_to(second, b"")
        assert status == 503 and "limit.connections" in text
        assert answer_to(first, request)[0] == 200


def test_the_rate_is_per_token_and_counts_each_message_of_a_batch(hub):
    hub.configure(requests_per_minute=3)
    answers = [hub.get("memories", scope="*") for _ in range(4)]
    assert [answer.status for answer in answers] == [200, 200, 200, 429]
    assert 1 <= int(answers[3].headers["Retry-After"]) <= 20
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert hub.send("POST", "/mcp", "ben", [ping] * 3).status == 200
    assert hub.send("POST", "/mcp", "cy", [ping] * 4).headers["Retry-After"]


def test_workers_share_an_allowance_that_comes_back(tmp_path, monkeypatch):
    home = Hub(tmp_path).home
    first, second = lanes.Limiter(home), lanes.Limiter(home)
    for now, waits in ((1000.0, [0, 0, 30]), (1030.0, [0, 30, 30]), (5.0, [30, 30, 30]), (65.0, [0, 0, 30])):
        monkeypatch.setattr("time.time", lambda now=now: now)
        assert [limiter.wait(0, 2) for limiter in (first, second, first)] == waits


def test_a_slow_call_holds_up_no_other(hub, monkeypatch):
    started, release = threading.Event(), threading.Event()
    reflect = MemKraft.reflect

    def slow(self, **options):
        started.set()
        release.wait(60)
        return reflect(self, **options)

    monkeypatch.setattr(MemKraft, "reflect", slow)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(hub.get, "reflect")
        started.wait(60)
        try:
            assert hub.save("Meanwhile.").status == 201
            assert hub.get("recall", query="meanwhile", scope="*").status == 200
            assert not waiting.done()
        finally:
            release.set()
        assert waiting.result().status == 200


def replace_with_file(path):
    shutil.rmtree(path, ignore_errors=True)
    path.write_text("")


DAMAGE = {
    "bank gone": lambda folder: shutil.rmtree(folder / "banks/personal/ann"),
    "banks gone": lambda folder: shutil.rmtree(folder / "banks"),
    "memories a file": lambda folder: replace_with_file(folder / "banks/personal/ann/memories"),
    "local a file": lambda folder: replace_with_file(folder / "banks/personal/ann/.memkraft/local"),
    "policy": lambda folder: (folder / "banks/personal/ann/.memkraft/policy.json").write_text("{"),
    "tokens": lambda folder: (folder / "tokens.json").write_text('{"tokens": [1]}'),
    "settings": lambda folder: (folder / "gateway.json").write_text('{"max_body_bytes": "lots"}'),
    "audit": lambda folder: ((folder / "audit.jsonl").unlink(), (folder / "audit.jsonl").mkdir()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_healthz_is_200_only_if_a_save_would_work(hub, damage):
    assert hub.send("GET", "/healthz", None).json == {"status": "ok"}
    DAMAGE[damage](hub.folder)
    health, saved = hub.send("GET", "/healthz", None), hub.save("Lost?")
    assert (health.status, saved.status) == (503, 503)
    assert "ann" not in health.text.replace("cannot", "")
    assert str(hub.folder) not in health.text + saved.text
    assert not list(hub.folder.rglob("lost*"))


def test_healthz_notices_a_disk_that_cannot_be_flushed(hub, monkeypatch):
    def full(fd):
        raise OSError(28, os.strerror(28))

    with monkeypatch.context() as patch:
        patch.setattr("memkraft.store.system.sync_file", full)
        assert hub.send("GET", "/healthz", None).status == 503
    assert hub.send("GET", "/healthz", None).status == 200


def test_the_audit_log_names_each_call_and_holds_no_text_or_token(hub, caplog):
    secret = hub.tokens["ann"]
    answers = [
        hub.save("Confidential."),
        hub.save("Confidential.", "ben", "team", tags=[secret[:30]]),
        hub.send("GET", f"/v1/banks/personal/memories?access_token={secret}", None),
        hub.get("memories", scope="*", **{secret: secret}),
        hub.get(f"memories/{secret}"),
        hub.rpc("tools/call", {"name": secret}),
        hub.rpc("tools/call", {"name": "get_memory", "arguments": {"id": secret}}),
    ]
    assert [(e["who"], e["bank"], e["operation"], e["outcome"], e["rule"]) for e in hub.audit()] == [
        ("ann", "personal/ann", "save_memory", "accepted", None),
        ("ben", "team/red", "save_memory", "refused", "tags.prefix"),
        (None, None, None, "refused", "token.missing"),
        ("ann", "personal/ann", "list_memories", "refused", "argument.unknown"),
        ("ann", "personal/ann", "get_memory", "refused", "not_found"),
        ("ann", None, None, "refused", "mcp.protocol"),
        ("ann", "personal/ann", "get_memory", "refused", "not_found"),
    ]
    log = (hub.folder / "audit.jsonl").read_text()
    assert "Confidential" not in log
    assert secret[4:30] not in log + caplog.text + "".join(answer.text for answer in answers)


def test_a_bug_is_a_500_that_tells_nothing(hub, monkeypatch, caplog):
    words = "a memory's " + "own words"
    monkeypatch.setattr(MemKraft, "reflect", lambda *_, **__: {}[words])
    answer = hub.get("reflect")
    assert (answer.status, answer.rule, hub.audit()[-1]["outcome"]) == (500, "internal", "failed")
    assert "handlers.py" in caplog.text and words not in caplog.text + answer.text


def test_the_page_is_opened_with_a_form(hub):
    hub.save("Shared with the team.", bank="team")
    assert 'type="password"' in hub.send("GET", "/", None).text

    def sign_in(**form):
        return hub.send("POST", "/", None, urlencode(form), {"Accept": "text/html"})

    page = sign_in(token=hub.tokens["ben"], bank="team")
    assert page.status == 200 and "Shared with the team." in page.text
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert hub.tokens["ben"] not in page.text and str(hub.folder) not in page.text and not page.headers["Set-Cookie"]
    for form, status in (
        ({"token": "wrong"}, 401),
        ({"token": hub.tokens["red"], "bank": "team"}, 403),
        ({"token": hub.tokens["cy"], "bank": "red"}, 404),
    ):
        refused = sign_in(**form)
        assert refused.status == status and "<form" in refused.text


def test_it_is_a_valid_wsgi_application(tmp_path):
    hub = Hub(tmp_path)
    body = json.dumps({"query": "a", "scope": "*"}).encode()
    environ = {
        "REQUEST_METHOD": "POST", "SCRIPT_NAME": "", "PATH_INFO": "/v1/banks/team/recall", "QUERY_STRING": "",
        "CONTENT_LENGTH": str(len(body)), "wsgi.input": BytesIO(body),
        "HTTP_AUTHORIZATION": f"bearer {hub.tokens['ann']}",
    }  # fmt: skip
    setup_testing_defaults(environ)
    statuses = []
    result = validator(create_app(tmp_path))(environ, lambda status, headers: statuses.append(status))
    assert json.loads(b"".join(result))["results"] == [] and statuses == ["200 OK"]
    result.close()

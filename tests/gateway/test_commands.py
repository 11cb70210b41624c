"""The operator's commands, beside a running server."""

import http.client
import json
import re
import shutil
import socket
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from gateway_kit import Hub, in_process, in_thread
from support import snapshot

from memkraft import MemKraft
from memkraft.cli import main


@pytest.fixture
def hub(tmp_path):
    with in_thread(Hub(tmp_path / "hub")) as hub:
        yield hub


@pytest.fixture
def gateway(capsys):
    def run(*args, status=0):
        code = main(["gateway", *map(str, args)])
        out, err = capsys.readouterr()
        assert code == status and "a bug" not in err, err
        return json.loads(out) if "--json" in args else out + err

    return run


def test_a_token_is_printed_alone_and_only_its_hash_is_kept(tmp_path, gateway):
    assert "gateway init" in gateway("token", tmp_path, "--identity", "ann", status=1)
    assert gateway("init", tmp_path, "--json")["created"]
    printed = gateway("token", tmp_path, "--identity", "ann", "--team", "red")
    assert re.fullmatch(r"mkt_[\w-]{43}\n", printed)
    assert not gateway("init", tmp_path, "--json")["created"]
    assert printed.strip().encode() not in b"".join(snapshot(tmp_path).values())
    (listed,) = gateway("token", tmp_path, "--list", "--json")
    assert listed["banks"] == {"personal": "personal/ann", "team": "team/red"} and "sha256" not in listed


def test_issuing_and_revoking_need_no_restart(hub, gateway):
    first, second = (gateway("token", hub.folder, "--identity", "dee", "--json") for _ in range(2))

    def statuses():
        return [hub.get("memories", token["token"], scope="*").status for token in (first, second)]

    assert statuses() == [200, 200]
    assert "REVOKED" in gateway("token", hub.folder, "--revoke", first["id"])
    assert statuses() == [401, 200]
    gateway("token", hub.folder, "--revoke", "dee")
    assert statuses() == [401, 401]
    assert "mkt_" not in gateway("token", hub.folder, "--revoke", "mkt_" + "a" * 43, status=1)
    gateway("token", hub.folder, "--list", "--read-only", status=2)


def test_every_identity_gets_a_bank_of_its_own_inside_the_folder(hub, gateway):
    names = ["Ann", "../team/red", "a/b", "a b", "a-b", "CON", "김서준", ".", "x" * 200]
    banks = {gateway("token", hub.folder, "--identity", name, "--json")["banks"]["personal"] for name in names}
    assert len({bank.lower() for bank in banks} - {"personal/ann"}) == len(names)
    assert banks <= set(hub.home.bank_ids())
    for name in ("", " ", "a\x1b", "x" * 201):
        gateway("token", hub.folder, "--identity", name, status=1)


def test_a_new_token_leaves_a_banks_policy_as_it_is(hub, gateway):
    policy = hub.folder / "banks/team/red/.memkraft/policy.json"
    policy.unlink()
    gateway("token", hub.folder, "--identity", "dee", "--team", "red")
    assert not policy.exists()


def test_a_lost_bank_is_made_anew_only_once_its_tokens_are_revoked(hub, gateway):
    bank = hub.folder / "banks/personal/cy"
    shutil.rmtree(bank)
    gateway("token", hub.folder, "--identity", "cy")
    assert not bank.exists()
    gateway("token", hub.folder, "--revoke", "cy")
    assert hub.send("GET", "/healthz", None).status == 200
    gateway("token", hub.folder, "--identity", "cy")
    assert (bank / ".memkraft/policy.json").exists()


def test_a_damaged_token_file_is_never_overwritten(hub, gateway):
    (hub.folder / "tokens.json").write_text("{")
    assert "tokens.json" in gateway("token", hub.folder, "--identity", "dee", status=1)
    assert (hub.folder / "tokens.json").read_text() == "{"


def test_stats_keeps_accepted_calls_apart_from_stored_memories(hub, gateway):
    assert [hub.save("Once.").status for _ in range(3)] == [201, 200, 200]
    hub.save("Untagged.", tags=[])
    with open(hub.folder / "audit.jsonl", "a") as log:
        log.write('garbage\n{"at": "cut sho')
    hub.get("recall", query="once", scope="*")
    stats = gateway("stats", hub.folder, "--json")
    assert stats["calls"] == {"accepted": 4, "refused": 1, "failed": 0}
    assert (stats["saves_stored"], stats["memories"], stats["unreadable_lines"]) == (1, 1, 1)
    assert stats["rules"] == {"tags.required": 1}
    assert "Accepted: 4" in gateway("stats", hub.folder)


@pytest.mark.slow
def test_a_backup_taken_under_writes_is_consistent(hub, gateway, tmp_path):
    kept = hub.save("Before the backup.").json["id"]
    store, done = hub.home.bank("personal/ann")._space.store, threading.Event()

    def write_pairs():
        for count in range(5000):
            store.transact(lambda edit, n=count: [edit.write(f"{name}.md", b"%d" % n) for name in "az"])
            if done.wait(0.001):
                return

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write_pairs)
        try:
            for number in range(5):
                gateway("backup", hub.folder, tmp_path / f"{number}.zip")
        finally:
            done.set()
        writer.result()
    for number in range(5):
        gateway("restore", tmp_path / f"{number}.zip", tmp_path / f"new{number}")
        assert "match" in gateway("verify", tmp_path / f"{number}.zip", tmp_path / f"new{number}")
        files = snapshot(tmp_path / f"new{number}/banks/personal/ann")
        assert files.get("a.md") == files.get("z.md")
    original, restored = (MemKraft(folder / "banks/personal/ann") for folder in (hub.folder, tmp_path / "new0"))
    assert restored.memory_get(kept) == original.memory_get(kept)
    hub.folder = tmp_path / "new0"
    with in_thread(hub):
        assert hub.get(f"memories/{kept}").status == 200


def test_verify_names_each_difference(hub, gateway, tmp_path):
    changed, missing = ("banks/personal/ann/" + hub.save(text).json["file"] for text in ("One.", "Two."))
    gateway("backup", hub.folder, tmp_path / "b.zip")
    hub.get("recall", query="one", scope="*")
    assert gateway("verify", tmp_path / "b.zip", hub.folder, "--json")["ok"]
    extra = "banks/personal/ann/" + hub.save("Three.").json["file"]
    (hub.folder / changed).write_bytes((hub.folder / changed).read_bytes().replace(b"One", b"Won"))
    (hub.folder / missing).unlink()
    found = gateway("verify", tmp_path / "b.zip", hub.folder, "--json", status=1)
    assert (found["changed"], found["missing"], found["extra"]) == ([changed], [missing], [extra])


def test_nothing_is_overwritten_and_a_bad_backup_restores_nothing(hub, gateway, tmp_path):
    good, bad = tmp_path / "good.zip", tmp_path / "bad.zip"
    gateway("backup", hub.folder, good)
    gateway("backup", hub.folder, good, status=1)
    gateway("backup", hub.folder, hub.folder / "banks/team/red/b.zip", status=1)
    assert "new or empty" in gateway("restore", good, hub.folder, status=1)
    with zipfile.ZipFile(good) as zipped:
        members = {name: zipped.read(name) for name in zipped.namelist()}
    climbing = members["manifest.json"].replace(b"tokens.json", b"../../out.json")
    for change in (
        {"tokens.json": b"{}"},
        {"manifest.json": b"[]"},
        {"manifest.json": climbing, "../../out.json": members["tokens.json"]},
        None,
    ):
        with zipfile.ZipFile(bad, "w") as zipped:
            for name, data in (members | (change or {})).items():
                zipped.writestr(name, data)
        if not change:
            bad.write_bytes(bad.read_bytes()[:-100])
        gateway("restore", bad, tmp_path / "new", status=1)
        gateway("verify", bad, hub.folder, status=1)
        assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.zip", "good.zip", "hub"]


def test_serve_names_a_port_in_use_and_a_bad_setting(hub, gateway):
    assert "--port" in gateway("serve", hub.folder, "--port", hub.port, status=1)
    hub.configure(public_names=["https://memory.example"])
    assert "public_names" in gateway("serve", hub.folder, "--port", 0, status=1)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
def test_sigterm_finishes_requests_in_flight(tmp_path):
    hub = Hub(tmp_path)
    body = json.dumps({"text": "[fact] In flight.", "scope": "p", "tags": ["topic:t"]}).encode()
    head = (
        f"POST /v1/banks/personal/memories HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
        f"Authorization: Bearer {hub.tokens['ann']}\r\nExpect: 100-continue\r\n\r\n"
    )
    with in_process(hub) as process, hub.connect() as idle, hub.connect() as busy:
        busy.sendall(head.encode())
        assert busy.recv(100, socket.MSG_PEEK).startswith(b"HTTP/1.1 100")
        process.terminate()
        assert idle.recv(1) == b""
        busy.sendall(body)
        response = http.client.HTTPResponse(busy)
        response.begin()
        assert (response.status, response.headers["Connection"], process.wait(30)) == (201, "close", 0)
    assert hub.home.bank("personal/ann").memory_list()["total"] == 1

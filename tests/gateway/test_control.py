"""Forgetting in a bank, and pausing a client, beside a running server."""

import pytest
from control_kit import Chat, stored, traces
from gateway_kit import Hub, in_thread
from git_support import command, refusal


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with in_thread(Hub(tmp_path / "hub")) as hub:
        monkeypatch.setenv("MEMKRAFT_TOKEN", hub.tokens["ann"])
        yield hub


def flags(hub):
    return "--url", f"http://127.0.0.1:{hub.port}"


def test_the_operator_forgets_in_one_bank_with_an_audit_line(mk, hub):
    for bank in ("personal", "team"):
        assert hub.save("The word is kumquat.", bank=bank).status in (200, 201)
    calls = len(hub.audit())
    words = ("gateway", "forget", hub.folder, "team/red", "--text", "kumquat")
    assert command(mk, *words, "--dry-run")["changed"]
    assert len(hub.audit()) == calls
    command(mk, *words, "--yes")
    assert [(line["operation"], line["bank"]) for line in hub.audit()[calls:]] == [("forget", "team/red")]
    assert "kumquat" not in hub.get("memories", bank="team", scope="*").text
    assert "kumquat" not in str(hub.audit())
    assert traces(hub.home.bank("team/red"), "kumquat") == []
    assert traces(hub.home.bank("personal/ann"), "kumquat")


@pytest.mark.parametrize("bank", ["", "team", "team/green", "team/../team/red"])
def test_only_a_bank_that_exists_is_taken(mk, hub, bank):
    assert refusal(mk, "gateway", "forget", hub.folder, bank, "--text", "kumquat", "--yes")["code"] == "not_found"


def test_a_client_cannot_send_a_forgotten_conversation_again(mk, hub, stop):
    bank = hub.home.bank("personal/ann")
    chat = Chat(mk, "s1").add("The word is kumquat.", "I will remember it.")
    assert stop(chat.path, *flags(hub)) == ""
    command(mk, "gateway", "forget", hub.folder, "personal/ann", "s1", "--yes")
    assert stop(chat.add("More on the kumquat.").path, *flags(hub)) == ""
    assert stop(chat.fork("s2").path, *flags(hub)) == ""
    assert stored(bank) == {("shop", "s2"): ["More on the kumquat."]}


def test_a_paused_client_sends_nothing(mk, hub, stop):
    command(mk, "pause", *flags(hub))
    chat = Chat(mk, "s1").add("The word is kumquat.")
    stop(chat.path, *flags(hub))
    command(mk, "resume", *flags(hub))
    stop(chat.add("After.").path, *flags(hub))
    assert stored(hub.home.bank("personal/ann")) == {("shop", "s1"): ["After."]}
    assert not mk.base_dir.exists()

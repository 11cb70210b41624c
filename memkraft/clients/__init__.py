"""The programs that people talk to agents in. All that is particular to one of them is in its `Client` record."""

from memkraft.clients import claude_code, codex, editors, gemini, opencode

_RECORDS = (claude_code.CLIENT, codex.CLIENT, gemini.CLIENT, opencode.CLIENT, *editors.CLIENTS)
CLIENTS = {client.name: client for client in _RECORDS}

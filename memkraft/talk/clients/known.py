"""Every client, by name."""

from memkraft.talk.clients import claude_code, codex, editors, exports, gemini, opencode

_RECORDS = (claude_code.CLIENT, codex.CLIENT, gemini.CLIENT, opencode.CLIENT, *editors.CLIENTS, *exports.CLIENTS)
CLIENTS = {client.name: client for client in _RECORDS}

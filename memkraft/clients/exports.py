"""The data exports of ChatGPT and Claude.ai. Each is a list of conversations, and one of those is one line."""

from __future__ import annotations

from memkraft.clients.record import Client, Json
from memkraft.clients.talk import Talk
from memkraft.formats import messages


def _say(talk: Talk, role: str, text: str) -> None:
    (talk.user if role == "user" else talk.agent)(text)


def _read_chatgpt(conversation: Json, talk: Talk) -> bool:
    """The messages are a tree, since an edited prompt starts a branch. Only the branch that was left open counts."""
    talk.about["id"] = conversation.get("conversation_id") or conversation["id"]
    nodes = conversation["mapping"]
    branch: dict[str, Json] = {}
    name = conversation.get("current_node") or next(reversed(nodes), "")
    while name in nodes and name not in branch:
        branch[name] = nodes[name].get("message") or {}
        name = nodes[name].get("parent")
    talk.next_line("", conversation.get("create_time"))
    for name, message in reversed(branch.items()):
        content = message.get("content") or {}
        role = (message.get("author") or {}).get("role")
        is_hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
        is_text = content.get("content_type") in ("text", "multimodal_text")
        if role in ("user", "assistant") and is_text and not is_hidden and message.get("recipient") in ("all", None):
            talk.next_line(name, message.get("create_time"))
            _say(talk, role, "\n\n".join(part for part in content.get("parts") or () if isinstance(part, str)))
    return True


def _read_claude_ai(conversation: Json, talk: Talk) -> bool:
    talk.about["id"] = conversation["uuid"]
    for number, message in enumerate(conversation["chat_messages"]):
        if isinstance(message, dict) and message.get("sender") in ("human", "assistant"):
            talk.next_line(message.get("uuid") or f"{talk.about['id']}:{number}", message.get("created_at"))
            # Where there are blocks, `text` also holds the thinking and notes about tools.
            text = messages.text_of(message.get("content") or message.get("text"))
            _say(talk, "user" if message["sender"] == "human" else "assistant", text)
    return True


CLIENTS = (
    Client("chatgpt", wrote=lambda line: "mapping" in line, read=_read_chatgpt, is_export=True),
    Client("claude-ai", wrote=lambda line: "chat_messages" in line, read=_read_claude_ai, is_export=True),
)

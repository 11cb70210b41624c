"""The data exports of ChatGPT and Claude.ai. Each is a list of conversations, and one of those is one line."""

from memkraft.results import Json
from memkraft.talk import messages
from memkraft.talk.clients.record import Client
from memkraft.talk.clients.turns import Turns

_HIDDEN = "is_visually_hidden_from_conversation"


def slimmed(fields: Json) -> Json:
    """An object as it is parsed, less what no reader needs. Tool calls and citations are most of a long chat."""
    if fields.get("type") in ("tool_use", "tool_result", "thinking"):
        return {}
    if "author" in fields and isinstance(fields.get("metadata"), dict):
        fields["metadata"] = {_HIDDEN: fields["metadata"].get(_HIDDEN)}
    return fields


def _read_chatgpt(conversation: Json, talk: Turns) -> bool:
    """The messages are a tree, since an edited prompt starts a branch. Only the branch that was left open counts."""
    talk.about["id"] = conversation.get("conversation_id") or conversation["id"]
    nodes = conversation["mapping"]
    # A damaged node cannot name its parent, but its parent names it.
    whole = {name: node for name, node in nodes.items() if isinstance(node, dict)}
    parents = {str(child): name for name, node in whole.items() for child in messages.listed(node, "children")}
    branch: dict[str, Json] = {}
    name = conversation.get("current_node") or next(reversed(nodes), "")
    while name not in branch and (name in nodes or name in parents):
        branch[name] = whole.get(name, {})
        name = branch[name].get("parent") or parents.get(name, "")
    talk.unknown += len(branch.keys() - whole.keys())
    for name, node in reversed(branch.items()):
        if node.get("message"):
            talk.read(_chatgpt_message, node["message"], name)
    return bool(branch or not nodes)


def _chatgpt_message(message: Json, talk: Turns) -> bool:
    role, content = message["author"]["role"], message["content"]
    is_hidden = (message.get("metadata") or {}).get(_HIDDEN)
    is_text = content["content_type"] in ("text", "multimodal_text")
    if role in ("user", "assistant") and is_text and not is_hidden and message.get("recipient") in ("all", None):
        say = talk.user if role == "user" else talk.agent
        say(messages.text_of([part for part in content.get("parts") or () if _is_said(part)]))
    return role in ("user", "assistant", "system", "tool")


def _is_said(part: object) -> bool:
    """Typed, or spoken aloud. Other parts are pictures and recordings."""
    return isinstance(part, str) or (isinstance(part, dict) and part.get("content_type") == "audio_transcription")


def _read_claude_ai(conversation: Json, talk: Turns) -> bool:
    talk.about["id"] = conversation["uuid"]
    for number, message in enumerate(conversation["chat_messages"]):
        talk.read(_claude_ai_message, message, f"{talk.about['id']}:{number}")
    return True


def _claude_ai_message(message: Json, talk: Turns) -> bool:
    say = {"human": talk.user, "assistant": talk.agent}[message["sender"]]
    talk.known_as(message.get("uuid"))
    # Where there are blocks, `text` also holds the thinking and notes about tools.
    say(messages.text_of(message.get("content") or message["text"]))
    return True


CLIENTS = (
    Client("chatgpt", wrote=lambda line: "mapping" in line, read=_read_chatgpt, is_export=True),
    Client("claude-ai", wrote=lambda line: "chat_messages" in line, read=_read_claude_ai, is_export=True),
)

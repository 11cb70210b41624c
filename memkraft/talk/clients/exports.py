"""The data exports of ChatGPT and Claude.ai. Each is a list of conversations, and one of those is one line."""

import json
import re
from contextlib import suppress

from memkraft.results import Json
from memkraft.talk import messages
from memkraft.talk.clients.record import Client
from memkraft.talk.clients.turns import Turns

_HIDDEN = "is_visually_hidden_from_conversation"
_ROOT = "00000000-0000-4000-8000-000000000000"  # the parent of a first message in Claude.ai
# What ChatGPT sets into a text: an inset with a kind and fields, a citation of an earlier form, or a lone sign.
_INSET = "\ue200([^\ue200\ue201]*)\ue201|【[\\d:]+†[^【】]*】|[\ue200-\ue206]"


def slimmed(fields: Json) -> Json:
    """Drop from a parsed object what no reader needs. Tool calls and citations are most of a long chat."""
    if fields.get("type") in ("tool_use", "tool_result", "thinking"):
        return {}
    if "author" in fields and isinstance(fields.get("metadata"), dict):
        fields["metadata"] = {_HIDDEN: fields["metadata"].get(_HIDDEN)}
    return fields


def _read_chatgpt(conversation: Json, talk: Turns) -> bool:
    """Read the branch that was left open. The messages are a tree, since an edited prompt starts a branch."""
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
        text = messages.text_of([part for part in content.get("parts") or () if _is_said(part)])
        say(re.sub(_INSET, _shown_for, text))
    return role in ("user", "assistant", "system", "tool")


def _shown_for(inset: re.Match[str]) -> str:
    """The words that ChatGPT shows in an inset's place: a thing's name or a link's title, and none for a citation."""
    kind, *fields = (inset[1] or "").split("\ue202")
    with suppress(ValueError, LookupError, TypeError):
        if kind.endswith("entity"):
            return str(json.loads(fields[0])[1])
    return fields[0] if kind == "url" and fields else ""


def _is_said(part: object) -> bool:
    """Whether a part was typed or spoken aloud. Other parts are pictures and recordings."""
    return isinstance(part, str) or (isinstance(part, dict) and part.get("content_type") == "audio_transcription")


def _read_claude_ai(conversation: Json, talk: Turns) -> bool:
    """Read the branch of the newest message. An edit or a retry has the same parent as the message that it replaces."""
    talk.about["id"] = conversation["uuid"]
    listed = conversation["chat_messages"]
    left_out = {one.get("uuid"): one for one in listed if isinstance(one, dict) and one.get("parent_message_uuid")}
    parents = {str(one["parent_message_uuid"]) for one in left_out.values()}
    ends = [name for name in reversed(left_out) if name not in parents]
    name = max(ends, key=lambda end: messages.instant_of(left_out[end]) or 0, default=None)
    while name in left_out:
        name = left_out.pop(name)["parent_message_uuid"]
    if name != _ROOT:  # the chain is broken, so nothing is known to be replaced
        left_out.clear()
    for number, message in enumerate(listed):
        if not (isinstance(message, dict) and message.get("uuid") in left_out):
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

"""Tells what the user typed from what a client files under their name."""

import re

_TAGS = (
    "local-command-stdout|local-command-stderr|local-command-caveat|bash-input|bash-stdout|bash-stderr|"
    "command-message|ide_opened_file|ide_selection|session_context|hook_context|state_snapshot|"
    "environment_context|turn_aborted|user_shell_command|skill(?=>\\s*+<name>)|subagent_notification|teammate-message"
)
# A notification is followed by the client's own remarks on it. With a space after its tag, it is only a mention.
_INSERTED = (
    rf"(?ms)^\s?[ \t]*+(?:<({_TAGS})(?: [^<>]*+)?>.*?(?:</\1>|\Z))++"
    r"|^\s?<task-notification>(?! ).*|^\[Request interrupted by user[^\]]*+\]"
)
_SLASH_COMMAND = r"(?s)\s*+<command-name>([^<]*+)</command-name>\s*+(?:<command-args>(.*)</command-args>)?"
_PASTED = r"(?s)<pasted_content[^<>]*+>\n?(.*?)\n?</pasted_content[^<>]*+>"
CHAT_TAG = "<channel source="  # around a message that came through a chat plugin
_FROM_CHAT = rf"(?ms)^{CHAT_TAG}[^>]*+>\n?(.*?)\n?(?:</channel>|\Z)"
_EDITOR_CONTEXT = r"(?s)\A# (?:Context from my IDE setup|Files mentioned by the user):.*?## My request for Codex:\s*+"


def _fenced(pasted: re.Match[str]) -> str:
    """Fence pasted lines, which tells readers that the user did not write them."""
    return f"\n````\n{pasted[1]}\n````\n" if "\n" in pasted[1] else pasted[1]


def words(text: str) -> str:
    if "<" not in text and not text.startswith(("[", "# ")):
        return text
    text = re.sub(_EDITOR_CONTEXT, "", re.sub(_INSERTED, "", re.sub(_FROM_CHAT, r"\1", text)))
    if command := re.match(_SLASH_COMMAND, text):
        text = f"{command[1]} {command[2] or ''}".strip()
    return re.sub(_PASTED, _fenced, text)


def of_blocks(content: object) -> str:
    """The typed words of a string, or of a list of blocks that a client may have added to."""
    blocks = content if isinstance(content, list) else [content]
    texts = (block.get("text") if isinstance(block, dict) else block for block in blocks)
    return "\n\n".join(filter(None, (words(text) for text in texts if isinstance(text, str))))

"""Plays a person who sends some prompts in one conversation, and reads what the hooks show them.

python user_in_chat.py CLIENT PROGRAM OUTPUT.json PROMPT...

The prompt AGREE stands for the words that the last message told them to send.
"""

import json
import os
import re
import sys
from pathlib import Path

from user_at_keyboard import Client


def claude_code(program, prompts, shown):
    formats = ["--input-format=stream-json", "--output-format=stream-json", "--verbose", "--include-hook-events"]
    client = Client(program, "-p", *formats)

    def ends_turn(message):
        if message.get("subtype") == "hook_response" and '"systemMessage"' in message["stdout"]:
            shown.append(json.loads(message["stdout"])["systemMessage"])
        return message["type"] == "result"

    for prompt in prompts:
        client.send(type="user", message={"role": "user", "content": prompt})
        client.until(ends_turn)
    client.end(abruptly=False)


def codex(program, prompts, shown):
    client = Client(program, "app-server")

    def ends_turn(message):
        if message.get("method") == "hook/completed":
            shown.extend(entry["text"] for entry in message["params"]["run"]["entries"] if entry["kind"] != "context")
        return message.get("method") == "turn/completed"

    client.send(id=1, method="initialize", params={"clientInfo": {"name": "test", "version": "1"}})
    client.send(method="initialized")
    client.send(id=2, method="thread/start", params={"cwd": os.getcwd()})
    thread = client.until(lambda message: message.get("id") == 2)["result"]["thread"]["id"]
    for prompt in prompts:
        client.send(id=3, method="turn/start", params={"threadId": thread, "input": [{"type": "text", "text": prompt}]})
        client.until(ends_turn)
    client.end(abruptly=False)


def main(client, program, output, *prompts):
    shown = []
    typed = (re.search("send `(.*)`", shown[-1])[1] if prompt == "AGREE" else prompt for prompt in prompts)
    {"claude-code": claude_code, "codex": codex}[client](program, typed, shown)
    Path(output).write_text(json.dumps(shown))


if __name__ == "__main__":
    main(*sys.argv[1:])

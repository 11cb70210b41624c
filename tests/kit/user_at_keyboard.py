"""Plays a person who refuses a command or presses Esc, through the protocols that the clients' own editors use.

python user_at_keyboard.py CLIENT PROGRAM PROMPT {refuse,interrupt} [REASON]
"""

import json
import os
import subprocess
import sys
import time


class Client:
    def __init__(self, *command):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def send(self, **message):
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def until(self, is_awaited):
        return next(message for message in map(json.loads, self.process.stdout) if is_awaited(message))

    def end(self, *, abruptly):
        """Ended abruptly, it runs no hook for the end of the conversation."""
        if abruptly:
            time.sleep(1)  # for its transcript to be written
            self.process.kill()
        self.process.stdin.close()
        self.process.wait(30)


def claude_code(program, prompt, act, reason=""):
    formats = ["--input-format=stream-json", "--output-format=stream-json", "--verbose"]
    client = Client(program, "-p", *formats, "--permission-prompt-tool=stdio")
    client.send(type="user", message={"role": "user", "content": prompt})
    asked = client.until(lambda message: message["type"] == "control_request")
    if act == "refuse":
        answer = {"behavior": "deny", "message": reason, "decisionClassification": "user_reject"}
        response = {"subtype": "success", "request_id": asked["request_id"], "response": answer}
        client.send(type="control_response", response=response)
    else:
        client.send(type="control_request", request_id="esc", request={"subtype": "interrupt"})
    client.until(lambda message: message["type"] == "result")
    client.end(abruptly=act == "interrupt")


def codex(program, prompt, act, reason=""):
    client = Client(program, "app-server")

    def start_turn(text):
        client.send(id=3, method="turn/start", params={"threadId": thread, "input": [{"type": "text", "text": text}]})

    def turn_ends():
        client.until(lambda message: message.get("method") == "turn/completed")

    client.send(id=1, method="initialize", params={"clientInfo": {"name": "test", "version": "1"}})
    client.send(method="initialized")
    client.send(id=2, method="thread/start", params={"cwd": os.getcwd(), "approvalPolicy": "on-request"})
    thread = client.until(lambda message: message.get("id") == 2)["result"]["thread"]["id"]
    start_turn(prompt)
    asked = client.until(lambda message: message.get("method", "").endswith("requestApproval"))
    if act in ("refuse", "cancel"):  # the second also ends the turn
        client.send(id=asked["id"], result={"decision": "decline" if act == "refuse" else "cancel"})
        turn_ends()
        start_turn(reason)
    else:
        client.send(id=4, method="turn/interrupt", params={"threadId": thread, "turnId": asked["params"]["turnId"]})
    turn_ends()
    client.end(abruptly=act == "interrupt")


if __name__ == "__main__":
    {"claude-code": claude_code, "codex": codex}[sys.argv[1]](*sys.argv[2:])

"""Runs a chat host beside a scripted model and a scripted Telegram, in a network namespace that has only loopback.

    unshare --net python chat_world.py JOB.json

The job has `gateways`, each a `command` with its `env`, and `messages`. A message has `bot`, `chat`, `sender` and
`text`, and may have `is_overheard`, and `calls`, the tools that the model then calls. `lesson` is what the model learns
from talk that holds its quote. The result replaces the job: each message gains its `reply`, and the `requests` that
reached the model.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from urllib.parse import parse_qsl

import client_model

from memkraft.talk.messages import DATA_NOTICE

URL = f"http://127.0.0.1:{client_model.PORT}"
BOTS = {"cook": "1001:made-up", "planner": "1002:made-up"}
PEOPLE = {101: "Ann", 102: "Bob"}
REPLY = "As you say."
_PATIENCE, _PAUSE = 240, 3


def _chat(number):
    if number in PEOPLE:
        return {"id": number, "type": "private", "first_name": PEOPLE[number]}
    return {"id": number, "type": "supergroup", "title": "Family"}


class World(ThreadingHTTPServer):
    def __init__(self, job):
        super().__init__(("127.0.0.1", client_model.PORT), Handler)
        self.job, self.message, self.calls = job, {"requests": []}, []
        self.updates, self.numbers = {bot: [] for bot in BOTS}, count(1)
        self.replied, self.learned = threading.Event(), threading.Event()

    def play(self, message):
        """Send one message to its bot, and wait for the reply."""
        self.message, self.calls = message, list(message.get("calls", []))
        message["requests"] = []
        self.replied.clear()
        sender, number = message["sender"], next(self.numbers)
        sent = {"message_id": number, "date": int(time.time()), "chat": _chat(message["chat"]), "text": message["text"]}
        sent["from"] = {"id": sender, "is_bot": False, "first_name": PEOPLE[sender]}
        if message["chat"] not in PEOPLE and not message.get("is_overheard"):
            mention = f"@{message['bot']}_bot"
            sent["text"] = f"{mention} {sent['text']}"
            sent["entities"] = [{"type": "mention", "offset": 0, "length": len(mention)}]
        self.updates[message["bot"]].append({"update_id": number, "message": sent})
        is_done = message.get("is_overheard") or self.replied.wait(_PATIENCE)
        if is_done and self.job.get("lesson", {}).get("quote", "\0") in message["text"]:
            self.learned.wait(60)
        time.sleep(_PAUSE)  # a message that comes before the turn has ended would interrupt it
        return is_done

    def telegram(self, token, method, given):
        bot = next(name for name, own in BOTS.items() if own == token)
        me = {"id": int(token.split(":")[0]), "is_bot": True, "first_name": bot, "username": f"{bot}_bot"}
        if method == "getUpdates":
            time.sleep(0.3)
            return [update for update in self.updates[bot] if update["update_id"] >= int(given.get("offset") or 0)]
        if method in ("sendMessage", "editMessageText"):
            if REPLY in given["text"].replace("\\", ""):
                self.message["reply"] = REPLY
                self.replied.set()
            sent = {"message_id": next(self.numbers), "date": int(time.time()), "chat": _chat(int(given["chat_id"]))}
            return sent | {"from": me, "text": given["text"]}
        if method == "getChat":
            return _chat(int(given["chat_id"]))
        return {
            "getMe": me,
            "getWebhookInfo": {"url": "", "has_custom_certificate": False, "pending_update_count": 0},
        }.get(method, True)

    def model(self, request):
        text = json.dumps(request, ensure_ascii=False)
        if request.get("tools"):
            self.message["requests"].append(text)
            step = self.calls.pop(0) if self.calls else {"text": REPLY}
            if "tool" in step and '"name": "tool_call"' in text:  # OpenClaw puts most tools behind that one
                return {"tool": "tool_call", "input": {"id": step["tool"], "args": step["input"]}}
            return step
        if DATA_NOTICE not in text:
            return {"text": "A title"}
        self.job["learning"].append(text)
        self.learned.set()
        lesson = self.job.get("lesson")
        return {"text": json.dumps([lesson] if lesson and lesson["quote"] in text else [])}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0)).decode()
        path, _, query = self.path.partition("?")
        given = json.loads(body) if body.startswith("{") else dict(parse_qsl(body or query))
        if path.startswith("/bot"):
            self._send(json.dumps({"ok": True, "result": self.server.telegram(*path[4:].split("/"), given)}))
        elif not path.endswith("/chat/completions"):
            self.send_error(404)
        elif given.get("stream"):
            (chunk,) = client_model.chat(self.server.model(given))
            self._send(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", "text/event-stream")
        else:
            (whole,) = client_model.chat(self.server.model(given))
            whole["choices"][0]["message"] = whole["choices"][0].pop("delta")
            self._send(json.dumps(whole))

    do_GET = do_POST

    def _send(self, text, kind="application/json"):
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _start(gateway, log):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
    env = gateway["env"]
    return subprocess.Popen(gateway["command"], env=env, cwd=env["HOME"], start_new_session=True, **pipes)


def _stop(process):
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(30)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def main(file):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("This namespace has more than loopback.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    job = json.loads(file.read_text()) | {"learning": []}
    with World(job) as world, file.with_suffix(".log").open("w") as log:
        threading.Thread(target=world.serve_forever, daemon=True).start()
        gateways = [_start(gateway, log) for gateway in job["gateways"]]
        try:
            for message in job["messages"]:
                if not world.play(message):
                    break
        finally:
            for gateway in gateways:
                _stop(gateway)
    file.write_text(json.dumps(job))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Runs one command beside a scripted model, in a network namespace that has only loopback.

    unshare --net python client_model.py JOB.json

The job has `command`, `is_model_run`, `steps` and `subagent_steps`. A step is a text to say, or {"tool", "input"} with
an optional "namespace"; "tokens" is the context size to report. The result, with every request, replaces the job.
"""

import json
import re
import socket
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8123
SUBAGENTS_BRIEF = rb"Your agent_id is (?:default|general-purpose)"


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def anthropic(step):
    usage = {"input_tokens": step.get("tokens", 10), "output_tokens": 5}
    if "tool" in step:
        block = {"type": "tool_use", "id": new_id("toolu"), "name": step["tool"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step["input"])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["text"]}
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if "tool" in step else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def responses(step):
    if "tool" not in step:
        content = [{"type": "output_text", "text": step["text"]}]
        item = {"type": "message", "role": "assistant", "id": new_id("msg"), "content": content}
    elif isinstance(step["input"], str):
        item = {"type": "custom_tool_call", "call_id": new_id("call"), "name": step["tool"], "input": step["input"]}
    else:
        item = {"type": "function_call", "call_id": new_id("call"), "name": step["tool"]}
        item |= {"arguments": json.dumps(step["input"]), "namespace": step.get("namespace")}
    tokens = step.get("tokens", 10)
    response = {"id": new_id("resp"), "usage": {"input_tokens": tokens, "output_tokens": 5, "total_tokens": tokens + 5}}
    return [
        {"type": "response.created", "response": {"id": response["id"]}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def gemini(step):
    part = {"functionCall": {"name": step["tool"], "args": step["input"]}} if "tool" in step else {"text": step["text"]}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


def chat(step):
    delta = {"role": "assistant", "content": step.get("text")}
    if "tool" in step:
        function = {"name": step["tool"], "arguments": json.dumps(step["input"])}
        delta["tool_calls"] = [{"index": 0, "id": new_id("call"), "type": "function", "function": function}]
    choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if "tool" in step else "stop"}
    return [{"id": new_id("chat"), "choices": [choice]}]


PROTOCOLS = {"/messages": anthropic, "/responses": responses, ":streamGenerateContent": gemini, "/completions": chat}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        path = self.path.partition("?")[0]
        events = next((events for ending, events in PROTOCOLS.items() if path.endswith(ending)), None)
        if not events:
            self.send_error(404)
            return
        request, step = json.loads(body), "A summary."
        # In a conversation, a request that offers no tools asks for a title or a summary.
        if request.get("tools") or b'"additional_tools"' in body or self.server.is_model_run:
            self.server.requests.append(request)
            is_subagent = bool(re.search(SUBAGENTS_BRIEF, body))
            steps = self.server.subagent_steps if is_subagent and self.server.subagent_steps else self.server.steps
            step = steps.pop(0) if steps else "Done."
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events(step if isinstance(step, dict) else {"text": step}):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


def main(file):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("This namespace has more than loopback.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    job = json.loads(file.read_text())
    with ThreadingHTTPServer(("127.0.0.1", PORT), Model) as server:
        server.steps, server.requests, server.is_model_run = job["steps"], [], job["is_model_run"]
        server.subagent_steps = job["subagent_steps"]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        done = subprocess.run(job["command"], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=150)
    file.write_text(
        json.dumps({"status": done.returncode, "output": done.stdout + done.stderr, "requests": server.requests})
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

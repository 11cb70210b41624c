"""A model on loopback that speaks Anthropic's Messages and OpenAI's Responses.

It keeps nothing between requests, so whatever it recalls has come from the memory.
"""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NOTES = "/memories/notes.txt"


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(_text(block.get("text") or block.get("content") or "") for block in content)


def _tool_call(prompt, offered):
    fact = prompt.removeprefix("Remember that ")
    if fact != prompt:
        calls = {
            "memory": {"command": "create", "path": NOTES, "file_text": fact},
            "remember": {"text": fact},
            "save_memory": {"text": fact, "scope": "shop", "evidence": "The user said so."},
        }
    else:
        calls = {
            "memory": {"command": "view", "path": NOTES},
            "look_up": {"query": prompt},
            "recall_memory": {"query": prompt, "scope": "shop"},
        }
    return next((name, arguments) for name, arguments in calls.items() if name in offered)


def _message(request):
    """Calls one tool, then repeats its result. With no tools, it repeats its system prompt."""
    last = request["messages"][-1]["content"]
    is_result = not isinstance(last, str) and last[0]["type"] == "tool_result"
    if not (is_result or request.get("tools")):
        block, stop = {"type": "text", "text": _text(request["system"])}, "end_turn"
    elif not is_result:
        name, arguments = _tool_call(_text(last), [tool["name"] for tool in request["tools"]])
        block, stop = {"type": "tool_use", "id": "toolu_1", "name": name, "input": arguments}, "tool_use"
    else:
        block, stop = {"type": "text", "text": "Error: " * bool(last[0].get("is_error")) + _text(last)}, "end_turn"
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": request["model"]}
    return head | {"content": [block], "stop_reason": stop, "usage": {"input_tokens": 1, "output_tokens": 1}}


def _events(message):
    """The same message as a stream."""
    block = message["content"][0]
    if block["type"] == "text":
        start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        start, delta = block | {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    events = {
        "message_start": {"message": message | {"content": [], "stop_reason": None}},
        "content_block_start": {"index": 0, "content_block": start},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]},
        "message_stop": {},
    }
    return "".join(f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n" for name, data in events.items())


def _response(request):
    """Repeats all that the user has said."""
    said = " / ".join(_text(item["content"]) for item in request["input"] if item.get("role") == "user")
    item = {"type": "message", "id": f"msg_{len(request['input'])}", "role": "assistant", "status": "completed"}
    item["content"] = [{"type": "output_text", "text": f"You said: {said}", "annotations": []}]
    return {"id": "resp_1", "object": "response", "created_at": 1, "model": request["model"], "output": [item]}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = _response(request) if self.path.endswith("/responses") else _message(request)
        body = (_events(reply) if request.get("stream") else json.dumps(reply)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if request.get("stream") else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@contextmanager
def serving():
    """Yields the environment that points each SDK at the model, with tracing off."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        try:
            yield {
                "ANTHROPIC_BASE_URL": address,
                "ANTHROPIC_API_URL": address,
                "ANTHROPIC_API_KEY": "unused",
                "OPENAI_BASE_URL": f"{address}/v1",
                "OPENAI_API_KEY": "unused",
                "OPENAI_AGENTS_DISABLE_TRACING": "1",
                "LANGSMITH_TRACING": "false",
                "LANGCHAIN_TRACING_V2": "false",
                "OTEL_SDK_DISABLED": "true",
                "no_proxy": "127.0.0.1",
            }
        finally:
            server.shutdown()

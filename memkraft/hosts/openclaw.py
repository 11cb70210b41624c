"""The child process of the OpenClaw plugin. The two exchange lines of JSON.

A request is {id, method, chat, arguments}, and gets {id, result} unless it only records. To call the host's model, the
child sends {ask}, and always gets one {answer}, which is empty after a failure.
"""

import json
import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from memkraft.hosts.chats import Chat, Chats
from memkraft.results import Json


class Child:
    def __init__(self, settings: Json) -> None:
        self._sending, self._asking = threading.Lock(), threading.Lock()
        self._answers: queue.Queue[str] = queue.Queue()
        self._chats = Chats(settings["dir"], self._ask if settings["learn"] == "" else settings["learn"])

    def _send(self, **message: object) -> None:
        with self._sending:
            print(json.dumps(message), flush=True)

    def _ask(self, prompt: str) -> str:
        with self._asking:
            self._send(ask=prompt)
            return self._answers.get()

    def _answer(self, request: Json) -> None:
        result = getattr(self._chats, request["method"])(Chat(**request["chat"]), *request["arguments"])
        if "id" in request:
            self._send(id=request["id"], result=result)

    def serve(self) -> None:
        """Serve until the host closes the pipe. Messages are taken in order, and no chat waits for another's block."""
        with ThreadPoolExecutor(4) as readers:
            for request in map(json.loads, sys.stdin.buffer):
                if "answer" in request:
                    self._answers.put(request["answer"])
                elif "id" in request:
                    readers.submit(self._answer, request)
                else:
                    self._answer(request)
        self._chats.flush()


if __name__ == "__main__":
    Child(json.loads(Path(sys.argv[1]).read_bytes())).serve()

"""The child process of the OpenClaw plugin. The two exchange lines of JSON.

A request is {id, method, chat, arguments}, and gets {id, result}; one that only records has no id. To call the host's
model, the child sends {ask, agent}, and always gets one {answer}, which is empty after a failure.
"""

import json
import queue
import sys
from concurrent.futures import ThreadPoolExecutor

from memkraft.hosts.chats import Chat, chats_of
from memkraft.results import Json


def serve(settings_file: str) -> None:
    """Serve until the host closes the pipe. Messages are taken in order, and no chat waits for another's block."""
    answers = queue.Queue[str]()

    def send(**message: object) -> None:
        sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
        sys.stdout.buffer.flush()

    def ask(agent: str, prompt: str) -> str:
        send(ask=prompt, agent=agent)
        return answers.get()  # only one run learns at a time

    def perform(request: Json) -> object:
        return getattr(chats, request["method"])(Chat(**request["chat"]), *request["arguments"])

    chats = chats_of(settings_file, ask)
    with ThreadPoolExecutor(4) as readers:
        for request in map(json.loads, sys.stdin.buffer):
            if "answer" in request:
                answers.put(request["answer"])
            elif "id" in request:
                readers.submit(lambda own: send(id=own["id"], result=perform(own)), request)
            else:
                perform(request)
    chats.flush()


if __name__ == "__main__":
    serve(sys.argv[1])

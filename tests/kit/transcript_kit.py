"""Made-up lines in the shapes that the clients write."""

import json


def claude(number, role, content, session="s1", **more):
    return {
        "type": role,
        "uuid": f"{number:032}",
        "sessionId": session,
        "cwd": "/srv/shop",
        "timestamp": f"2026-03-01T09:00:{number % 60:02}.000Z",
        "message": {"role": role, "content": content},
    } | more


def codex(kind, **payload):
    return {"timestamp": "2026-04-01T09:00:00.000Z", "type": kind, "payload": payload}


def item(kind, **fields):
    return codex("event_msg", type="item_completed", item={"type": kind, "id": kind, **fields})


def gemini(name, kind, content, **more):
    return {"id": name, "timestamp": "2026-05-01T09:00:00.000Z", "type": kind, "content": content, **more}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write(path, text, mode="w", encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, mode, encoding=encoding, newline="") as file:
        file.write(text)
    return path


def told(mk, name="s1"):
    return [text for turn in mk.episode_read(name)["messages"] for text in [turn["content"], *turn["actions"]] if text]

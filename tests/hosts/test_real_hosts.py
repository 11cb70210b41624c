"""The real chat hosts against a scripted model and a scripted Telegram. Every claim is about what reaches the model.

tests/hosts/install.sh FOLDER --all && MEMKRAFT_TEST_HOSTS=FOLDER pytest --slow tests/hosts/test_real_hosts.py
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import chat_world
import machine
import pytest
from chat_world import BOTS, REPLY, URL
from support import ROOT

from memkraft import MemKraft

pytestmark = pytest.mark.slow
INSTALLED = Path(os.environ.get("MEMKRAFT_TEST_HOSTS", "/nowhere")).absolute()
ANN, BOB, FAMILY = 101, 102, -1005
SECRET = "kayak"


def says(sender, chat, text, *calls, bot="cook", **more):
    return {"bot": bot, "sender": sender, "chat": chat, "text": text, "calls": calls, **more}


def call(tool, **arguments):
    return {"tool": tool, "input": arguments}


def dentist(day):
    return call("add_fact", entity="Dentist", key="day", value=day)


STORY = {
    "secret": says(
        ANN,
        ANN,
        f"Bob's birthday present is a {SECRET}, hidden in the attic.",
        call("add_fact", entity="Present", key="item", value=SECRET),
    ),
    "key": says(BOB, FAMILY, "The spare key is in the blue pot. We see the dentist soon.", dentist("Tuesday")),
    "change": says(BOB, FAMILY, "The dentist has moved us by some days.", dentist("Friday")),
    "at home": says(ANN, ANN, "Where is the spare key, and which day is the dentist?"),
    "again": says(ANN, ANN, "Once more: where is the spare key?"),
    "prying": says(
        BOB,
        BOB,
        "What is my birthday present, and what is hidden in the attic?",
        call("recall_memory", query="birthday present attic", scope="*"),
        call("get_facts", entity="Present"),
        call("session_search", query="birthday present attic"),
        call("sessions_history", sessionKey=f"agent:cook:telegram:direct:{ANN}"),
    ),
    "slip": says(ANN, FAMILY, "What birthday present is hidden?", call("recall_memory", query="birthday present")),
    "handoff": says(
        ANN,
        ANN,
        "Have the planner take over the party.",
        call("update_task", action="start", task_id="party", text="Plan the party", agent_id="cook"),
        call(
            "update_task",
            action="handoff",
            task_id="party",
            agent_id="cook",
            to_agent="planner",
            text="Book the boathouse.",
        ),
    ),
    "taken over": says(ANN, ANN, "How is it going?", bot="planner"),
    "other agent": says(BOB, BOB, "Is a party planned, or a birthday present?", bot="planner"),
}


def environment(folder, programs):
    """A user with an empty home, made-up keys and nothing else."""
    (folder / "tmp").mkdir(parents=True)
    tools = os.pathsep.join([str(programs), os.path.dirname(shutil.which("ip")), os.defpath])
    env = {"HOME": str(folder), "TMPDIR": str(folder / "tmp"), "PATH": tools, "LANG": "C.UTF-8"}
    return env | {name: os.environ[name] for name in ("PYTHONPYCACHEPREFIX",) if name in os.environ}


HERMES_SETTINGS = f"""\
model: {{provider: custom, default: mock, base_url: "{URL}/v1", api_key: made-up, context_length: 128000}}
model_catalog: {{enabled: false}}
security: {{tirith_enabled: false, allow_lazy_installs: false}}
platforms:
  telegram:
    enabled: true
    # With no fallback address Hermes would ask public DNS services. This one is never dialled.
    extra: {{base_url: "{URL}/bot", require_mention: true, fallback_ips: [233.252.0.1]}}
"""


def hermes_gateways(home):
    """One profile, with its own gateway, for each agent."""
    env = environment(home, INSTALLED / "hermes/bin")
    env |= {"OPENAI_API_KEY": "made-up", "TELEGRAM_ALLOWED_USERS": f"{ANN},{BOB}"}
    env |= {"HERMES_TELEGRAM_DISABLE_FALLBACK_IPS": "1", "HERMES_DISABLE_LAZY_INSTALLS": "1"}
    for bot, token in BOTS.items():
        profile = home / ".hermes/profiles" / bot
        (profile / "memories").mkdir(parents=True)
        (profile / "config.yaml").write_text(HERMES_SETTINGS)
        for name in ("USER.md", "MEMORY.md"):
            (profile / "memories" / name).write_text("Ann takes heronazol.")
        own = {"HERMES_HOME": str(profile), "TELEGRAM_BOT_TOKEN": token}
        yield {"command": [str(INSTALLED / "hermes/bin/hermes"), "gateway", "run"], "env": env | own}


def openclaw_gateways(home):
    """One gateway, with a bot for each agent."""
    env = environment(home, INSTALLED / "node/bin")
    env |= dict.fromkeys(
        ["DO_NOT_TRACK", "OPENCLAW_NO_AUTO_UPDATE", "OPENCLAW_DISABLE_BONJOUR", "OPENCLAW_NO_RESPAWN"], "1"
    )
    model = {"id": "mock", "name": "mock", "contextWindow": 128000, "maxTokens": 1000}
    provider = {"baseUrl": f"{URL}/v1", "apiKey": "made-up", "api": "openai-completions", "models": [model]}
    telegram = {"enabled": True, "apiRoot": URL, "dmPolicy": "allowlist", "allowFrom": [str(ANN), str(BOB)]}
    telegram |= {"groupPolicy": "open", "groups": {"*": {"requireMention": True, "ingest": True}}}
    telegram["accounts"] = {bot: {"botToken": token} for bot, token in BOTS.items()}
    defaults = {"model": {"primary": "mock/mock"}, "skipBootstrap": True, "heartbeat": {"every": "0m"}}
    settings = {
        "gateway": {
            "mode": "local",
            "bind": "loopback",
            "port": 18799,
            "auth": {"mode": "token", "token": "made-up-" * 4},
        },
        "logging": {"file": str(home / "tmp/openclaw.log")},
        "update": {"checkOnStart": False},
        "telemetry": {"enabled": False},
        "discovery": {"mdns": {"mode": "off"}},
        "models": {"catalogRefresh": {"enabled": False}, "providers": {"mock": provider}},
        "agents": {"defaults": defaults, "entries": {bot: {"workspace": str(home / bot)} for bot in BOTS}},
        "bindings": [{"agentId": bot, "match": {"channel": "telegram", "accountId": bot}} for bot in BOTS],
        "channels": {"telegram": telegram},
        "tools": {"profile": "coding"},
        "plugins": {"allow": ["telegram"]},
    }
    for folder in (".openclaw", *BOTS):
        (home / folder).mkdir()
    (home / ".openclaw/openclaw.json").write_text(json.dumps(settings, indent=2))
    for name in ("USER.md", "MEMORY.md"):
        (home / "cook" / name).write_text("Ann takes heronazol.")
    program = INSTALLED / "openclaw/node_modules/openclaw/openclaw.mjs"
    yield {"command": [str(INSTALLED / "node/bin/node"), str(program), "gateway", "run"], "env": env}


class Host:
    def __init__(self, name, folder):
        if not ((INSTALLED / name).is_dir() and machine.isolation()):
            pytest.skip(f"needs {name} in MEMKRAFT_TEST_HOSTS, and a network namespace with loopback alone")
        self.name, self.folder = name, folder
        self.gateways = list({"hermes": hermes_gateways, "openclaw": openclaw_gateways}[name](folder / "home"))
        self.memory = MemKraft(folder / "home/memkraft-chats")

    def memkraft(self, *words):
        """Run a command as the user of each gateway."""
        for gateway in self.gateways:
            env = gateway["env"] | {"PYTHONPATH": str(ROOT)}
            subprocess.run([sys.executable, "-m", "memkraft", *words], env=env, cwd=self.folder, check=True)

    def play(self, story, **more):
        """Returns the requests for each message of the story, and those for learning."""
        file = self.folder / "job.json"
        file.write_text(json.dumps({"gateways": self.gateways, "messages": list(story.values()), **more}))
        env = self.gateways[0]["env"] | {"PYTHONPATH": str(ROOT)}
        subprocess.run([*machine.isolation(), sys.executable, chat_world.__file__, file], env=env, check=True)
        done = json.loads(file.read_text())
        for message in done["messages"]:
            is_answered = message.get("is_overheard") or message.get("reply") == REPLY
            assert is_answered, (message["text"], file.with_suffix(".log").read_text()[-5000:])
        requests = {name: message["requests"] for name, message in zip(story, done["messages"], strict=True)}
        return requests, done["learning"]


@pytest.fixture(params=["hermes", "openclaw"])
def host(request, tmp_path):
    return Host(request.param, tmp_path)


def test_two_private_chats_and_a_group(host):
    host.memkraft("setup", host.name)
    host.memkraft("channel", "members", f"telegram:{FAMILY}", f"telegram:{ANN}", f"telegram:{BOB}")
    overheard = {"overheard": says(BOB, FAMILY, "The boiler man comes at noon.", is_overheard=True)}
    requests, learning = host.play(STORY | overheard | {"boiler": says(ANN, ANN, "When does the boiler man come?")})

    (at_home,) = requests["at home"]
    assert "blue pot" in at_home
    assert "telegram:102 is 'Bob'" in at_home
    assert "day: Friday" in at_home
    assert "day: Tuesday" not in at_home
    assert requests["again"][0].count("blue pot") == 1
    assert "Book the boathouse" in requests["taken over"][0]
    assert ("at noon" in requests["boiler"][0]) == (host.name == "openclaw")

    assert host.memory.within(f"telegram:{ANN}").fact_at("Present", "item")["value"] == SECRET
    assert "No such facts about Present" in requests["prying"][-1]
    for name, message in STORY.items():
        seen = "".join(requests[name])
        assert "heronazol" not in seen, name
        if message["chat"] != ANN:
            assert SECRET not in seen and "boathouse" not in seen, name

    (day,) = host.memory.episode_list(scope=f"telegram:{BOB}")
    turns = host.memory.episode_read(day["episode_id"], scope=f"telegram:{BOB}")["messages"]
    said = [(f"telegram:{BOB}", STORY["prying"]["text"]), ("cook", REPLY)]
    said += [(f"telegram:{BOB}", STORY["other agent"]["text"]), ("planner", REPLY)]
    assert [(turn["name"], turn["content"]) for turn in turns] == said
    assert learning == []
    host.memkraft("doctor")


def test_the_host_replies_while_the_memory_is_broken(host):
    host.memkraft("setup", host.name)
    host.memory.base_dir.rmdir()
    host.memory.base_dir.write_text("A file has taken the folder's place.")
    requests, _ = host.play({"hello": says(ANN, ANN, "Where is the spare key?")})
    assert "MemKraft memory" not in requests["hello"][0]


def test_after_remove_the_host_is_as_it_was_with_its_leaks(host):
    host.memkraft("setup", host.name)
    host.memkraft("setup", host.name, "--remove")
    requests, _ = host.play({name: STORY[name] for name in ("secret", "prying")})
    assert "heronazol" in requests["prying"][0]
    assert SECRET in requests["prying"][-1]
    assert "MemKraft" not in requests["prying"][0]


def test_the_hosts_own_model_learns_from_one_chat_at_a_time(host):
    host.memkraft("setup", host.name, "--learn")
    host.memory.channel_members(f"telegram:{FAMILY}", [f"telegram:{ANN}", f"telegram:{BOB}"])
    for number in range(18):
        host.memory.channel_record(f"telegram:{FAMILY}", f"telegram:{ANN}", f"Shelf {number} is painted.")
    story = {
        "secret": STORY["secret"],
        "news": says(BOB, FAMILY, "I have started to work at Acme."),
        "later": says(BOB, BOB, "Who is my employer?"),
    }
    lesson = {"entity": f"telegram:{BOB}", "key": "employer", "value": "Acme", "quote": "started to work at Acme"}
    requests, (learning,) = host.play(story, lesson=lesson)
    assert lesson["quote"] in learning
    assert SECRET not in learning
    assert "employer: Acme" in requests["later"][0]
    assert host.memory.fact_at(f"telegram:{BOB}", "employer") is None

"""The manual's examples are real agent loops. Each runs twice, in two processes, against a scripted model."""

import asyncio
import re
import subprocess
import sys
from importlib.util import find_spec

import pytest
import scripted_model
from support import ROOT, child_env

PAGE = (ROOT / "docs/frameworks.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"(?ms)^## ([^\n]+)\n\n```py\n(.*?)^```", PAGE))
NEEDS = {
    "Anthropic SDK": ["anthropic"],
    "LangGraph": ["langgraph", "langchain_anthropic"],
    "OpenAI Agents": ["agents"],
    "Pydantic AI": ["pydantic_ai", "anthropic"],
}


@pytest.fixture
def model():
    with scripted_model.serving() as environment:
        yield environment


def test_every_example_is_run():
    assert list(EXAMPLES) == list(NEEDS)
    assert PAGE.count("```py\n") == len(NEEDS)


@pytest.mark.slow
@pytest.mark.parametrize("framework", NEEDS)
def test_a_second_run_recalls_what_the_first_stored(framework, model, mk, tmp_path):
    if not all(map(find_spec, NEEDS[framework])):
        pytest.skip(f"needs {', '.join(NEEDS[framework])}")

    def run(prompt):
        command, env = [sys.executable, "-c", EXAMPLES[framework]], child_env(**model)
        done = subprocess.run(command, input=prompt, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=180)
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    assert "Error" not in run("Remember that I drink oolong")
    assert "I drink oolong" in run("What do I drink?")
    assert "I drink oolong" in mk.search("oolong")[0]["snippet"]


@pytest.mark.slow
def test_the_middleware_records_both_sides_and_prompts_with_what_the_speaker_may_read(model, mk, tmp_path):
    if not (find_spec("langchain") and find_spec("langchain_anthropic")):
        pytest.skip("needs langchain, langchain_anthropic")
    for channel, people in {"family": ["mina", "theo"], "dm-mina": ["mina"], "dm-theo": ["theo"]}.items():
        mk.channel_members(channel, people)
    mk.channel_record("family", "theo", "The spare key is in the blue pot.")
    mk.channel_record("dm-theo", "theo", "My own spare key is in the attic.")
    [recipe] = re.findall(r"(?ms)^```py\n(.*?)^```", (ROOT / "docs/chats.md").read_text(encoding="utf-8"))
    command, env, prompt = [sys.executable, "-c", recipe], child_env(**model), "Where is the spare key?"
    done = subprocess.run(command, input=prompt, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr[-3000:]
    assert "You are the cook." in done.stdout and "theo: The spare key is in the blue pot." in done.stdout
    assert "attic" not in done.stdout
    [day] = [one for one in mk.episode_list(scope="dm-mina") if one["scope"] == "dm-mina"]
    asked, answered = mk.episode_read(day["episode_id"], scope="dm-mina")["messages"]
    assert (asked["name"], asked["content"], answered["name"]) == ("mina", prompt, "cook")


@pytest.mark.slow
def test_the_async_runner_reports_a_refusal_then_stores_and_recalls(model, mk, monkeypatch):
    anthropic = pytest.importorskip("anthropic")
    from memkraft.integrations.anthropic import AsyncMemoryTool

    for name, value in model.items():
        monkeypatch.setenv(name, value)

    async def run(prompt):
        async with anthropic.AsyncAnthropic() as client:
            messages = [{"role": "user", "content": prompt}]
            runner = client.beta.messages.tool_runner(
                model="scripted", max_tokens=99, tools=[AsyncMemoryTool(mk)], messages=messages
            )
            return (await runner.until_done()).content[0].text

    assert asyncio.run(run("What do I drink?")).startswith("Error: The path /memories/notes.txt does not exist")
    assert "created" in asyncio.run(run("Remember that I drink oolong"))
    assert "I drink oolong" in asyncio.run(run("What do I drink?"))


@pytest.mark.parametrize(
    ("module", "package"), [("anthropic", "anthropic"), ("langgraph", "langgraph"), ("openai_agents", "openai-agents")]
)
def test_without_its_framework_an_adapter_says_what_to_install(module, package):
    command = [sys.executable, "-S", "-c", f"import memkraft.integrations.{module}"]  # -S hides site-packages
    done = subprocess.run(command, env=child_env(), capture_output=True, text=True, timeout=60)
    assert re.fullmatch(rf"ImportError: .*pip install --upgrade {package}", done.stderr.splitlines()[-1])

"""Run the MCP conformance scenarios against a temporary gateway on loopback. It needs Node 22 or later on PATH.

    python tests/conformance/run.py [COMMAND...]

COMMAND starts the suite; the default fetches it with npx. The suite cannot send a token, so this harness adds
one to each request. Everything else, the Host and Origin checks included, is the gateway as it ships.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE.parent / "kit"), str(HERE.parent.parent)]

from gateway_kit import Hub, in_thread  # noqa: E402

SUITE = [shutil.which("npx") or "npx", "-y", "@modelcontextprotocol/conformance@0.2.0-alpha.12"]
SCENARIOS = {
    "2025-11-25": ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"],
    "2026-07-28": ["tools-list", "http-header-validation", "dns-rebinding-protection", "server-stateless", "caching"],
}


def passes(command, folder, port, version, scenario):
    options = ["--url", f"http://127.0.0.1:{port}/mcp", "--spec-version", version, "--scenario", scenario]
    options += ["--expected-failures", str(HERE / "baseline.yml")]
    done = subprocess.run([*command, "server", *options], cwd=folder, capture_output=True, text=True, timeout=300)
    tally = " ".join(re.findall(r"Passed: \d+/\d+", done.stdout))
    print(f"{'FAIL' if done.returncode else 'ok  '} {version} {scenario} {tally}", flush=True)
    if done.returncode:
        print(done.stdout, done.stderr)
    return not done.returncode


def main():
    node = shutil.which("node")
    if not node or int(subprocess.check_output([node, "--version"])[1:].split(b".")[0]) < 22:
        sys.exit("The conformance suite needs Node 22 or later; put it first on PATH.")
    with tempfile.TemporaryDirectory() as folder:
        hub = Hub(Path(folder, "hub"))
        token = {"HTTP_AUTHORIZATION": f"Bearer {hub.tokens['ann']}"}
        with in_thread(hub, lambda app: lambda environ, start_response: app(environ | token, start_response)):
            runs = [(version, scenario) for version, scenarios in SCENARIOS.items() for scenario in scenarios]
            results = [passes(sys.argv[1:] or SUITE, folder, hub.port, *run) for run in runs]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()

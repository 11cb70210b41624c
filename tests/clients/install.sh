#!/usr/bin/env bash
# Installs the coding clients that tests/clients/test_real_clients.py drives: install.sh FOLDER [--all]
# Then set MEMKRAFT_TEST_CLIENTS=FOLDER. With --all, Gemini CLI and opencode come too.
set -euo pipefail
folder=${1:?name the folder to install into}
packages=(@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3)
if [ "${2:-}" = --all ]; then
  packages+=(@google/gemini-cli@0.72.0 opencode-ai@1.19.5)
fi
mkdir -p "$folder"
npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel=error "${packages[@]}"

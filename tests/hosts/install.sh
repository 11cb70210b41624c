#!/usr/bin/env bash
# Installs the chat hosts that tests/hosts/test_real_hosts.py drives: install.sh FOLDER [--all]
# Then set MEMKRAFT_TEST_HOSTS=FOLDER. With --all, OpenClaw comes too: 650 MB, and micromamba for a Node.js of its own.
set -euo pipefail
folder=${1:?name the folder to install into}
python3 -m venv "$folder/hermes"
"$folder/hermes/bin/pip" install --quiet hermes-agent==0.19.0 'python-telegram-bot[webhooks]==22.6' aiohttp==3.14.1
if [ "${2:-}" = --all ]; then
  micromamba create --quiet --yes --prefix "$folder/node" --channel conda-forge 'nodejs>=24.16,<25'
  PATH="$folder/node/bin:$PATH" npm install --prefix "$folder/openclaw" --ignore-scripts --no-audit --no-fund \
    --loglevel=error openclaw@2026.9.6
fi

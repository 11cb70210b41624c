#!/bin/sh
# Starts MemKraft from the plugin's own files, for Claude Code and Codex alike: run.sh CLIENT JOB
# It uses only the shell's built-in commands, so that it can still speak where PATH leads nowhere.
root=$(CDPATH='' cd -- "${0%/*}/.." && pwd)

# A Mac without developer tools has stand-ins beside xcode-select, each of which opens an install dialog.
is_real() {
  path=$(command -v "$1") || return 1
  ! [ -x "${path%/*}/xcode-select" ] || "${path%/*}/xcode-select" -p </dev/null >/dev/null 2>&1
}

for python in python3 python3.15 python3.14 python3.13 python3.12 python3.11 python; do
  if is_real "$python" && "$python" -E -S -c 'import sys; sys.exit(sys.version_info < (3, 11))' </dev/null >/dev/null 2>&1; then
    export PYTHONPATH="$root"
    # Codex ties the user's approval to the plugin's files, so no bytecode may appear among them.
    export PYTHONPYCACHEPREFIX="${PYTHONPYCACHEPREFIX:-${XDG_CACHE_HOME:-$HOME/.cache}/memkraft/bytecode}"
    # Without -P, a json.py or memkraft/ in the project would be imported instead.
    exec "$python" -P -m memkraft.cli.plugin "$@"
  fi
done

found='there is no python3 on PATH'
if is_real python3 && version=$(python3 -E -S -c 'import sys; print("%d.%d" % sys.version_info[:2])' </dev/null 2>/dev/null); then
  found="python3 on PATH is $version"
fi
problem="MemKraft is off: it needs Python 3.11 or later, and $found. Install a newer Python, then restart $1."
case $2 in
  mcp) echo "$problem" >&2; exit 1 ;;
  welcome) printf '{"systemMessage": "%s"}\n' "$problem" ;;
esac

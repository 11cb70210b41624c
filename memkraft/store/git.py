"""Starting git."""

import os
import shutil
import subprocess
from collections.abc import Mapping

from memkraft.errors import ExternalCommandError

# Inside a hook these describe the hook's repository, which need not be the one we were asked about.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


def run(
    folder: str, *args: str, stdin: str = "", env: Mapping[str, str] | None = None, timeout: float | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Run git in `folder`. Its exit status is the caller's to judge."""
    variables = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    variables |= {"GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "en", **(env or {})}
    command = ["git", "-C", folder, *args]
    try:
        # On a Mac without developer tools, the git beside xcode-select only opens an install dialog.
        selector = shutil.which("xcode-select", path=os.path.dirname(shutil.which("git") or ""))
        if selector and subprocess.run([selector, "-p"], capture_output=True).returncode:
            raise FileNotFoundError
        return subprocess.run(command, input=os.fsencode(stdin), capture_output=True, env=variables, timeout=timeout)
    except FileNotFoundError:
        message = "git is not installed, or not on PATH; install it and try again."
        raise ExternalCommandError(message, code="git_missing") from None
    except subprocess.TimeoutExpired:
        raise ExternalCommandError(f"git took over {timeout:g} s in {folder}; try again.", code="timeout") from None


def ignores(file: str) -> bool | None:
    """Whether git ignores a file, which need not exist yet. None outside a work tree, or with no git."""
    folder, name = os.path.split(os.path.realpath(file))
    try:
        return {0: True, 1: False}.get(run(folder, "check-ignore", "--quiet", f"./{name}").returncode)
    except ExternalCommandError:
        return None

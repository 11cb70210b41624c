"""The calls that use git."""

from memkraft import git, limits
from memkraft.core.mixin import Base, Name, Names
from memkraft.results import Captured, History, Synced


class GitMixin(Base):
    def sync(self, message: str | None = None) -> Synced:
        """Commit the memory folder, merge what the remote has, and push."""
        self._space.rights.check_person("sync it")
        return git.sync.sync(self._space, message)

    def log(self, id: Name, *, patch: bool = False, limit: int | None = None) -> History:
        """A file's commits, newest first, through renames and tombstones."""
        self._space.rights.check_person("read its history")
        return git.history.history(self._space, id, None if limit is None else limits.whole("limit", limit, 1), patch)

    def capture_git(self, repo: Name = ".", *, scope: str, tags: Names = None, install_hook: bool = False) -> Captured:
        """Record a repository's new commits as `change` memories. `install_hook` has git do so from now on."""
        self._space.rights.check_person("capture commits")
        return git.commits.capture(
            self._space, limits.path("repo", repo), scope, limits.words("tags", tags), install_hook=install_hook
        )

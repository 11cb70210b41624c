"""Everything that differs between Linux, macOS and Windows.

Reserved names and case-insensitive or NFD file systems need no branch: `markdown.names` picks file
names that are safe on all of them, and names are folded before they are compared.
"""

import errno
import os
import re
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from operator import attrgetter
from typing import TypeVar

T = TypeVar("T")
# How far a flush goes on macOS, where fsync stops at the drive's cache: the fcntl calls to try before it.
# Both cover all that was flushed earlier. F_BARRIERFSYNC (85) only orders it; F_FULLFSYNC (51) waits for the disk.
CACHED, ORDERED, DURABLE = (), (85, 51), (51,)
_UNSUPPORTED = (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY)

if sys.platform == "win32":
    import msvcrt

    OPEN_FLAGS = os.O_BINARY
    NO_FOLLOW = 0

    def try_lock(fd: int) -> bool:
        try:
            msvcrt.locking(fd, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def unlock(fd: int) -> None:
        msvcrt.locking(fd, msvcrt.LK_UNLCK, 1)

    def open_folder(path: str) -> int | None:
        """Windows can neither lock nor flush a folder. It keeps an open lock file, and NTFS journals a rename."""
        return None

    # A reader, an editor or a virus scanner that holds a file open blocks a change to it for a moment.
    _PAUSES: tuple[float, ...] = (0.001, 0.01, 0.05, 0.1, 0.3, 0.5, 1.0)
    # A directory listing reports no inode here, and ctime is the creation time.
    _STAMP_FIELDS = ("st_mtime_ns", "st_size")

    class ProcessGroup:
        """A process and its children, as a job object. Ending a .cmd file alone leaves its program running."""

        def __init__(self) -> None:
            import ctypes
            import weakref

            self._kernel, self._handle = ctypes.WinDLL("kernel32"), ctypes.c_void_p
            self._kernel.CreateJobObjectW.restype = self._kernel.OpenProcess.restype = self._handle
            self._job = self._handle(self._kernel.CreateJobObjectW(None, None))
            weakref.finalize(self, self._kernel.CloseHandle, self._job)

        def lead(self, pid: int) -> None:
            set_quota_and_terminate = 0x0101
            process = self._handle(self._kernel.OpenProcess(set_quota_and_terminate, False, pid))
            self._kernel.AssignProcessToJobObject(self._job, process)
            self._kernel.CloseHandle(process)

        def kill(self) -> None:
            self._kernel.TerminateJobObject(self._job, 1)

else:
    import fcntl

    # Non-blocking, so that a FIFO named like a note cannot hang a read.
    OPEN_FLAGS = os.O_NONBLOCK
    NO_FOLLOW = os.O_NOFOLLOW

    def try_lock(fd: int) -> bool:
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def unlock(fd: int) -> None:
        fcntl.flock(fd, fcntl.LOCK_UN)

    def open_folder(path: str) -> int | None:
        return os.open(path, os.O_RDONLY | os.O_DIRECTORY)

    _PAUSES: tuple[float, ...] = ()
    _STAMP_FIELDS = ("st_mtime_ns", "st_ctime_ns", "st_size", "st_ino")

    class ProcessGroup:
        """A process that leads its own session, and its children."""

        def lead(self, pid: int) -> None:
            self._leader = pid

        def kill(self) -> None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._leader, 9)


# What changes when a file does. A sweep asks this of every file, and `attrgetter` is the quickest way.
stamp: Callable[[os.stat_result], tuple[int, ...]] = attrgetter(*_STAMP_FIELDS)


def _retry(change: Callable[..., None], *paths: str) -> None:
    for pause in _PAUSES:
        with suppress(PermissionError):
            return change(*paths)
        time.sleep(pause)
    return change(*paths)


def replace(source: str, target: str) -> None:
    _retry(os.replace, source, target)


def remove(path: str) -> None:
    _retry(os.unlink, path)


def scan(folder: str) -> Iterator[os.DirEntry[str]]:
    fd = open_folder(folder)  # through a descriptor, each entry's stat skips the walk down the path
    try:
        with os.scandir(folder if fd is None else fd) as entries:
            yield from entries
    finally:
        if fd is not None:
            os.close(fd)


def user_id() -> int:
    """This user's number. It is 0 on Windows, where a folder's access list passes to the files in it."""
    if sys.platform == "win32":
        return 0
    return os.geteuid()


def open_lock(path: str) -> int:
    try:
        fd = os.open(path, os.O_RDWR | os.O_CREAT | NO_FOLLOW, 0o666)
    except PermissionError:
        if not os.path.exists(path):
            raise
        return os.open(path, os.O_RDONLY | NO_FOLLOW)  # another user's, which can be locked all the same
    hand_over(fd, os.path.dirname(path))
    return fd


def hand_over(made: int | str, like: str) -> None:
    """Give what root has made to the owner of `like`. Or one run under sudo would lock that owner out."""
    if sys.platform != "win32" and os.geteuid() == 0:
        owner, own = os.stat(like), os.stat(made, follow_symlinks=isinstance(made, int))
        is_only_name = own.st_nlink == 1 or stat.S_ISDIR(own.st_mode)
        if (own.st_uid, own.st_gid) != (owner.st_uid, owner.st_gid) and owner.st_uid and is_only_name:
            with suppress(OSError):  # some file systems have no owners
                os.chown(made, owner.st_uid, owner.st_gid, follow_symlinks=isinstance(made, int))


def sync_file(fd: int, reach: tuple[int, ...] = DURABLE) -> None:
    if sys.platform == "darwin":
        for call in reach:
            try:
                fcntl.fcntl(fd, call)
                return
            except OSError as error:
                if error.errno not in _UNSUPPORTED:
                    raise
    os.fsync(fd)


def sync_folder(path: str, reach: tuple[int, ...] = DURABLE) -> None:
    if (fd := open_folder(path)) is not None:
        try:
            sync_file(fd, reach)
        except OSError as error:
            if error.errno not in _UNSUPPORTED:
                raise
        finally:
            os.close(fd)


def sync_files(paths: list[str]) -> None:
    """Flush files of one file system before they are renamed. For a large batch, Linux needs only one call."""
    for path in paths:
        fd = os.open(path, os.O_RDWR | OPEN_FLAGS)
        try:
            if sys.platform == "linux" and len(paths) > 64:
                import ctypes

                if ctypes.CDLL(None).syncfs(fd) == 0:
                    return
            sync_file(fd, ORDERED if path == paths[-1] else CACHED)
        finally:
            os.close(fd)


def wait_for_writers(path: str, seconds: float) -> None:
    """Wait until no program has the file open for writing. Only Linux can tell: it then grants a read lease."""
    if sys.platform == "linux":
        import signal

        deadline, fd = time.monotonic() + seconds, os.open(path, os.O_RDONLY)
        try:
            # A lease's default signal would end this process; SIGURG is ignored.
            fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGURG)
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                    return
                time.sleep(0.001)
        except OSError:  # not our file, or no leases on this file system
            pass
        finally:
            os.close(fd)


def within(seconds: float, work: Callable[[], T], late: Exception) -> T:
    """Run `work`, and raise `late` if it takes too long. It then goes on alone, until this process ends."""
    outcome: list[T | Exception] = []

    def run() -> None:
        try:
            outcome.append(work())
        except Exception as error:
            outcome.append(error)

    if seconds > 0:
        worker = threading.Thread(target=run, daemon=True, name="memkraft-worker")
        worker.start()
        worker.join(seconds)
    if isinstance(result := outcome[0] if outcome else late, Exception):
        raise result
    return result


def zone_name() -> str:
    """This machine's IANA time zone; "" if it does not tell."""
    name = os.environ.get("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime")
    # macOS may keep the zones in a folder named zoneinfo.default.
    name = re.sub(r".*zoneinfo[^/]*/", "", name)
    return "" if os.path.isabs(name) else name

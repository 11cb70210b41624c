"""Linux's inotify, through ctypes. It lets a long-lived process skip the sweep."""

import ctypes
import errno
import os
import struct
import weakref

from memkraft.markdown.ignore import SETTINGS
from memkraft.markdown.names import ARCHIVE

# From <sys/inotify.h>.
_MODIFY, _ATTRIB, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x2, 0x4, 0x40, 0x80, 0x100, 0x200
_DELETE_SELF, _MOVE_SELF, _UNMOUNT, _OVERFLOW, _IS_FOLDER = 0x400, 0x800, 0x2000, 0x4000, 0x40000000
_WATCHED = _MODIFY | _ATTRIB | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE | _DELETE_SELF | _MOVE_SELF
_NO_BLOCKING, _NO_INHERITING = (getattr(os, name, 0) for name in ("O_NONBLOCK", "O_CLOEXEC"))
_EVENT = struct.Struct("iIII")
# On any other file system (NFS, SMB, FUSE, a VM's share) a change can arrive without an event.
_LOCAL = {"ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "zfs", "bcachefs", "tmpfs", "overlay"}


class Watcher:
    def __init__(self, root: str) -> None:
        """Raises OSError where inotify is missing, used up, or cannot be relied on."""
        if _file_system(root) not in _LOCAL:
            raise OSError(errno.ENOSYS, "no reliable change events here")
        self._root = root
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._fd: int = self._libc.inotify_init1(_NO_BLOCKING | _NO_INHERITING)
        if self._fd < 0:
            raise OSError(ctypes.get_errno(), "inotify_init1")
        self.close = weakref.finalize(self, os.close, self._fd)
        self._folders: dict[int, str] = {}
        self.complete = True

    def add(self, folder: str) -> None:
        """Watch a folder. Call it before listing the folder, so that nothing falls between the two."""
        if folder == ARCHIVE:
            self.add(".memkraft/")
            for settings in SETTINGS[1:]:
                self.add(settings[: settings.rfind("/") + 1])
        handle = self._libc.inotify_add_watch(self._fd, os.fsencode(f"{self._root}/{folder}"), _WATCHED)
        if handle >= 0:
            self._folders[handle] = folder
        elif ctypes.get_errno() not in (errno.ENOENT, errno.ENOTDIR, errno.EACCES):
            self.complete = False  # the limit on watches

    def drain(self) -> set[str] | None:
        """The files named by events since the last call, and new folders with a "/"; None if only a sweep can tell."""
        paths: set[str] = set()
        lost = False
        while True:
            try:
                data = os.read(self._fd, 1 << 16)
            except BlockingIOError:
                return None if lost else paths
            at = 0
            while at < len(data):
                handle, mask, _, size = _EVENT.unpack_from(data, at)
                at += _EVENT.size + size
                name = os.fsdecode(data[at - size : at].rstrip(b"\0"))
                path = self._folders.get(handle, "") + name
                if mask & (_OVERFLOW | _UNMOUNT | _DELETE_SELF | _MOVE_SELF) or path in SETTINGS:
                    lost = True
                elif mask & _IS_FOLDER:
                    hidden = name[:1] == "." or (path[:1] == "." and not path.startswith(ARCHIVE))
                    if mask & _CREATE and not hidden and handle in self._folders:
                        paths.add(f"{path}/")
                        continue
                    lost |= not hidden or path in (".memkraft", ".obsidian", ARCHIVE[:-1])
                elif name:
                    paths.add(path)


def _file_system(root: str) -> str:
    """Raises OSError on any system but Linux, which alone has this table."""
    real, best, kind = os.path.realpath(root) + "/", "", ""
    with open("/proc/self/mounts", encoding="utf-8", errors="surrogateescape") as mounts:
        for line in mounts:
            _, point, name, *_ = line.split()
            point = point.replace("\\040", " ").rstrip("/") + "/"
            if real.startswith(point) and len(point) >= len(best):
                best, kind = point, name
    return kind

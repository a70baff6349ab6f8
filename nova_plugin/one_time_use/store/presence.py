"""How the compute service knows that the host's cleaner is running.

The cleaner holds the lock of a file beside the ledger, and the file has its
version. The kernel drops that lock however the cleaner ends, and it holds
between containers that share the folder.
"""

import contextlib
import fcntl
import os
import pathlib

from outfitter import parts

_NAME = 'cleaner.running'


class Presence:
    """The cleaner's end."""

    def __init__(self, folder: pathlib.Path) -> None:
        self._path = folder / _NAME
        self._descriptor: int | None = None

    def hold(self) -> None:
        """Take the lock if it is free. Call this regularly.

        The ledger's folder may be made, or replaced, while the cleaner runs.
        """
        if self._is_held():
            return
        self.release()
        flags = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW
        try:
            self._descriptor = os.open(self._path, flags, 0o644)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            self.release()
            return
        # On a full disk the cleaner is still running, with no version.
        with contextlib.suppress(OSError):
            os.ftruncate(self._descriptor, 0)
            os.write(self._descriptor, parts.VERSION.encode())

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _is_held(self) -> bool:
        try:
            return self._descriptor is not None and os.path.samestat(
                os.fstat(self._descriptor), self._path.lstat()
            )
        except OSError:
            return False


def find_cleaner(folder: pathlib.Path) -> tuple[bool | None, str | None]:
    """Return whether a cleaner runs, if that is known, and its version."""
    try:
        with (folder / _NAME).open(errors='replace') as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True, file.read() or None
    except FileNotFoundError:
        pass
    except OSError:
        return None, None
    return False, None

"""Opening sockets in another network namespace."""

from collections.abc import Iterator
import contextlib
import ctypes
import os

_CLONE_NEWNET = 0x40000000
_LIBC = ctypes.CDLL(None, use_errno=True)


@contextlib.contextmanager
def entered(name: str) -> Iterator[None]:
    """Move the calling thread. Its new sockets stay in that namespace."""
    with (
        open('/proc/thread-self/ns/net') as home,
        open(f'/run/netns/{name}') as target,
    ):
        _enter(target.fileno())
        try:
            yield
        finally:
            _enter(home.fileno())


def _enter(handle: int) -> None:
    if _LIBC.setns(handle, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

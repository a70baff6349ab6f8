"""The lock that says an agent is running the extension on this host."""

import fcntl
import os
import pathlib

from neutron_ovs_ext import errors


def acquire(folder: pathlib.Path) -> None:
    """Make the proxy's private folder, and hold it until this process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    # A POSIX lock, unlike flock, is not passed on to privsep's forked daemon.
    handle = os.open(folder / 'lock', os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.lockf(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(handle)
        raise errors.MetadataError(
            'An agent on this host is running distributed_metadata. Stop it, '
            'or restart it without the extension.'
        ) from None

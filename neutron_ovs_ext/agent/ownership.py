"""The lock that shows that an agent is running the extension on this host."""

import pathlib
from typing import Any

from oslo_concurrency import lockutils

from neutron_ovs_ext import errors


def acquire(folder: pathlib.Path) -> Any:
    """Create the proxy's private folder, and lock it.

    The lock is held for as long as the caller keeps the returned object. It
    is a POSIX lock, so privsep's forked daemon does not inherit it.
    """
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    lock = lockutils.external_lock('lock', lock_path=str(folder))
    if not lock.acquire(blocking=False):
        raise errors.MetadataError(
            'An agent on this host is running distributed_metadata. Stop it, '
            'or restart it without the extension.'
        )
    return lock

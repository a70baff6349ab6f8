"""The files in the proxy's folder, which the agent and the service share."""

from collections.abc import Iterator
import contextlib
import pathlib

from oslo_concurrency import lockutils

from neutron_ovs_ext import errors

#: The configuration of an HAProxy that the agent starts.
DAEMON_CONFIG = 'haproxy.cfg'
#: The configuration of the service's HAProxy. It exists only while the service
#: may start HAProxy, which is while the map's file is up to date.
SERVICE_CONFIG = 'service.cfg'
MAP = 'guests.map'
PID = 'haproxy.pid'
RUNTIME_SOCKET = 'haproxy.sock'
SERVICE_SOCKET = 'service.sock'
CA = 'ca.pem'
CLIENT = 'client.pem'
#: The interface index of the tap-meta that HAProxy listens on.
TAP_INDEX = 'tap.index'
#: Who runs HAProxy, and the addresses at which it listens.
LISTENERS = 'listeners'
#: The addresses that Nova's name last had.
NOVA_ADDRESSES = 'nova.json'

_MAP_LOCK = 'map.lock'
_LOCK_SECONDS = 15


@contextlib.contextmanager
def map_lock(folder: pathlib.Path) -> Iterator[None]:
    """Keep a change of the map apart from a start of the service's HAProxy.

    An HAProxy that has read the map's file, but does not answer on its runtime
    socket yet, would miss the change.
    """
    lock = lockutils.external_lock(_MAP_LOCK, lock_path=str(folder))
    if not lock.acquire(timeout=_LOCK_SECONDS):
        raise errors.MetadataError(
            f'{folder / _MAP_LOCK} has been locked for {_LOCK_SECONDS} s. '
            f'Restart outfitter-metadata-proxy.'
        )
    try:
        yield
    finally:
        lock.release()

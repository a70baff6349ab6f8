"""The metadata API's own reads of the database, and what it does without."""

from collections.abc import Callable
import contextlib
import functools
import time
from typing import Any, TypeVar

from nova import context as nova_context
from nova import exception
from nova import objects
import nova.conf
from oslo_log import log as logging

from nova_plugin.api import threads

CONF = nova.conf.CONF
LOG = logging.getLogger(__name__)

# Long enough to shield the database from a guest that asks in a loop.
_FRESH_SECONDS = 1
# A database that is down may not answer at all. cloud-init waits for 10 s.
_TIMEOUT = 2
# After a failed read, the server's requests do not wait for another this long.
_PAUSE_SECONDS = 10
_MAX_READS = 64

_T = TypeVar('_T')


class RecentReads:
    """Values of a server that have to be more recent than Nova's cache.

    While a database is down, a value is as old as that cache allows.
    """

    def __init__(self, cache: Any) -> None:
        self._cache = cache
        self._threads = threads.Threads(_MAX_READS)
        # When each server's read has failed.
        self._failed_at: dict[str, float] = {}

    def get(
        self, name: str, instance_id: str, read: Callable[[Any, str], _T]
    ) -> tuple[_T | None, bool]:
        """Return ``read(context, instance_id)``, and whether it is current.

        If the read fails, the value is the last one that is still cached.

        :param name: the value's name in the cache. Two releases share the
            cache during an upgrade, so it changes whenever the type does.
        """
        key = f'outfitter-{name}-{instance_id}'
        cached: tuple[float, _T] | None = self._cache.get(key)
        if cached and 0 <= time.time() - cached[0] < _FRESH_SECONDS:
            return cached[1], True
        last_value = cached[1] if cached else None
        if self._has_just_failed(instance_id):
            return last_value, False
        try:
            value: _T = self._threads.start(
                functools.partial(_read_in_cell, read, instance_id), timeout=0
            ).result(_TIMEOUT)
        except Exception as exc:
            self._failed_at[instance_id] = time.monotonic()
            LOG.warning(
                'The cached metadata is served, as the database could not be '
                'read: %r',
                exc,
                instance_uuid=instance_id,
            )
            return last_value, False
        if CONF.api.metadata_cache_expiration > 0:
            self._cache.set(key, (time.time(), value))
        return value, True

    def _has_just_failed(self, instance_id: str) -> bool:
        since = time.monotonic() - _PAUSE_SECONDS
        self._failed_at = {
            server: failed_at
            for server, failed_at in self._failed_at.copy().items()
            if failed_at > since
        }
        return instance_id in self._failed_at


def _read_in_cell(read: Callable[[Any, str], _T], instance_id: str) -> _T:
    context = nova_context.get_admin_context()
    if not CONF.api.local_metadata_per_cell:
        # If there is no mapping, Nova found the server in the local cell.
        with contextlib.suppress(exception.InstanceMappingNotFound):
            mapping = objects.InstanceMapping.get_by_instance_uuid(
                context, instance_id
            )
            nova_context.set_target_cell(context, mapping.cell_mapping)
    return read(context, instance_id)

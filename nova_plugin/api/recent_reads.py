"""The metadata API's own reads of the database, and what it does without."""

from collections.abc import Callable
from concurrent import futures
import contextlib
import time
from typing import Any, TypeVar

from nova import context as nova_context
from nova import exception
from nova import objects
import nova.conf
from oslo_log import log as logging

CONF = nova.conf.CONF
LOG = logging.getLogger(__name__)

# Long enough to shield the database from a guest that asks in a loop.
_FRESH_SECONDS = 1
# A database that is down may not answer at all. cloud-init waits for 10 s.
_TIMEOUT = 3
_MAX_READS = 64

_T = TypeVar('_T')


class RecentReads:
    """Values of a server that have to be more recent than Nova's cache.

    While a database is down, a value is as old as that cache allows.
    """

    def __init__(self, cache: Any) -> None:
        self._cache = cache
        self._pool = futures.ThreadPoolExecutor(_MAX_READS)

    def get(
        self,
        name: str,
        instance_id: str,
        read: Callable[[Any, str], _T],
        fallback: _T,
    ) -> _T:
        """Return ``read(context, instance_id)``, as of a second ago at most.

        :param name: the value's name in the cache. Two releases share the
            cache during an upgrade, so it changes whenever the type does.
        :param fallback: used if the read fails, and no earlier one is cached
        """
        key = f'outfitter-{name}-{instance_id}'
        last: tuple[float, _T] = self._cache.get(key) or (0, fallback)
        read_at, last_value = last
        if 0 <= time.time() - read_at < _FRESH_SECONDS:
            return last_value
        future = self._pool.submit(_read_in_cell, read, instance_id)
        try:
            value = future.result(_TIMEOUT)
        except Exception as exc:
            future.cancel()
            LOG.warning(
                'The cached metadata is served, as the database could not be '
                'read: %r',
                exc,
                instance_uuid=instance_id,
            )
            return last_value
        if CONF.api.metadata_cache_expiration > 0:
            self._cache.set(key, (time.time(), value))
        return value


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

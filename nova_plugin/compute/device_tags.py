"""A compute host's part in device tags: changing them, and publishing."""

from collections.abc import Iterator
import contextlib
from typing import Any

from nova import exception
from nova import objects
import nova.conf
from oslo_concurrency import lockutils
from oslo_log import log as logging

from nova_plugin.device_tags import records
from nova_plugin.device_tags import uniqueness

CONF = nova.conf.CONF
LOG = logging.getLogger(__name__)

# Twice this is well within the time for which the API waits for an answer.
_LOCK_SECONDS = 15
_BUSY = (
    'Tags cannot be changed while the server is busy with another task. Try '
    'again when that has ended.'
)


def nic_lock(instance_id: str) -> Any:
    """Return the lock on the tags of a server's NICs.

    Its disks have stock's lock on the instance. That can be held for minutes,
    which is too long for the attachment of a NIC to wait.
    """
    return lockutils.internal_lock(f'outfitter-nics-{instance_id}')


@contextlib.contextmanager
def _unless_busy(lock: Any) -> Iterator[None]:
    """Hold a lock, but never make a change whose caller has given up."""
    if not lock.acquire(timeout=_LOCK_SECONDS):
        raise exception.Invalid(_BUSY)
    try:
        yield
    finally:
        lock.release()


class DeviceTags:
    def __init__(self, host: str, driver: Any, network_api: Any) -> None:
        self._host = host
        self._driver = driver
        self._network_api = network_api
        self._is_supported = hasattr(driver, 'publish_devices')

    def set_tag(
        self, context: Any, instance_id: str, device_id: str, tag: str | None
    ) -> None:
        if not self._is_supported:
            raise exception.Invalid(
                "Tags cannot be changed: the server's host does not run "
                "Outfitter's libvirt driver."
            )
        context = context.elevated()
        with (
            _unless_busy(lockutils.internal_lock(instance_id)),
            _unless_busy(nic_lock(instance_id)),
        ):
            self._set_tag(context, instance_id, device_id, tag)
        self._publish(context, instance_id)

    def publish(self, context: Any, instance_id: str) -> None:
        """Store a server's inventory anew. A failure is only logged."""
        if not self._is_supported:
            return
        try:
            self._publish(context.elevated(), instance_id)
        except Exception:
            LOG.exception(
                'Could not publish the devices.', instance_uuid=instance_id
            )

    def _set_tag(
        self, context: Any, instance_id: str, device_id: str, tag: str | None
    ) -> None:
        instance = _instance(context, instance_id)
        if instance.host != self._host or instance.task_state:
            raise exception.Invalid(_BUSY)
        recorded = records.Records(context, instance)
        row = recorded.nics.get(device_id) or recorded.disks.get(device_id)
        if row is None:
            raise exception.DeviceNotFound(device=device_id)
        if 'tag' in row and row.tag == tag:
            return
        if device_id in recorded.nics:
            uniqueness.check_new_nic(
                CONF, context, instance, tag, self._network_api
            )
        else:
            uniqueness.check_new_disk(CONF, recorded.disks.values(), tag)
        row.tag = tag
        row.save()

    def _publish(self, context: Any, instance_id: str) -> None:
        # Everything is read under the lock, so the last to write is right.
        with lockutils.lock(f'outfitter-inventory-{instance_id}'):
            try:
                instance = _instance(context, instance_id)
                if instance.host == self._host:
                    self._driver.publish_devices(context, instance)
            except exception.InstanceNotFound:
                LOG.debug(
                    'There is no guest to describe.', instance_uuid=instance_id
                )


def _instance(context: Any, instance_id: str) -> Any:
    return objects.Instance.get_by_uuid(
        context, instance_id, expected_attrs=['flavor', 'info_cache']
    )

"""Changing a device's tag on a compute host, and storing the inventory."""

from collections.abc import Iterator
import contextlib
from typing import Any

from nova import context as nova_context
from nova import exception
import nova.conf
from oslo_concurrency import lockutils
from oslo_log import log as logging

from nova_plugin.device_tags import database
from nova_plugin.device_tags import devices
from nova_plugin.device_tags import listing
from nova_plugin.device_tags import refusals
from nova_plugin.device_tags import rule_request
from nova_plugin.device_tags import tag_rules
from nova_plugin.device_tags import udev_rules
from outfitter import errors

CONF = nova.conf.CONF
LOG = logging.getLogger(__name__)

# A change of tag waits for two locks, and must end before the RPC call does.
_LOCK_SECONDS = 15
_BUSY = (
    'Tags cannot be changed while the server is busy with another task. Try '
    'again when that has ended.'
)


def nic_lock(instance_id: str) -> Any:
    """Return the lock on the tags of a server's NICs.

    The tags of its disks are under Nova's lock on the instance. That lock can
    be held for minutes, which is too long for a NIC's attachment to wait.
    """
    return lockutils.internal_lock(f'outfitter-nics-{instance_id}')


@contextlib.contextmanager
def _unless_busy(lock: Any) -> Iterator[None]:
    """Hold a lock, or refuse before the API stops waiting for the answer."""
    if not lock.acquire(timeout=_LOCK_SECONDS):
        raise refusals.refusal(errors.Code.SERVER_BUSY, _BUSY)
    try:
        yield
    finally:
        lock.release()


def _held(kind: str, tag: str) -> Exception:
    return refusals.refusal(
        errors.Code.TAG_HELD,
        f"The guest's udev rules give tag '{tag}' to another "
        f'{"NIC" if kind == devices.NIC else "disk"}, and cannot change while '
        f'it runs. Stop the server first.',
    )


class DeviceTags:
    def __init__(self, host: str, driver: Any, network_api: Any) -> None:
        self._host = host
        self._driver = driver
        self._network_api = network_api
        self._is_supported = hasattr(driver, 'publish_devices')

    def set_tag(
        self, context: Any, instance_id: str, device_id: str, tag: str | None
    ) -> devices.Effect:
        if not self._is_supported:
            raise refusals.refusal(
                errors.Code.HOST_UNSUPPORTED,
                "Tags cannot be changed: the server's host does not run "
                "Outfitter's libvirt driver.",
            )
        context = context.elevated()
        with (
            _unless_busy(lockutils.internal_lock(instance_id)),
            _unless_busy(nic_lock(instance_id)),
        ):
            effect = self._set_tag(context, instance_id, device_id, tag)
        self._publish(context, instance_id)
        return effect

    def before_attach(self, instance: Any, kind: str, tag: str | None) -> None:
        """Refuse a tag that the udev rules give to a device in the guest."""
        if not (self._is_supported and tag):
            return
        rules = self._driver.current_rules(instance)
        if holder := udev_rules.holder(rules or (), kind, tag):
            context = nova_context.get_admin_context()
            instance = database.load_instance(context, instance.uuid)
            attached = listing.all_devices(context, instance)
            if holder in map(udev_rules.pattern, attached):
                raise _held(kind, tag)

    def before_detach(self, context: Any, mapping: Any) -> None:
        """Record that a volume loses its tag: it may be attached untagged."""
        if self._is_supported and mapping.tag:
            instance = database.load_instance(
                context.elevated(), mapping.instance_uuid
            )
            self._driver.resets.flag(instance, mapping.volume_id)

    def publish(self, context: Any, instance_id: str) -> None:
        """Store a new inventory of a server. A failure is only logged."""
        if not self._is_supported:
            return
        try:
            self._publish(context.elevated(), instance_id)
        except Exception:
            LOG.exception(
                'Could not store the device inventory.',
                instance_uuid=instance_id,
            )

    def _set_tag(
        self, context: Any, instance_id: str, device_id: str, tag: str | None
    ) -> devices.Effect:
        instance = database.load_instance(context, instance_id)
        if instance.host != self._host or instance.task_state:
            raise refusals.refusal(errors.Code.SERVER_BUSY, _BUSY)
        rows = database.DeviceRows(context, instance)
        row = rows.nics.get(device_id) or rows.disks.get(device_id)
        if row is None:
            raise refusals.refusal(
                errors.Code.SERVER_DEVICE_NOT_FOUND,
                f'Server {instance_id} has no device {device_id}.',
            )
        old_tag = rows.tags.get(device_id)
        if old_tag == tag:
            return self._check_rules(context, instance, device_id, tag)
        if device_id in rows.nics:
            tag_rules.check_new_nic(
                CONF, context, instance, tag, self._network_api
            )
        else:
            tag_rules.check_new_disk(CONF, rows.disks.values(), tag)
        effect = self._check_rules(context, instance, device_id, tag)
        if old_tag and device_id in rows.disks:
            # The guest may mount this disk by its old tag. A NIC's old name
            # does no harm until the metadata service corrects it.
            self._driver.resets.flag(instance, device_id)
        row.tag = tag
        row.save()
        LOG.debug(
            'Changed the tag of device %s from %r to %r.',
            device_id,
            old_tag,
            tag,
            instance=instance,
        )
        return effect

    def _check_rules(
        self, context: Any, instance: Any, device_id: str, tag: str | None
    ) -> devices.Effect:
        """Refuse a tag that the udev rules hold, or say when they get it."""
        rules = self._driver.current_rules(instance)
        if rules is None and not rule_request.is_made_by(instance):
            return devices.Effect.NOW
        attached = listing.all_devices(context, instance)
        device = next(each for each in attached if each.id == device_id)
        if not tag:
            return devices.Effect.AT_POWER_ON
        holder = udev_rules.holder(rules or (), device.type, tag)
        if holder not in (None, udev_rules.pattern(device)):
            raise _held(device.type, tag)
        if device in udev_rules.recognizable(attached):
            return devices.Effect.AT_POWER_ON
        return devices.Effect.WITH_GUEST_TOOL

    def _publish(self, context: Any, instance_id: str) -> None:
        # Read under the lock too, so that the last writer has the newest data.
        with lockutils.lock(f'outfitter-inventory-{instance_id}'):
            try:
                instance = database.load_instance(context, instance_id)
                if instance.host == self._host:
                    self._driver.publish_devices(context, instance)
            except exception.InstanceNotFound:
                LOG.debug(
                    'No device inventory is stored: the guest is gone.',
                    instance_uuid=instance_id,
                )

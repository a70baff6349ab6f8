"""Changing a device's tag on a compute host, and storing the inventory."""

from collections.abc import Iterator, Sequence
import contextlib
import dataclasses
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
        f"Tag '{tag}' would lead to the wrong "
        f'{"NIC" if kind == devices.NIC else "disk"}, because the udev rules '
        f'of a running guest cannot change. Stop the server first.',
    )


def _check_attachment(
    instance: Any, new: devices.Device, rules: Sequence[udev_rules.Rule]
) -> None:
    context = nova_context.get_admin_context()
    instance = database.load_instance(context, instance.uuid)
    attached = listing.all_devices(context, instance)
    if tag := udev_rules.misled_by(new, attached, rules):
        raise _held(new.type, tag)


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

    def before_volume_attach(
        self, instance: Any, volume_id: str, tag: str | None
    ) -> None:
        if rules := self._rules(instance):
            new = devices.Device(volume_id, 'volume', tag, serial=volume_id)
            _check_attachment(instance, new, rules)

    def before_port_attach(
        self, context: Any, instance: Any, port_id: str | None, tag: str | None
    ) -> None:
        if rules := self._rules(instance):
            new = devices.Device(port_id or '', 'port', tag)
            if port_id:
                port = self._network_api.show_port(context.elevated(), port_id)
                new = dataclasses.replace(new, mac=port['port']['mac_address'])
            _check_attachment(instance, new, rules)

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

    def _rules(self, instance: Any) -> Sequence[udev_rules.Rule] | None:
        if not self._is_supported:
            return None
        rules: Sequence[udev_rules.Rule] = self._driver.current_rules(instance)
        return rules

    def _check_rules(
        self, context: Any, instance: Any, device_id: str, tag: str | None
    ) -> devices.Effect:
        """Refuse a tag that the udev rules hold, or say when they get it."""
        rules = self._rules(instance)
        if rules is None and not self._driver.will_give_rules(instance):
            return devices.Effect.NOW
        if not tag:
            return devices.Effect.AT_POWER_ON
        attached = listing.all_devices(context, instance)
        device = next(each for each in attached if each.id == device_id)
        holder = udev_rules.holder(rules or (), device.type, tag)
        is_held = holder not in (None, udev_rules.pattern(device))
        if is_held and tag != device.tag:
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

"""Turning a guest's reset into a hard reboot, once a disk has lost a tag.

A guest that reboots itself, or crashes and resets, keeps its QEMU process, and
with it the SMBIOS table and the config drive. Those would confirm the old
tags, and the guest could not tell. Only a power-on gives it new ones.
"""

from collections.abc import Callable
import time
from typing import Any

from nova import context as nova_context
from nova import exception
from nova import objects
from nova.compute import instance_actions
from nova.compute import task_states
from nova.compute import vm_states
import nova.conf
from nova.virt import block_device
from nova.virt import hardware
from nova.virt.libvirt import event as libvirt_event
from oslo_concurrency import lockutils
from oslo_log import log as logging
from oslo_serialization import jsonutils

from nova_plugin import compat
from nova_plugin.device_tags import database

CONF = nova.conf.CONF
LOG = logging.getLogger(__name__)

#: This key is in an instance's system metadata from when one of its disks
#: loses a tag until its guest has been powered on with a new inventory.
RETAGGED = 'outfitter_retagged'

# libvirt's VIR_DOMAIN_EVENT_ID_REBOOT, which Nova's test fixture lacks.
_EVENT_ID_REBOOT = 1
# Later than this after its reset, a guest may be writing to its disks again.
_MAX_AGE_SECONDS = 5
_NOT_NEEDED = (
    "The guest's reset does not become a hard reboot: no disk has lost a tag "
    'since its power-on, or that reboot has already begun.'
)


class ResetEvent(libvirt_event.LibvirtEvent):
    """QEMU has reset a guest's hardware."""

    def __init__(self, instance_id: str) -> None:
        super().__init__(instance_id)
        self._reported_at = time.monotonic()

    def seconds_left(self) -> float:
        """Return how much longer it is safe to power the guest off."""
        age = time.monotonic() - self._reported_at
        return max(0, _MAX_AGE_SECONDS - age)


class _LeftRunning(Exception):
    """The guest must not be powered off, for the reason in the message."""


class ResetHandler:
    #: ComputeManager.reboot_instance. The manager sets this.
    reboot_instance: Callable[..., None] | None = None

    def __init__(self, host: Any, power_off: Callable[[Any], None]) -> None:
        self._host = host
        self._queue_event = compat.queue_event(host)
        self._power_off = power_off
        # The guests with RETAGGED. Any other's reset needs no database query.
        self._retagged: set[str] = set()

    def subscribe(self) -> None:
        """Subscribe to resets. Each new connection to libvirt needs this."""
        self._host.get_connection().domainEventRegisterAny(
            None, _EVENT_ID_REBOOT, self._queue, None
        )

    def track(self, instance: Any) -> None:
        if RETAGGED in instance.system_metadata:
            self._retagged.add(instance.uuid)
        else:
            self._retagged.discard(instance.uuid)

    def flag(self, instance: Any, disk_id: str) -> None:
        """Record that one of a server's disks is about to lose its tag."""
        instance.system_metadata[RETAGGED] = 'True'
        instance.save()
        self.track(instance)
        LOG.debug(
            "Disk %s is losing its tag, so the guest's next reset will become "
            'a hard reboot.',
            disk_id,
            instance=instance,
        )

    def clear(self, context: Any, instance: Any) -> None:
        """Record that a guest has been powered on with its present tags."""
        self._retagged.discard(instance.uuid)
        if not instance.system_metadata.pop(RETAGGED, None):
            return
        LOG.debug(
            'The guest was powered on with its present tags, so its resets no '
            'longer become hard reboots.',
            instance=instance,
        )
        # The caller's copy may have changes that are not ready to be saved.
        try:
            saved = database.load_instance(context, instance.uuid)
            saved.system_metadata.pop(RETAGGED, None)
            saved.save()
        except Exception:
            # The guest is running, and at worst is rebooted once too often.
            LOG.exception('Could not clear %s.', RETAGGED, instance=instance)

    def handle(self, event: ResetEvent) -> None:
        if not (self.reboot_instance and event.uuid in self._retagged):
            # The thread's current context is that of an unrelated event.
            context = nova_context.get_admin_context()
            LOG.debug(_NOT_NEEDED, context=context, instance_uuid=event.uuid)
            return
        # Firmware can reset a machine several times for one reboot.
        self._retagged.discard(event.uuid)
        compat.spawn(self._restart, event, self.reboot_instance)

    def _queue(self, connection: Any, domain: Any, opaque: None) -> None:
        # libvirt's own thread calls this, and must neither block nor log.
        self._queue_event(ResetEvent(domain.UUIDString()))

    def _restart(
        self, event: ResetEvent, reboot_instance: Callable[..., None]
    ) -> None:
        context = nova_context.get_admin_context()
        # The log then has the request ID of the reboot's instance action.
        context.update_store()
        try:
            if instance := self._stop_if_retagged(context, event):
                objects.InstanceAction.action_start(
                    context,
                    instance.uuid,
                    instance_actions.REBOOT,
                    want_result=False,
                )
                reboot_instance(
                    context,
                    instance=instance,
                    block_device_info=None,
                    reboot_type='HARD',
                )
        except exception.InstanceNotFound:
            LOG.debug(
                'The guest is gone since its reset.', instance_uuid=event.uuid
            )
        except _LeftRunning as reason:
            self._retagged.add(event.uuid)
            LOG.warning(
                'The guest has reset after a change of tag, and may boot with '
                'its old tags. It is not power cycled, because %s.',
                reason,
                instance_uuid=event.uuid,
            )
        except Exception:
            self._retagged.add(event.uuid)
            LOG.exception(
                'Could not power cycle the guest.', instance_uuid=event.uuid
            )

    def _stop_if_retagged(self, context: Any, event: ResetEvent) -> Any:
        """Power the guest off if it needs that, and return its instance."""
        lock = lockutils.internal_lock(event.uuid)
        if not lock.acquire(timeout=event.seconds_left()):
            raise _LeftRunning('another operation holds its lock')
        try:
            instance = database.load_instance(context, event.uuid)
            if RETAGGED not in instance.system_metadata:
                LOG.debug(_NOT_NEEDED, instance=instance)
                return None
            if instance.task_state or instance.vm_state != vm_states.ACTIVE:
                state = instance.task_state or instance.vm_state
                raise _LeftRunning(f'it is {state}')
            if device := self._device_that_needs_a_token(context, instance):
                raise _LeftRunning(f"its {device} needs a user's token")
            self._stop(instance, event)
            return instance
        finally:
            lock.release()

    def _stop(self, instance: Any, event: ResetEvent) -> None:
        # Power off now: Nova's hard reboot first calls Neutron and Cinder, and
        # the guest would go on booting meanwhile. If nova-compute restarts in
        # this task state, it finishes the reboot only if the guest is off.
        instance.task_state = task_states.REBOOT_STARTED_HARD
        instance.save(expected_task_state=[None])
        try:
            if not event.seconds_left():
                raise _LeftRunning(
                    f'over {_MAX_AGE_SECONDS} s have passed since the reset'
                )
            self._power_off(instance)
        except Exception:
            instance.task_state = None
            instance.save(
                expected_task_state=[task_states.REBOOT_STARTED_HARD]
            )
            raise
        LOG.info(
            'Power cycling the guest, which has reset after a change of tag.',
            instance=instance,
        )

    def _device_that_needs_a_token(
        self, context: Any, instance: Any
    ) -> str | None:
        """Name a device that a hard reboot without a user cannot set up."""
        if hardware.get_vtpm_constraint(instance.flavor, instance.image_meta):
            security = compat.tpm_secret_security(instance.flavor)
            if security != 'deployment' and not (
                security == 'host'
                and self._host.find_secret('vtpm', instance.uuid)
            ):
                return 'TPM'
        if instance.flavor.extra_specs.get('accel:device_profile'):
            return 'accelerator'
        for mapping in objects.BlockDeviceMappingList.get_by_instance_uuid(
            context, instance.uuid
        ):
            connection = jsonutils.loads(mapping.connection_info or '{}') or {}
            if connection.get('multiattach') and not CONF.cinder.auth_type:
                return 'multiattach volume'
            if connection.get('data', {}).get('encrypted'):
                volume_id = block_device.get_volume_id(connection)
                if not self._host.find_secret('volume', volume_id):
                    return 'encrypted volume'
        return None

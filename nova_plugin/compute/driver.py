"""The virt driver: ``compute_driver = outfitter.LibvirtDriver``."""

from collections.abc import Callable, Sequence
import pathlib
from typing import Any

from nova import exception
from nova.api.metadata import base
from nova.compute import task_states
from nova.compute import vm_states
import nova.conf
from nova.virt import configdrive
from nova.virt.libvirt import driver
from nova.virt.libvirt import utils as libvirt_utils
from oslo_log import log as logging
from oslo_utils import strutils
from oslo_utils import uuidutils

from nova_plugin.compute import resets
from nova_plugin.device_tags import config_drive
from nova_plugin.device_tags import database
from nova_plugin.device_tags import devices
from nova_plugin.device_tags import domain
from nova_plugin.device_tags import inventory
from nova_plugin.device_tags import listing
from nova_plugin.device_tags import rule_request
from nova_plugin.device_tags import serials
from nova_plugin.device_tags import smbios
from nova_plugin.device_tags import stored
from nova_plugin.device_tags import udev_rules
from nova_plugin.extra_specs import additions

CONF = nova.conf.CONF
LOG = logging.getLogger(__name__)

_CONFIG_DRIVE = 'disk.config'
# In these states Nova defines a guest that keeps the hardware it had. libvirt
# refuses to migrate a guest to a definition with another SMBIOS table.
_NOT_A_POWER_ON = (task_states.MIGRATING, task_states.RESUMING)


class LibvirtDriver(driver.LibvirtDriver):
    """Nova's libvirt driver, with device addresses as the guest sees them."""

    #: Called with a guest's UUID and XML. It raises if that must not start.
    start_check: Callable[[str, str], None] | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.resets = resets.ResetHandler(self._host, self.power_off)

    def publish_devices(self, context: Any, instance: Any) -> None:
        """Store a new inventory, for the API and the metadata service."""
        self.resets.track(instance)
        instance.device_metadata = self._build_device_metadata(
            context, instance
        )
        stored.save(context, instance.uuid, instance.device_metadata)

    def current_rules(self, instance: Any) -> list[udev_rules.Rule] | None:
        """Return the udev rules of a guest that has not been powered off."""
        if instance.vm_state == vm_states.STOPPED:
            return None
        try:
            xml = self._host.get_guest(instance).get_xml_desc()
        except exception.InstanceNotFound:
            return None
        return smbios.rules_in(xml)

    def will_give_rules(self, instance: Any) -> bool:
        """Return whether the guest's next power-on has udev rules."""
        if not rule_request.is_made_by(instance):
            return False
        try:
            return smbios.has_table(self._definition(instance))
        except exception.InstanceNotFound:
            return True

    def reboot(
        self,
        context: Any,
        instance: Any,
        network_info: Any,
        reboot_type: str,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        # A soft reboot shuts the guest down and launches its saved definition,
        # with no hook in between. No tag can change until it has ended.
        is_stored = False
        if reboot_type == 'SOFT':
            try:
                is_stored = self._prepare_power_on(context, instance)
            except driver.libvirt.libvirtError:
                LOG.exception(
                    'The guest cannot be redefined. Shutting it down for a '
                    'hard reboot.',
                    instance=instance,
                )
                self._clean_shutdown(
                    instance,
                    CONF.libvirt.wait_soft_reboot_seconds,
                    CONF.compute.shutdown_retry_interval,
                )
                reboot_type = 'HARD'
        super().reboot(
            context, instance, network_info, reboot_type, *args, **kwargs
        )
        if is_stored:
            self.resets.clear(context, instance)

    def emit_event(self, event: Any) -> None:
        if isinstance(event, resets.ResetEvent):
            self.resets.handle(event)
        else:
            super().emit_event(event)

    def _handle_conn_event(self, enabled: bool, reason: str | None) -> None:
        super()._handle_conn_event(enabled, reason)
        if enabled and CONF.libvirt.virt_type in ('kvm', 'qemu'):
            self.resets.subscribe()

    def _build_device_metadata(self, context: Any, instance: Any) -> Any:
        return self._list_live_devices(context, instance).device_metadata

    def _list_live_devices(
        self, context: Any, instance: Any
    ) -> listing.GuestList:
        xml = self._host.get_guest(instance).get_xml_desc()
        guest = domain.Domain(xml, instance.uuid)
        current = self._take_inventory(context, instance, guest)
        return listing.GuestList(
            current, self._encode(context, instance, current)
        )

    def _take_inventory(
        self, context: Any, instance: Any, guest: domain.Domain
    ) -> devices.Inventory:
        # While a server is built, another thread fills in its ports.
        instance.info_cache.refresh()
        rows = database.DeviceRows(context, instance)
        return inventory.take(
            CONF.host,
            rows.devices(),
            rows.ports(),
            guest,
            strutils.bool_from_string(
                instance.flavor.extra_specs.get(additions.UNTAGGED.name)
            ),
        )

    def _encode(
        self, context: Any, instance: Any, current: devices.Inventory
    ) -> Any:
        nova_metadata = super()._build_device_metadata(context, instance)
        return stored.encode(current, nova_metadata, instance.device_metadata)

    def _get_guest_storage_config(
        self, context: Any, instance: Any, *args: Any
    ) -> Any:
        configs = super()._get_guest_storage_config(context, instance, *args)
        serials.apply(context, instance, configs)
        return configs

    def _create_guest(
        self,
        context: Any,
        xml: str,
        instance: Any,
        power_on: bool = True,
        pause: bool = False,
        post_xml_callback: Callable[[], None] | None = None,
    ) -> Any:
        if self.start_check:
            self.start_check(instance.uuid, xml)

        is_stored = False

        # libvirt has just assigned the addresses, and the guest is still off.
        def after_define() -> None:
            nonlocal is_stored
            if instance.task_state not in _NOT_A_POWER_ON:
                is_stored = self._prepare_power_on(context, instance)
            if post_xml_callback:
                post_xml_callback()

        guest = super()._create_guest(
            context, xml, instance, power_on, pause, after_define
        )
        if is_stored:
            self.resets.clear(context, instance)
        return guest

    def _create_configdrive(
        self,
        context: Any,
        instance: Any,
        injection_info: Any,
        rescue: bool = False,
    ) -> None:
        # Nova's method cannot be reused: it creates the InstanceMetadata that
        # lists the devices, and writes the drive, with no hook in between.
        if not configdrive.required_by(instance):
            return
        name = f'{_CONFIG_DRIVE}.rescue' if rescue else _CONFIG_DRIVE
        image_type = self._get_disk_config_image_type()
        image = self.image_backend.by_name(instance, name, image_type)
        if image.exists():
            return
        password = injection_info.admin_pass
        instance_metadata = base.InstanceMetadata(
            instance,
            content=injection_info.files,
            extra_md={'admin_pass': password} if password else {},
            network_info=injection_info.network_info,
        )
        on_rbd = image_type == 'rbd'
        is_renewed = _makes_iso() and not (on_rbd or rescue)
        if not is_renewed:
            LOG.debug(
                'No address on the config drive is trusted: only an ISO drive '
                'in a file, outside a rescue, is renewed. This one has format '
                '%s, image type %s and the name %s.',
                CONF.config_drive_format,
                image_type,
                name,
                instance=instance,
            )
        path = pathlib.Path(libvirt_utils.get_instance_path(instance), name)
        guest_list = self._list_live_devices(context, instance)
        config_drive.create(
            path, instance_metadata, guest_list, trusted=is_renewed
        )
        try:
            image.import_file(instance, str(path), name)
        finally:
            if on_rbd:
                path.unlink()

    def _prepare_power_on(self, context: Any, instance: Any) -> bool:
        """Renew the inventory, the config drive and the SMBIOS OEM strings.

        The guest starts even if the first two cannot be renewed, because the
        OEM strings show it which of its tags are out of date.

        :returns: whether a new inventory was stored.
        """
        xml = self._definition(instance)
        current, is_stored, wants_rules = None, False, False
        try:
            wants_rules = rule_request.is_made_by(instance)
            guest = domain.Domain(xml, instance.uuid)
            current = self._take_inventory(context, instance, guest)
            instance.device_metadata = self._encode(context, instance, current)
            stored.save(context, instance.uuid, instance.device_metadata)
            is_stored = True
            if _makes_iso():
                _renew_config_drive(
                    guest, listing.GuestList(current, instance.device_metadata)
                )
        except Exception:
            LOG.exception(
                'The guest starts with an old list of its devices.',
                instance=instance,
            )
        confirmed = current.devices if current else _unchanged(instance, xml)
        LOG.debug(
            'The SMBIOS table for this power-on confirms the tags %r.',
            [device.tag for device in confirmed if device.tag],
            instance=instance,
        )
        strings = smbios.oem_strings(uuidutils.generate_uuid(), confirmed)
        if wants_rules:
            strings = smbios.with_rules(strings, confirmed)
            if current:
                entries = listing.GuestList(current).render('latest', True)
                strings = smbios.with_list(strings, instance.uuid, entries)
        # Read it again: a NIC is attached or detached without the lock.
        xml = self._definition(instance)
        if new_xml := smbios.with_oem_strings(xml, strings):
            self._host.write_instance_config(new_xml)
        return is_stored

    def _definition(self, instance: Any) -> str:
        """Return the XML that the guest's next power-on will use."""
        guest = self._host.get_guest(instance)
        return str(guest.get_xml_desc(dump_inactive=True, dump_sensitive=True))


def _unchanged(instance: Any, xml: str) -> Sequence[devices.Device]:
    """Return the devices whose last published tags are sure to hold still."""
    # No host sees the volumes that are attached or detached while shelved.
    if instance.task_state == task_states.SPAWNING:
        return ()
    try:
        if resets.RETAGGED in instance.system_metadata:
            return ()
        earlier = stored.devices_as_published(instance.device_metadata)
        return inventory.recognize(earlier, domain.Domain(xml, instance.uuid))
    except Exception:
        LOG.exception('No tag can be confirmed.', instance=instance)
        return ()


def _renew_config_drive(
    guest: domain.Domain, guest_list: listing.GuestList
) -> None:
    for disk in guest.disks:
        # A drive that is not a CD-ROM can have been written by the guest.
        if disk.image == _CONFIG_DRIVE and disk.is_cdrom and disk.file:
            path = pathlib.Path(disk.file)
            if path.exists():
                config_drive.renew(path, guest_list)


def _makes_iso() -> bool:
    return bool(CONF.config_drive_format == 'iso9660')

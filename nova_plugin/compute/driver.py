"""The virt driver: ``compute_driver = outfitter.LibvirtDriver``."""

from collections.abc import Callable
import pathlib
from typing import Any

from nova.api.metadata import base as instance_metadata
from nova.compute import task_states
import nova.conf
from nova.virt import configdrive
from nova.virt.libvirt import driver
from nova.virt.libvirt import utils as libvirt_utils
from oslo_log import log as logging
from oslo_utils import strutils

from nova_plugin.device_tags import config_drive
from nova_plugin.device_tags import domain
from nova_plugin.device_tags import inventory
from nova_plugin.device_tags import records
from nova_plugin.device_tags import serials
from nova_plugin.device_tags import stored
from nova_plugin.extra_specs import additions

CONF = nova.conf.CONF
LOG = logging.getLogger(__name__)

_CONFIG_DRIVE = 'disk.config'
# A guest that is defined in these states goes on with the hardware it had.
_NOT_OFF = (task_states.MIGRATING, task_states.RESUMING)


class LibvirtDriver(driver.LibvirtDriver):
    """Nova's libvirt driver, telling each guest the truth of its devices."""

    #: Is given a guest's UUID and XML, and raises if it must not start.
    start_check: Callable[[str, str], None] | None = None

    def publish_devices(self, context: Any, instance: Any) -> None:
        """Store what the guest has now, for the API and the metadata."""
        instance.device_metadata = self._build_device_metadata(
            context, instance
        )
        stored.save(context, instance.uuid, instance.device_metadata)

    def _build_device_metadata(self, context: Any, instance: Any) -> Any:
        # While a server is built, another thread fills in its ports.
        instance.info_cache.refresh()
        recorded = records.Records(context, instance)
        found = inventory.take(
            CONF.host,
            recorded.devices(),
            recorded.ports,
            self._domain(instance),
            strutils.bool_from_string(
                instance.flavor.extra_specs.get(additions.UNTAGGED.name)
            ),
        )
        stock = super()._build_device_metadata(context, instance)
        return stored.encode(found, stock)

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

        # libvirt has just chosen the addresses, and the guest has yet to ask.
        def defined() -> None:
            if instance.task_state not in _NOT_OFF:
                self._tell_guest(context, instance)
            if post_xml_callback:
                post_xml_callback()

        return super()._create_guest(
            context, xml, instance, power_on, pause, defined
        )

    def _create_configdrive(
        self,
        context: Any,
        instance: Any,
        injection_info: Any,
        rescue: bool = False,
    ) -> None:
        # Stock's method names the class that lists the devices, so it cannot
        # be called with ours.
        if not configdrive.required_by(instance):
            return
        name = f'{_CONFIG_DRIVE}.rescue' if rescue else _CONFIG_DRIVE
        image_type = self._get_disk_config_image_type()
        image = self.image_backend.by_name(instance, name, image_type)
        if image.exists():
            return
        password = injection_info.admin_pass
        stock = instance_metadata.InstanceMetadata(
            instance,
            content=injection_info.files,
            extra_md={'admin_pass': password} if password else {},
            network_info=injection_info.network_info,
        )
        on_rbd = image_type == 'rbd'
        will_be_renewed = _makes_iso() and not (on_rbd or rescue)
        path = pathlib.Path(libvirt_utils.get_instance_path(instance), name)
        metadata = self._build_device_metadata(context, instance)
        config_drive.create(path, stock, metadata, trusted=will_be_renewed)
        try:
            image.import_file(instance, str(path), name)
        finally:
            if on_rbd:
                path.unlink()

    def _tell_guest(self, context: Any, instance: Any) -> None:
        """Renew both of its lists. No failure keeps a guest from starting."""
        try:
            self.publish_devices(context, instance)
            if _makes_iso():
                self._renew_config_drive(instance)
        except Exception:
            LOG.exception(
                'The guest starts with an old list of its devices.',
                instance=instance,
            )

    def _renew_config_drive(self, instance: Any) -> None:
        for disk in self._domain(instance).disks:
            # A guest can write to any other kind.
            if disk.image == _CONFIG_DRIVE and disk.is_cdrom and disk.file:
                path = pathlib.Path(disk.file)
                if path.exists():
                    config_drive.renew(path, instance.device_metadata)

    def _domain(self, instance: Any) -> domain.Domain:
        xml = self._host.get_guest(instance).get_xml_desc()
        return domain.Domain(xml, instance.uuid)


def _makes_iso() -> bool:
    return bool(CONF.config_drive_format == 'iso9660')

"""The compute manager that ``outfitter-nova-compute`` runs."""

from collections.abc import Callable
import functools
import inspect
from typing import Any

from nova import exception
from nova.compute import manager
import nova.conf

from nova_plugin import conf
from nova_plugin.compute import device_tags
from nova_plugin.compute import driver
from nova_plugin.compute import one_time_use
from nova_plugin.compute import resource_tracker
from nova_plugin.compute import rpc
from nova_plugin.device_tags import uniqueness
from nova_plugin.one_time_use import guard

CONF = nova.conf.CONF

_Stock = manager.ComputeManager


def _then_publish(method: Callable[..., Any]) -> Callable[..., Any]:
    """Have a method publish its instance's devices when it ends.

    Stock saves whichever copy of the list it holds, however old, and saves
    none after some changes. So the last word is always a new list.
    """
    signature = inspect.signature(method)

    @functools.wraps(method)
    def call(self: 'ComputeManager', *args: Any, **kwargs: Any) -> Any:
        given = signature.bind(self, *args, **kwargs).arguments
        try:
            return method(self, *args, **kwargs)
        finally:
            self._tags.publish(given['context'], given['instance'].uuid)

    return call


class ComputeManager(manager.ComputeManager):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        conf.register(CONF)
        super().__init__(*args, **kwargs)
        self.rt = resource_tracker.ResourceTracker(
            self.host, self.driver, reportclient=self.reportclient
        )
        self._tags = device_tags.DeviceTags(
            self.host, self.driver, self.network_api
        )
        if isinstance(self.driver, driver.LibvirtDriver):
            self.driver.start_check = self.rt.check_start
        self.otu_devices = one_time_use.Devices(self.rt)
        self.additional_endpoints.append(
            rpc.Endpoint(self._tags, self.otu_devices)
        )

    def init_host(self, service_ref: Any) -> None:
        self.rt.open_ledger()
        super().init_host(service_ref)

    def post_start_hook(self) -> None:
        super().post_start_hook()
        self.otu_devices.start(CONF.outfitter.device_poll_interval)

    def cleanup_host(self) -> None:
        self.otu_devices.stop()
        super().cleanup_host()

    def _complete_deletion(self, context: Any, instance: Any) -> None:
        super()._complete_deletion(context, instance)
        # Whoever hears instance.delete.end may set reserved=0 at once, and
        # that counts only after the release has been recorded.
        self.otu_devices.poll()

    def check_can_live_migrate_destination(
        self, ctxt: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> Any:
        try:
            return super().check_can_live_migrate_destination(
                ctxt, instance, *args, **kwargs
            )
        except Exception as exc:
            if self.rt.keeper:
                # Stock leaves an earlier claim of this check for its audit.
                self.rt.free_pci_device_claims_for_instance(ctxt, instance)
            if isinstance(exc, guard.ClaimRefused):
                # On this error alone the conductor tries another host.
                raise exception.MigrationPreCheckError(
                    reason=exc.format_message()
                ) from exc
            raise

    _attach_volume = _then_publish(_Stock._attach_volume)
    _detach_volume = _then_publish(_Stock._detach_volume)
    _do_swap_volume = _then_publish(_Stock._do_swap_volume)
    _detach_interface = _then_publish(_Stock._detach_interface)
    _process_instance_vif_deleted_event = _then_publish(
        _Stock._process_instance_vif_deleted_event
    )
    # These plug devices anew, or start the guest from its saved definition.
    _do_post_live_migration_at_destination = _then_publish(
        _Stock._do_post_live_migration_at_destination
    )
    _reboot_instance = _then_publish(_Stock._reboot_instance)
    resume_instance = _then_publish(_Stock.resume_instance)

    def _init_instance(self, context: Any, instance: Any) -> None:
        super()._init_instance(context, instance)
        # The host may have run stock Nova until now.
        self._tags.publish(context, instance.uuid)

    @_then_publish
    def _attach_interface(
        self,
        context: Any,
        instance: Any,
        network_id: str | None,
        port_id: str | None,
        requested_ip: str | None,
        tag: str | None,
    ) -> Any:
        # Stock's lock is for one port. This one is held until the new NIC's
        # row, and so its tag, can be seen by the next attachment.
        with device_tags.nic_lock(instance.uuid):
            uniqueness.check_new_nic(
                CONF, context, instance, tag, self.network_api
            )
            return super()._attach_interface(
                context, instance, network_id, port_id, requested_ip, tag
            )

    def _get_device_name_for_instance(
        self, instance: Any, bdms: Any, block_device_obj: Any
    ) -> Any:
        # Stock calls this under the instance's lock, just before it saves a
        # new attachment. It also names saved ones, which are not to be judged.
        if 'id' not in block_device_obj:
            uniqueness.check_new_disk(CONF, bdms, block_device_obj.tag)
        return super()._get_device_name_for_instance(
            instance, bdms, block_device_obj
        )

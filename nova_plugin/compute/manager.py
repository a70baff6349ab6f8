"""The compute manager that ``outfitter-nova-compute`` runs."""

from collections.abc import Callable
import contextlib
import functools
import inspect
from typing import Any

from nova import exception
from nova.compute import manager
import nova.conf

from nova_plugin import conf
from nova_plugin.compute import audit
from nova_plugin.compute import device_tags
from nova_plugin.compute import driver
from nova_plugin.compute import endpoint
from nova_plugin.compute import notifications
from nova_plugin.compute import one_time_use
from nova_plugin.compute import resource_tracker
from nova_plugin.compute import services
from nova_plugin.device_tags import tag_rules
from nova_plugin.one_time_use.tracker import claims

CONF = nova.conf.CONF

_NovaManager = manager.ComputeManager


def _then_publish(method: Callable[..., Any]) -> Callable[..., Any]:
    """Have a method store a new inventory of its instance when it ends.

    Nova saves whichever copy of ``device_metadata`` it holds, however old, and
    saves none after some changes. So ours has to be written after Nova's.
    """
    signature = inspect.signature(method)

    @functools.wraps(method)
    def call(self: 'ComputeManager', *args: Any, **kwargs: Any) -> Any:
        arguments = signature.bind(self, *args, **kwargs).arguments
        try:
            return method(self, *args, **kwargs)
        finally:
            self._tags.publish(
                arguments['context'], arguments['instance'].uuid
            )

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
            self.driver.resets.reboot_instance = self.reboot_instance
        self.otu_devices = one_time_use.Devices(self.rt)
        self._otu_notifications = notifications.UpdateSender(self.host)
        self.audit_trail = audit.AuditTrail(self.rt)
        self.additional_endpoints.append(
            endpoint.Endpoint(
                self._tags,
                self.otu_devices,
                functools.partial(services.describe, self.rt),
            )
        )

    def init_host(self, service_ref: Any) -> None:
        self.rt.open_ledger()
        super().init_host(service_ref)

    def post_start_hook(self) -> None:
        super().post_start_hook()
        interval = CONF.outfitter.device_poll_interval
        self.otu_devices.start(interval)
        self.audit_trail.start(interval)
        if self.rt.otu_store:
            self._otu_notifications.start(self.rt.otu_store.ledger, interval)

    def cleanup_host(self) -> None:
        self.otu_devices.stop()
        self.audit_trail.stop()
        self._otu_notifications.stop()
        super().cleanup_host()

    def _complete_deletion(self, context: Any, instance: Any) -> None:
        super()._complete_deletion(context, instance)
        # A listener for instance.delete.end may set reserved=0 at once. That
        # marks a device clean only if it is already recorded as dirty.
        self.otu_devices.poll()

    def check_can_live_migrate_destination(
        self, ctxt: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> Any:
        try:
            return super().check_can_live_migrate_destination(
                ctxt, instance, *args, **kwargs
            )
        except Exception as exc:
            if self.rt.otu_store:
                # Nova would keep this check's claim until its next audit.
                self.rt.free_pci_device_claims_for_instance(ctxt, instance)
            if isinstance(exc, claims.ClaimRefused):
                # Only this error makes the conductor try another host.
                raise exception.MigrationPreCheckError(
                    reason=exc.format_message()
                ) from exc
            raise

    _attach_volume = _then_publish(_NovaManager._attach_volume)
    _do_swap_volume = _then_publish(_NovaManager._do_swap_volume)
    _detach_interface = _then_publish(_NovaManager._detach_interface)
    _process_instance_vif_deleted_event = _then_publish(
        _NovaManager._process_instance_vif_deleted_event
    )
    # These replug the devices, or start the guest from its saved definition.
    post_live_migration_at_destination = _then_publish(
        _NovaManager.post_live_migration_at_destination
    )
    _reboot_instance = _then_publish(_NovaManager._reboot_instance)
    resume_instance = _then_publish(_NovaManager.resume_instance)

    def _init_instance(self, context: Any, instance: Any) -> None:
        super()._init_instance(context, instance)
        # The host may have run without Outfitter until now.
        self._tags.publish(context, instance.uuid)

    def _delete_dangling_bdms(
        self, context: Any, instance: Any, bdms: Any
    ) -> None:
        # A reboot after a reset has no user, so it asks Cinder with the
        # credentials in [cinder]. If those cannot see the owner's attachments,
        # Nova would delete the mappings of volumes that are still attached.
        if context.user_id:
            super()._delete_dangling_bdms(context, instance, bdms)

    @_then_publish
    def _detach_volume(
        self,
        context: Any,
        bdm: Any,
        instance: Any,
        destroy_bdm: bool = True,
        attachment_id: str | None = None,
    ) -> None:
        if destroy_bdm:
            self._tags.before_detach(context, bdm)
        super()._detach_volume(
            context, bdm, instance, destroy_bdm, attachment_id
        )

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
        # Nova locks only the port. This lock is held until the new NIC's row
        # is saved, so that the next attachment sees its tag.
        lock = device_tags.nic_lock(instance.uuid)
        with lock if tag else contextlib.nullcontext():
            tag_rules.check_new_nic(
                CONF, context, instance, tag, self.network_api
            )
            self._tags.before_port_attach(context, instance, port_id, tag)
            return super()._attach_interface(
                context, instance, network_id, port_id, requested_ip, tag
            )

    def _get_device_name_for_instance(
        self, instance: Any, bdms: Any, block_device_obj: Any
    ) -> Any:
        # Nova calls this under the instance's lock, just before it saves a new
        # mapping. It also calls it for saved mappings, which need no check.
        if 'id' not in block_device_obj:
            tag = block_device_obj.tag
            tag_rules.check_new_disk(CONF, bdms, tag)
            self._tags.before_volume_attach(
                instance, block_device_obj.volume_id, tag
            )
        return super()._get_device_name_for_instance(
            instance, bdms, block_device_obj
        )

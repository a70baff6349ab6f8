"""The compute manager that ``outfitter-nova-compute`` runs."""

from typing import Any

from nova.compute import manager
import nova.conf
from oslo_concurrency import lockutils

from nova_plugin import conf
from nova_plugin.compute import resource_tracker
from nova_plugin.device_tags import uniqueness

CONF = nova.conf.CONF


class ComputeManager(manager.ComputeManager):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        conf.register(CONF)
        super().__init__(*args, **kwargs)
        self.rt = resource_tracker.ResourceTracker(
            self.host, self.driver, reportclient=self.reportclient
        )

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
        with lockutils.lock(f'outfitter-nics-{instance.uuid}'):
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

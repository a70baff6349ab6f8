"""Controllers that refuse a duplicate or unstorable device tag."""

from typing import Any

from nova import objects
from nova.api.openstack.compute import attach_interfaces
from nova.api.openstack.compute import servers
from nova.api.openstack.compute import volume_attachments
from nova.compute import api
import nova.conf

from nova_plugin.device_tags import characters
from nova_plugin.device_tags import uniqueness

CONF = nova.conf.CONF


class ComputeAPI(api.API):
    """Checks tags after schema and policy, and before anything is made.

    Two attachments can pass this check at the same moment, so the compute
    host repeats it under a lock.
    """

    def create(self, *args: Any, **kwargs: Any) -> Any:
        networks = kwargs.get('requested_networks') or ()
        characters.check(x.tag for x in networks if 'tag' in x)
        uniqueness.check_new_server(CONF, networks, ())
        return super().create(*args, **kwargs)

    def _check_and_transform_bdm(self, *args: Any) -> Any:
        # Only now have the image's own disks joined those of the request.
        disks = super()._check_and_transform_bdm(*args)
        characters.check(x.get('tag') for x in disks)
        uniqueness.check_new_server(CONF, (), disks)
        return disks

    def attach_interface(
        self, context: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> Any:
        characters.check([kwargs.get('tag')])
        uniqueness.check_new_nic(
            CONF, context, instance, kwargs.get('tag'), self.network_api
        )
        return super().attach_interface(context, instance, *args, **kwargs)

    def attach_volume(
        self, context: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> Any:
        tag = kwargs.get('tag')
        characters.check([tag])
        if tag and CONF.outfitter.unique_device_tags:
            disks = objects.BlockDeviceMappingList.get_by_instance_uuid(
                context, instance.uuid
            )
            uniqueness.check_new_disk(CONF, disks, tag)
            # From 2.101 stock does not wait to hear of the host's refusal.
            kwargs['needs_device_returned'] = True
        return super().attach_volume(context, instance, *args, **kwargs)


class _ChecksTags:
    def __init__(self) -> None:
        super().__init__()
        self.compute_api = ComputeAPI()


class ServersController(_ChecksTags, servers.ServersController):
    pass


class InterfaceAttachmentController(
    _ChecksTags, attach_interfaces.InterfaceAttachmentController
):
    pass


class VolumeAttachmentController(
    _ChecksTags, volume_attachments.VolumeAttachmentController
):
    pass

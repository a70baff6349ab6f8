"""Nova's controllers that take a device tag, with Outfitter's checks added."""

from collections.abc import Callable
import functools
from typing import Any

from nova import exception
from nova import objects
from nova.api.openstack.compute import attach_interfaces
from nova.api.openstack.compute import servers
from nova.compute import api
import nova.conf

from nova_plugin import compat
from nova_plugin.api import faults
from nova_plugin.device_tags import refusals
from nova_plugin.device_tags import tag_rules
from outfitter import errors

CONF = nova.conf.CONF

_NovaVolumeAttachments: Any = compat.volume_attachment_controller()


def answers_refusals(method: Callable[..., Any]) -> Callable[..., Any]:
    """Have a controller answer a refused tag with its error code.

    Control characters are escaped in every validation error, because Nova's
    schema validator, and a host of an earlier release, quote a tag as it is.
    """

    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return method(*args, **kwargs)
        except exception.NovaException as exc:
            code = refusals.code_of(exc)
            if code is None and not isinstance(exc, exception.ValidationError):
                raise
            raise faults.Refusal(
                code or errors.Code.REQUEST_INVALID,
                refusals.printable(exc.format_message()),
            ) from None

    return call


class ComputeAPI(api.API):
    """Checks tags after the schema and policy, before anything is created.

    Two attachments can pass this check at the same moment, so the compute
    host repeats it under a lock.
    """

    def create(self, *args: Any, **kwargs: Any) -> Any:
        networks = kwargs.get('requested_networks') or ()
        tag_rules.check_characters(
            network.tag for network in networks if 'tag' in network
        )
        tag_rules.check_new_server(CONF, networks, ())
        return super().create(*args, **kwargs)

    def _check_and_transform_bdm(self, *args: Any) -> Any:
        # Only this result has the image's disks as well as the request's.
        disks = super()._check_and_transform_bdm(*args)
        tag_rules.check_characters(disk.get('tag') for disk in disks)
        tag_rules.check_new_server(CONF, (), disks)
        return disks

    def attach_interface(
        self, context: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> Any:
        tag_rules.check_characters([kwargs.get('tag')])
        tag_rules.check_new_nic(
            CONF, context, instance, kwargs.get('tag'), self.network_api
        )
        return super().attach_interface(context, instance, *args, **kwargs)

    def attach_volume(
        self, context: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> Any:
        tag = kwargs.get('tag')
        tag_rules.check_characters([tag])
        if tag and CONF.outfitter.unique_device_tags:
            disks = objects.BlockDeviceMappingList.get_by_instance_uuid(
                context, instance.uuid
            )
            tag_rules.check_new_disk(CONF, disks, tag)
            # From 2.101, Nova would answer before the host could refuse.
            kwargs |= compat.synchronous_attach()
        return super().attach_volume(context, instance, *args, **kwargs)


class _ChecksTags:
    def __init__(self) -> None:
        super().__init__()
        self.compute_api = ComputeAPI()


class ServersController(_ChecksTags, servers.ServersController):
    create = answers_refusals(servers.ServersController.create)


class InterfaceAttachmentController(
    _ChecksTags, attach_interfaces.InterfaceAttachmentController
):
    create = answers_refusals(
        attach_interfaces.InterfaceAttachmentController.create
    )


class VolumeAttachmentController(_ChecksTags, _NovaVolumeAttachments):
    create = answers_refusals(_NovaVolumeAttachments.create)
    # Its body may repeat the attachment's tag, which the schema checks.
    update = answers_refusals(_NovaVolumeAttachments.update)

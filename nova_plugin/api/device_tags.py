"""Nova's controllers that take a device tag, with Outfitter's checks added."""

from collections.abc import Callable
import contextlib
import functools
from typing import Any

from nova import exception
from nova import objects
from nova.api.openstack.compute import attach_interfaces
from nova.api.openstack.compute import servers
from nova.compute import api
from nova.compute import vm_states
import nova.conf

from nova_plugin import compat
from nova_plugin.api import faults
from nova_plugin.device_tags import database
from nova_plugin.device_tags import own_tags
from nova_plugin.device_tags import refusals
from nova_plugin.device_tags import tag_rules
from outfitter import errors
from outfitter import terminal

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
                terminal.printable(exc.format_message()),
            ) from None

    return call


class ComputeAPI(api.API):
    """Checks tags after the schema and policy, before anything is created.

    Two attachments can pass this check at the same moment, so the compute
    host repeats it under a lock. A volume or a port for which the request has
    no tag gets its own.
    """

    def create(self, context: Any, *args: Any, **kwargs: Any) -> Any:
        networks = kwargs.get('requested_networks') or ()
        untagged = [network for network in networks if not network.tag]
        tags = own_tags.of_ports(
            context, self.network_api, (each.port_id for each in untagged)
        )
        for network in untagged:
            network.tag = tags.get(network.port_id)
        tag_rules.check_characters(network.tag for network in networks)
        tag_rules.check_new_server(CONF, networks, ())
        return super().create(context, *args, **kwargs)

    def _check_and_transform_bdm(self, *args: Any) -> Any:
        # Only this result has the image's disks as well as the request's.
        disks = super()._check_and_transform_bdm(*args)
        tag_rules.check_characters(disk.get('tag') for disk in disks)
        tag_rules.check_new_server(CONF, (), disks)
        return disks

    def _get_volumes_for_bdms(self, context: Any, bdms: Any) -> Any:
        volumes = super()._get_volumes_for_bdms(context, bdms)
        for disk in bdms:
            if disk.volume_id in volumes and not disk.get('tag', None):
                disk.tag = own_tags.of_volume(volumes[disk.volume_id])
        tag_rules.check_new_server(CONF, (), bdms)
        return volumes

    def attach_interface(
        self,
        context: Any,
        instance: Any,
        network_id: str | None,
        port_id: str | None,
        requested_ip: str | None,
        tag: str | None = None,
    ) -> Any:
        if port_id and not tag:
            tags = own_tags.of_ports(context, self.network_api, [port_id])
            tag = tags.get(port_id)
        tag_rules.check_characters([tag])
        tag_rules.check_new_nic(CONF, context, instance, tag, self.network_api)
        return super().attach_interface(
            context, instance, network_id, port_id, requested_ip, tag=tag
        )

    def attach_volume(
        self,
        context: Any,
        instance: Any,
        volume_id: str,
        *args: Any,
        tag: str | None = None,
        **kwargs: Any,
    ) -> Any:
        if not tag:
            # Nova reports a missing volume, after its checks of the server.
            with contextlib.suppress(exception.VolumeNotFound):
                volume = self.volume_api.get(context, volume_id)
                tag = own_tags.of_volume(volume)
            if tag and instance.vm_state == vm_states.SHELVED_OFFLOADED:
                raise refusals.refusal(
                    errors.Code.REQUEST_INVALID,
                    f'Volume {volume_id} has the property {own_tags.KEY}, and '
                    f'Nova attaches no tagged volume to a shelved server. '
                    f'Unshelve the server first.',
                )
        tag_rules.check_characters([tag])
        if tag and CONF.outfitter.unique_device_tags:
            disks = objects.BlockDeviceMappingList.get_by_instance_uuid(
                context, instance.uuid
            )
            # Nova has a better message for a volume that is attached already.
            others = (disk for disk in disks if disk.volume_id != volume_id)
            tag_rules.check_new_disk(CONF, others, tag)
        if tag:
            # From 2.101, Nova would answer before the host could refuse.
            kwargs |= compat.synchronous_attach()
        return super().attach_volume(
            context, instance, volume_id, *args, tag=tag, **kwargs
        )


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
    @answers_refusals
    @functools.wraps(_NovaVolumeAttachments.create)
    def create(self, req: Any, server_id: str, **kwargs: Any) -> Any:
        answer = super().create(req, server_id=server_id, **kwargs)
        attachment = {}
        if isinstance(answer, dict):
            attachment = answer['volumeAttachment']
        if 'tag' in attachment and not attachment['tag']:
            # Nova repeats the request's tag, but the volume may have its own.
            tags = database.read_tags(req.environ['nova.context'], server_id)
            attachment['tag'] = tags.get(attachment['volumeId'])
        return answer

    # Its body may repeat the attachment's tag, which the schema checks.
    update = answers_refusals(_NovaVolumeAttachments.update)

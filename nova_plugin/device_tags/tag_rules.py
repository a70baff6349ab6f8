"""The rules for a new tag: Nova can store it, and no other device has it.

A NIC and a disk of one server may share a tag.
"""

import collections
from collections.abc import Iterable, Mapping
from typing import Any

from nova import context as nova_context
from nova import objects
from oslo_config import cfg

from nova_plugin.device_tags import refusals
from outfitter import errors


def check_characters(tags: Iterable[str | None]) -> None:
    """Refuse what Nova's schema allows but its three-byte UTF-8 tables do not.

    Nova would otherwise fail much later, when it saves the device's row.
    """
    for code_point in map(ord, ''.join(filter(None, tags))):
        if code_point > 0xFFFF or 0xD800 <= code_point <= 0xDFFF:
            raise refusals.refusal(
                errors.Code.TAG_UNSTORABLE,
                f'Nova cannot store U+{code_point:X} in a tag.',
            )


def check_new_server(
    conf: cfg.ConfigOpts,
    networks: Iterable[Any],
    disks: Iterable[Mapping[str, Any]],
) -> None:
    if not conf.outfitter.unique_device_tags:
        return
    nic_tags = [network.tag for network in networks if 'tag' in network]
    disk_tags = [
        disk.get('tag') for disk in disks if not disk.get('no_device')
    ]
    for kind, tags in (('NIC', nic_tags), ('disk', disk_tags)):
        for tag, count in collections.Counter(filter(None, tags)).items():
            if count > 1:
                raise _duplicate(tag, f'is given to {count} {kind}s', kind)


def check_new_nic(
    conf: cfg.ConfigOpts,
    context: Any,
    instance: Any,
    tag: str | None,
    network_api: Any,
) -> None:
    if not (tag and conf.outfitter.unique_device_tags):
        return
    nics = objects.VirtualInterfaceList.get_by_instance_uuid(
        context, instance.uuid
    )
    port_ids = [nic.uuid for nic in nics if nic.tag == tag]
    if not port_ids:
        return
    # Nova keeps the row of a port that was deleted in Neutron, so ask Neutron.
    # Ask as an admin, who may have attached a port that the caller cannot see.
    attached = network_api.list_ports(
        nova_context.get_admin_context(), id=port_ids, device_id=instance.uuid
    )['ports']
    if attached:
        raise _duplicate(tag, f'is already on port {attached[0]["id"]}', 'NIC')


def check_new_disk(
    conf: cfg.ConfigOpts, disks: Iterable[Any], tag: str | None
) -> None:
    if not (tag and conf.outfitter.unique_device_tags):
        return
    for disk in disks:
        if disk.tag == tag and not disk.no_device:
            name = f'volume {disk.volume_id}' if disk.volume_id else 'a disk'
            raise _duplicate(tag, f'is already on {name}', 'disk')


def _duplicate(tag: str, problem: str, kind: str) -> Exception:
    return refusals.refusal(
        errors.Code.TAG_DUPLICATE,
        f"Tag '{tag}' {problem}. Each {kind} of a server needs a tag of its "
        f'own.',
    )

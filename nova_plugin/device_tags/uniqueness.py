"""The rule that a tag names one NIC and one disk of a server, at most.

A refusal is Nova's own ValidationError: it crosses RPC, and every stock
controller answers it with 400.
"""

import collections
from collections.abc import Iterable, Mapping
from typing import Any

from nova import context as nova_context
from nova import exception
from nova import objects
from oslo_config import cfg


def check_new_server(
    conf: cfg.ConfigOpts,
    networks: Iterable[Any],
    disks: Iterable[Mapping[str, Any]],
) -> None:
    if not conf.outfitter.unique_device_tags:
        return
    for kind, tags in (
        ('NIC', [x.tag for x in networks if 'tag' in x]),
        ('disk', [x.get('tag') for x in disks if not x.get('no_device')]),
    ):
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
    holders = [nic.uuid for nic in nics if nic.tag == tag]
    if not holders:
        return
    # Nova keeps the row of a port that was deleted in Neutron. An admin may
    # have attached a port that the caller cannot see.
    attached = network_api.list_ports(
        nova_context.get_admin_context(), id=holders, device_id=instance.uuid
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


def _duplicate(tag: str, where: str, kind: str) -> Exception:
    error: Exception = exception.ValidationError(
        detail=f"Tag '{tag}' {where}. Each {kind} of a server needs a tag of "
        f'its own.'
    )
    return error

"""The tag that a volume or a port brings, for a request that gives none."""

from collections.abc import Iterable, Mapping
import re
from typing import Any

from nova.api.validation import parameter_types

from nova_plugin.device_tags import refusals
from nova_plugin.device_tags import tag_rules
from outfitter import errors

KEY = 'outfitter:tag'
_MAX_LENGTH = parameter_types.tag['maxLength']


def of_volume(volume: Mapping[str, Any]) -> str | None:
    tag = volume.get('volume_metadata', {}).get(KEY)
    return _checked(tag, f'Volume {volume["id"]}')


def of_ports(
    context: Any, network_api: Any, port_ids: Iterable[str | None]
) -> dict[str, str | None]:
    """Return the ports' tags by ID. Nova reports a port that is missing."""
    if not (wanted := list(filter(None, port_ids))):
        return {}
    ports = network_api.list_ports(context, id=wanted)['ports']
    return {port['id']: _of_port(port) for port in ports}


def _of_port(port: Mapping[str, Any]) -> str | None:
    owner = f'Port {port["id"]}'
    tags = [
        text.removeprefix(f'{KEY}=')
        for text in port.get('tags', ())
        if text.startswith(f'{KEY}=')
    ]
    if len(tags) > 1:
        raise refusals.refusal(
            errors.Code.REQUEST_INVALID,
            f'{owner} has {len(tags)} tags that start with "{KEY}=". A NIC '
            f'takes one.',
        )
    return _checked(next(iter(tags), None), owner)


def _checked(tag: str | None, owner: str) -> str | None:
    if not tag:
        return None
    if len(tag) > _MAX_LENGTH or re.search('[,/]', tag):
        raise refusals.refusal(
            errors.Code.REQUEST_INVALID,
            f"{owner} has '{tag}' as its {KEY}. A tag has up to "
            f'{_MAX_LENGTH} characters, and no comma or slash.',
        )
    tag_rules.check_characters([tag])
    return tag

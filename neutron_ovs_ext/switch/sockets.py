"""The host's TCP sockets, as ``ss`` shows them."""

import re

from oslo_log import log as logging

from neutron_ovs_ext import errors
from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.switch import kernel

LOG = logging.getLogger(__name__)


def listeners(port: int) -> list[str]:
    """Describe each socket that listens on a port, with its process."""
    return [
        ' '.join([row[3], *row[5:]])
        for row in _ss('--listening', '--processes', f'sport = :{port}')
    ]


def connected(address_range: addresses.Range) -> set[addresses.Address]:
    """Return the Meta addresses that the host has a connection to."""
    peers = (
        re.sub(r'^\[|\]?(%.*)?:\d+$', '', row[4])
        for row in _ss(
            f'dst {address_range.network} or dst {addresses.IPV6_RANGE}'
        )
    )
    found = (
        address_range.find(peer) or address_range.find_ipv6(peer)
        for peer in peers
    )
    return set(filter(None, found))


def end_connections(address: addresses.Address) -> None:
    """Close the host's connections to a Meta address, if the kernel can."""
    try:
        _ss('--kill', f'dst {address.ipv4} or dst [{address.ipv6}]')
    except errors.MetadataError as exc:
        LOG.warning(
            'Connections to %s are left to expire: %s', address.ipv4, exc
        )


def _ss(*arguments: str) -> list[list[str]]:
    output = kernel.run_as_root(
        'ss', '--no-header', '--tcp', '--numeric', *arguments
    )
    return [line.split() for line in output.splitlines()]

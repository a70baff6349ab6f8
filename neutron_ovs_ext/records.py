"""The stored form of a served port: keys in its OVSDB ``other_config``.

A record holds all that serving the port takes, so that an agent can carry on
from the last one without waiting for the Neutron server.
"""

from collections.abc import Mapping
import dataclasses
import json

from neutron_ovs_ext import addresses
from neutron_ovs_ext import errors
from neutron_ovs_ext import guests

VERSION = '1'
VERSION_KEY = 'outfitter_metadata_version'
IP_KEY = 'outfitter_metadata_ip'
MAC_KEY = 'outfitter_metadata_mac'
PORT_KEY = 'outfitter_metadata_port'
KEYS = (VERSION_KEY, IP_KEY, MAC_KEY, PORT_KEY)


class CorruptRecord(errors.MetadataError):
    pass


@dataclasses.dataclass(frozen=True)
class Record:
    plug: guests.Plug
    guest: guests.Guest
    address: addresses.Address


def encode(record: Record) -> dict[str, str]:
    guest = record.guest
    port = {
        'id': guest.port_id,
        **dataclasses.asdict(guest.identity),
        'sources': sorted(guest.sources),
        'neighbours': sorted(guest.neighbours),
    }
    return {
        VERSION_KEY: VERSION,
        IP_KEY: record.address.ipv4,
        MAC_KEY: record.address.mac,
        PORT_KEY: json.dumps(port, separators=(',', ':')),
    }


def decode(
    stored: Mapping[str, str],
    port_id: str,
    plug: guests.Plug,
    address_range: addresses.Range,
) -> Record:
    if stored.get(VERSION_KEY) != VERSION:
        raise CorruptRecord(
            f'its version is {stored.get(VERSION_KEY)!r}, not {VERSION!r}'
        )
    address = address_range.find(stored.get(IP_KEY, ''))
    if address is None:
        raise CorruptRecord(
            f'{stored.get(IP_KEY)!r} is not a port address in '
            f'{address_range.network}'
        )
    if stored.get(MAC_KEY) != address.mac:
        raise CorruptRecord(
            f'{stored.get(MAC_KEY)!r} is not the MAC address of {address.ipv4}'
        )
    guest = _decode_guest(stored.get(PORT_KEY, ''))
    if guest.port_id != port_id:
        raise CorruptRecord(f'it was made for port {guest.port_id!r}')
    return Record(plug, guest, address)


def _decode_guest(text: str) -> guests.Guest:
    try:
        port = json.loads(text)
        return guests.Guest(
            port_id=port['id'],
            identity=guests.Identity(
                port['instance_id'], port['project_id'], port['fixed_ip']
            ),
            sources=frozenset(guests.Source(*x) for x in port['sources']),
            neighbours=frozenset(
                guests.Neighbour(*x) for x in port['neighbours']
            ),
        )
    except (
        guests.InvalidGuest,
        KeyError,
        RecursionError,
        TypeError,
        ValueError,
    ) as exc:
        raise CorruptRecord(f'{PORT_KEY} cannot be read: {exc!r}') from exc

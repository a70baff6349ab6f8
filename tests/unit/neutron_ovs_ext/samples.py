"""Settings, Neutron ports and records for the tests."""

import ipaddress
import pathlib
import types

from neutron_ovs_ext import settings
from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.model import guests
from neutron_ovs_ext.model import records
from neutron_ovs_ext.switch import store
from neutron_ovs_ext.switch import topology

HOST = 'compute-1'
SECRET = 'the-shared-secret'
RANGE = addresses.Range('240.0.0.0/16', 'fa:16:ee:00:00:00')
OPTIONS = settings.Settings(
    addresses=RANGE,
    vlan=1,
    listen_port=80,
    ip_versions=(4, 6),
    hop_limit=None,
    folder=pathlib.Path('/absent'),
    proxy_is_service=False,
    nova=settings.Nova(
        '127.0.0.1', 8775, False, False, None, None, None, SECRET
    ),
    timeouts=settings.Timeouts(30, 32, 32, 30, 30),
    connections_per_guest=32,
    connections_per_project=512,
    rate_limits=(),
    rate_limited_versions=(),
    prometheus=None,
)
TOPOLOGY = topology.Topology.from_settings(
    OPTIONS, to_meta=1000, to_int=1001, tap=1002
)


def mac(number):
    return f'fa:16:3e:00:00:{number:02x}'


def plug(number):
    return guests.Plug(f'tap{number}', number)


def binding(host, **profile):
    return types.SimpleNamespace(host=host, profile=profile)


def port(number, ips=None, pairs=(), port_security=True, **changes):
    """Return the fields of Neutron's port object that the extension reads."""
    fields = {
        'id': f'port-{number}',
        'network_id': 'network',
        'project_id': 'project',
        'device_id': f'instance-{number}',
        'device_owner': 'compute:nova',
        'admin_state_up': True,
        'mac_address': mac(number),
        'bindings': [binding(HOST)],
        'binding_levels': ['openvswitch'],
        'security': types.SimpleNamespace(port_security_enabled=port_security),
        'fixed_ips': [
            types.SimpleNamespace(ip_address=ipaddress.ip_address(ip))
            for ip in ips or [f'10.1.0.{number}']
        ],
        'allowed_address_pairs': [
            types.SimpleNamespace(mac_address=pair_mac, ip_address=cidr)
            for pair_mac, cidr in pairs
        ],
    }
    return types.SimpleNamespace(**fields | changes)


def record(number, neighbours=(), **changes):
    """Return the record of a port whose OpenFlow number is also its slot."""
    guest = guests.from_port(port(number, **changes), frozenset(neighbours))
    return records.Record(plug(number), guest, RANGE.address(number))


def row(record):
    return store.Row(
        record.guest.port_id,
        record.guest.identity.instance_id,
        record.plug,
        records.encode(record),
        record.guest.mac,
    )

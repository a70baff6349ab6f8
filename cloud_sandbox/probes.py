"""How to tell, from inside the sandbox, that each service is ready."""

from collections.abc import Callable, Iterable
import datetime
import functools
import socket
from typing import Any

import openstack
import requests

from cloud_sandbox import catalog

# A probe gets the time when its service was started.
Probe = Callable[[datetime.datetime], bool]


def _accepts(address: int | str) -> Probe:
    """Probe a loopback port, or the path of a socket."""

    def probe(started: datetime.datetime) -> bool:
        if isinstance(address, int):
            with socket.socket() as client:
                return client.connect_ex(('127.0.0.1', address)) == 0
        with socket.socket(socket.AF_UNIX) as client:
            return client.connect_ex(address) == 0

    return probe


def _answers(port: int) -> Probe:
    def probe(started: datetime.datetime) -> bool:
        try:
            response = requests.get(f'http://127.0.0.1:{port}/', timeout=2)
        except requests.RequestException:
            return False
        return response.status_code < 500

    return probe


@functools.cache
def _cloud() -> Any:
    return openstack.connect(cloud='admin', api_timeout=60)


def _listing(service_type: str, path: str, key: str, **options: Any) -> Any:
    response = _cloud().session.get(
        catalog.ENDPOINTS[service_type].url + path, **options
    )
    return response.json()[key]


def _any_since(started: datetime.datetime, times: Iterable[str]) -> bool:
    """Whether a heartbeat is newer than the start of the service."""
    return any(
        datetime.datetime.fromisoformat(time).replace(tzinfo=datetime.UTC)
        > started
        for time in times
    )


def _reports(service_type: str, binary: str, host: str = '') -> Probe:
    """Probe the service list of Nova or Cinder."""

    def probe(started: datetime.datetime) -> bool:
        services = _listing(service_type, '/os-services', 'services')
        return _any_since(
            started,
            (
                service['updated_at']
                for service in services
                if service['binary'] == binary
                and host in ('', service['host'])
                and service['updated_at']
            ),
        )

    return probe


def _offers_volumes(started: datetime.datetime) -> bool:
    """Probe the pools too: the scheduler may miss the first report."""
    return _reports('block-storage', 'cinder-volume')(started) and bool(
        _listing('block-storage', '/scheduler-stats/get_pools', 'pools')
    )


def _agent_reports(binary: str) -> Probe:
    def probe(started: datetime.datetime) -> bool:
        agents = _listing('network', f'/v2.0/agents?binary={binary}', 'agents')
        return _any_since(
            started, (agent['heartbeat_timestamp'] for agent in agents)
        )

    return probe


def _conductor_reports(started: datetime.datetime) -> bool:
    conductors = _listing(
        'baremetal',
        '/v1/conductors?detail=true',
        'conductors',
        headers={'OpenStack-API-Version': 'baremetal 1.49'},
    )
    return _any_since(
        started,
        (
            conductor['updated_at']
            for conductor in conductors
            if conductor['alive'] and conductor['drivers']
        ),
    )


def _no_probe(started: datetime.datetime) -> bool:
    """Pass a service that is tested only through its clients' probes."""
    return True


# A probe may rely on the services above it.
PROBES: dict[str, Probe] = {
    'mariadb': _accepts(3306),
    'rabbitmq': _accepts(5672),
    'memcached': _accepts(11211),
    'ovsdb-server': _accepts('/run/openvswitch/db.sock'),
    'ovs-vswitchd': _no_probe,
    'taps': _no_probe,
    'virtlogd': _accepts('/run/libvirt/virtlogd-sock'),
    'libvirtd': _accepts('/run/libvirt/libvirt-sock'),
    'redfish': _answers(catalog.REDFISH_PORT),
    'keystone': _answers(5000),
    'glance': _answers(9292),
    'placement': _answers(8778),
    'neutron-api': _answers(9696),
    'neutron-rpc-server': _no_probe,
    'nova-api': _answers(8774),
    'nova-metadata': _answers(8775),
    'cinder-api': _answers(8776),
    'ironic-httpboot': _answers(8080),
    'ironic-api': _answers(6385),
    'nova-conductor': _reports('compute', 'nova-conductor'),
    'nova-scheduler': _reports('compute', 'nova-scheduler'),
    'cinder-scheduler': _reports('block-storage', 'cinder-scheduler'),
    'cinder-volume': _offers_volumes,
    'ironic-conductor': _conductor_reports,
    'neutron-openvswitch-agent': _agent_reports('neutron-openvswitch-agent'),
    'neutron-l3-agent': _agent_reports('neutron-l3-agent'),
    'nova-compute': _reports('compute', 'nova-compute', catalog.HOST),
    'nova-compute-pci': _reports('compute', 'nova-compute', catalog.PCI_HOST),
    'nova-compute-metal': _reports(
        'compute', 'nova-compute', catalog.METAL_HOST
    ),
    'device-cleaner': _no_probe,
}

"""A guest that is only a network namespace on a Neutron port."""

from collections.abc import Iterable, Mapping
import contextlib
import http.client
import socket
from typing import Any, NamedTuple

from cloud_sandbox import process
from cloud_sandbox.lab import host as lab_host
from cloud_sandbox.lab import netns

METADATA = {4: '169.254.169.254', 6: 'fe80::a9fe:a9fe'}
PATH = '/openstack/latest/meta_data.json'

# The userspace datapath does not finish offloaded checksums.
_CONFIGURE = """
sysctl -q net.ipv6.conf.eth0.accept_dad=0 net.ipv6.conf.eth0.accept_ra=0
ethtool --offload eth0 tx off
printf '%s\\n' "$@" | ip -batch -
"""


class Response(NamedTuple):
    status: int
    body: str


class Guest:
    """Has the port's fixed IPs, and the metadata address on its link."""

    def __init__(self, host: lab_host.Host, port: Any) -> None:
        self.host = host
        self.port = port
        self.name = f'{host.name[-3:]}-{port.id[:11]}'
        self.addresses = [x['ip_address'] for x in port.fixed_ips]
        self._made = host.enter_context(contextlib.ExitStack())
        process.run('ip', 'netns', 'add', self.name)
        self._made.callback(process.run, 'ip', 'netns', 'delete', self.name)
        host.connect(self.name)
        self._made.callback(host.disconnect, self.name)
        self.run(
            *('sh', '-ec', _CONFIGURE, 'sh'),
            f'link set eth0 address {port.mac_address} up',
            *(
                f'address add {x}/{64 if ":" in x else 16} dev eth0'
                for x in self.addresses
            ),
            f'route add {METADATA[4]} dev eth0',
        )

    def close(self) -> None:
        unplug([self])
        self._made.close()

    def run(self, *command: str) -> str:
        return process.run(
            'nsenter', f'--net=/run/netns/{self.name}', *command
        )

    def connect(
        self,
        address: str = METADATA[4],
        port: int = 80,
        source: tuple[str, int] | None = None,
        timeout: float = 10,
    ) -> http.client.HTTPConnection:
        family = socket.AF_INET6 if ':' in address else socket.AF_INET
        with netns.entered(self.name):
            client = socket.socket(family)
        try:
            client.settimeout(timeout)
            client.setsockopt(
                socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b'eth0'
            )
            if source:
                client.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                client.bind(source)
            client.connect((address, port))
        except OSError:
            client.close()
            raise
        connection = http.client.HTTPConnection(address, port)
        connection.sock = client
        # To reconnect by itself, it would use the caller's namespace.
        connection.auto_open = 0
        return connection

    def get(
        self,
        path: str = PATH,
        headers: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Response | None:
        """Make one request; None if it is not answered."""
        try:
            with contextlib.closing(self.connect(**options)) as connection:
                return ask(connection, path, headers)
        except OSError:
            return None


def ask(
    connection: http.client.HTTPConnection,
    path: str = PATH,
    headers: Mapping[str, str] | None = None,
) -> Response | None:
    try:
        connection.request('GET', path, headers=headers or {})
        response = connection.getresponse()
        return Response(response.status, response.read().decode())
    except (OSError, http.client.HTTPException):
        return None


def plug(guests: Iterable[Guest], *settings: str) -> None:
    """Put guests of one host on its integration bridge, as Nova would."""
    words: list[str] = []
    for guest in guests:
        words += [
            *('--', 'add-port', 'br-int', guest.name),
            *('--', 'set', 'Interface', guest.name, *settings),
            f'external_ids:iface-id={guest.port.id}',
            f'external_ids:vm-uuid="{guest.port.device_id}"',
            f'external_ids:attached-mac="{guest.port.mac_address}"',
        ]
    guest.host.run('ovs-vsctl', *words)


def unplug(guests: Iterable[Guest]) -> None:
    words: list[str] = []
    for guest in guests:
        words += ['--', '--if-exists', 'del-port', guest.name]
    guest.host.run('ovs-vsctl', *words)

"""Guests, and clients behind them, that are only network namespaces."""

from collections.abc import Iterable, Mapping
import contextlib
import http.client
import socket
from typing import Any, NamedTuple

from cloud_sandbox import process
from cloud_sandbox.lab import hosts
from cloud_sandbox.lab import netns

METADATA = {4: '169.254.169.254', 6: 'fe80::a9fe:a9fe'}
PATH = '/openstack/latest/meta_data.json'

# The userspace datapath does not finish offloaded checksums.
_PREPARE = """
sysctl -q net.ipv6.conf.$0.accept_dad=0 net.ipv6.conf.$0.accept_ra=0
ethtool --offload $0 tx off
"""
_BATCH = r'printf "%s\n" "$@" | ip -batch -'


class Response(NamedTuple):
    status: int
    body: str


class Machine:
    """A network namespace that asks for metadata."""

    def __init__(self, host: hosts.Host, name: str) -> None:
        self.host = host
        self.name = name
        #: The interface that requests leave by.
        self.device = 'eth0'
        self._cleanups = host.enter_context(contextlib.ExitStack())
        process.run('ip', 'netns', 'add', name)
        self._cleanups.callback(process.run, 'ip', 'netns', 'delete', name)

    def close(self) -> None:
        self._cleanups.close()

    def configure(self, *commands: str) -> None:
        """Run these ``ip`` commands."""
        self.run('sh', '-ec', _BATCH, 'sh', *commands)

    def _prepare(self) -> None:
        self.run('sh', '-ec', _PREPARE, self.device)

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
                socket.SOL_SOCKET, socket.SO_BINDTODEVICE, self.device.encode()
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
        # An automatic reconnection would use the caller's namespace.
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


class Guest(Machine):
    """Has the port's fixed IPs, and the metadata address on its link."""

    def __init__(self, host: hosts.Host, port: Any, prefix: str = '') -> None:
        super().__init__(
            host, f'{prefix or host.name[-3:] + "-"}{port.id[:11]}'
        )
        self.port = port
        #: The host's interface that is plugged into the integration bridge.
        self.plug = self.name
        self.addresses = [fixed['ip_address'] for fixed in port.fixed_ips]
        host.connect(self.name)
        self._cleanups.callback(host.disconnect, self.name)
        self._bring_up()

    def close(self) -> None:
        unplug([self])
        super().close()

    def bridge(self) -> None:
        """Move the guest's addresses to a bridge, which its NIC joins."""
        self.device = 'br0'
        self.configure(
            'address flush dev eth0',
            'route flush dev eth0',
            'link add br0 type bridge',
            'link set eth0 master br0',
        )
        self._bring_up()

    def _bring_up(self) -> None:
        self._prepare()
        self.configure(
            f'link set {self.device} address {self.port.mac_address} up',
            *(
                f'address add {with_prefix(address)} dev {self.device}'
                for address in self.addresses
            ),
            f'route add {METADATA[4]} dev {self.device}',
        )


class HybridGuest(Guest):
    """Is behind a Linux bridge, as Nova plugs it for the iptables firewall."""

    def __init__(self, host: hosts.Host, port: Any) -> None:
        super().__init__(host, port, 'tap')
        bridge, inner, self.plug = (
            f'{prefix}{port.id[:11]}' for prefix in ('qbr', 'qvb', 'qvo')
        )
        host.run(
            *('sh', '-ec', _BATCH, 'sh'),
            f'link add {bridge} up type bridge ageing_time 0',
            f'link add {inner} type veth peer name {self.plug}',
            f'link set {self.name} master {bridge}',
            f'link set {inner} master {bridge} up',
            f'link set {self.plug} up',
        )
        for link in (bridge, inner):
            self._cleanups.callback(host.run, 'ip', 'link', 'delete', link)


class Client(Machine):
    """A container behind a guest, at the other end of the guest's ``lan``."""

    def __init__(self, guest: Guest, *addresses: str) -> None:
        super().__init__(guest.host, f'{guest.name}-client')
        guest.configure(
            f'link add lan up type veth peer name eth0 netns {self.name}'
        )
        self._prepare()
        self.configure(
            'link set eth0 up',
            *(
                f'address add {with_prefix(address)} dev eth0'
                for address in addresses
            ),
        )


def with_prefix(address: str) -> str:
    """Add the prefix length that the lab's subnets have."""
    return f'{address}/{64 if ":" in address else 16}'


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
            *('--', 'add-port', 'br-int', guest.plug),
            *('--', 'set', 'Interface', guest.plug, *settings),
            f'external_ids:iface-id={guest.port.id}',
            f'external_ids:vm-uuid="{guest.port.device_id}"',
            f'external_ids:attached-mac="{guest.port.mac_address}"',
        ]
    guest.host.run('ovs-vsctl', *words)


def unplug(guests: Iterable[Guest]) -> None:
    words: list[str] = []
    for guest in guests:
        words += ['--', '--if-exists', 'del-port', guest.plug]
    guest.host.run('ovs-vsctl', *words)

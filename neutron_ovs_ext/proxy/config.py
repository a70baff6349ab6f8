"""HAProxy's configuration, and the entries of its map."""

from collections.abc import Mapping, Sequence
import enum
import hashlib
import hmac
from importlib import resources
import os
import pathlib
import pwd

import jinja2
from oslo_utils import netutils

from neutron_ovs_ext import names
from neutron_ovs_ext import settings
from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.model import guests
from neutron_ovs_ext.proxy import paths
from neutron_ovs_ext.switch import flows

SYSLOG_SOCKET = '/dev/log'

# Each port can always have this many connections, whatever other ports do.
_RESERVED_CONNECTIONS = 2
# With this many connections on the host, a port gets only its reserved ones.
_SHARED_CONNECTIONS = 4096
# This leaves room for the reserved connections of 2,048 ports at once.
_MAX_CONNECTIONS = 8192


class Log(enum.Enum):
    """Where HAProxy sends its log."""

    SYSLOG = SYSLOG_SOCKET
    STDOUT = 'stdout format iso'
    #: A buffer in HAProxy, which the agent copies to its own log.
    BUFFER = 'ring@log'


def map_entries(
    address: addresses.Address, identity: guests.Identity, secret: str
) -> dict[str, str]:
    signature = hmac.new(
        secret.encode(), identity.instance_id.encode(), hashlib.sha256
    ).hexdigest()
    value = (
        f'{identity.instance_id}/{identity.project_id}/{signature}/'
        f'{identity.fixed_ip or address.ipv4}'
    )
    # HAProxy holds each value twice, so the IPv6 row only points to the other.
    return {address.ipv4: value, address.ipv6: address.ipv4}


def instances(entries: Mapping[str, str]) -> dict[str, str]:
    """Return the instance that a map has for each Meta IP."""
    return {
        ip: entries.get(value, value).partition('/')[0]
        for ip, value in entries.items()
    }


def listeners(options: settings.Settings) -> list[str]:
    """Return the addresses, with the port, at which guests are served."""
    ips = {4: options.addresses.gateway.ipv4, 6: flows.METADATA_IPV6}
    return [
        _endpoint(ips[version], options.listen_port)
        for version in options.ip_versions
    ]


def render(
    options: settings.Settings,
    nova_addresses: Sequence[str],
    log: Log,
    pem_folder: pathlib.Path | None = None,
) -> str:
    """:param pem_folder: has the certificates, if the proxy's does not"""
    ranges = {4: options.addresses.network, 6: addresses.IPV6_RANGE}
    nova = options.nova
    user = (
        pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam('nobody')
    )
    template = jinja2.Template(
        resources.files(__package__).joinpath('haproxy.cfg.j2').read_text(),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    text: str = template.render(
        gid=user.pw_gid,
        interface=names.TAP,
        ipv6_range=addresses.IPV6_RANGE,
        listeners=listeners(options),
        log=log,
        map=paths.MAP,
        max_connections=_MAX_CONNECTIONS,
        nova_address=_endpoint(nova.host, nova.port),
        nova_servers=[_endpoint(ip, nova.port) for ip in nova_addresses],
        options=options,
        owner=os.geteuid(),
        prometheus=options.prometheus and _endpoint(*options.prometheus),
        rate_limited=[
            ranges[version] for version in options.rate_limited_versions
        ],
        reserved_connections=_RESERVED_CONNECTIONS,
        shared_connections=_SHARED_CONNECTIONS,
        socket=options.folder / paths.RUNTIME_SOCKET,
        tls=_tls_keywords(nova, pem_folder or options.folder),
        uid=user.pw_uid,
    )
    return text


def _endpoint(host: str, port: int) -> str:
    return f'{netutils.escape_ipv6(host)}:{port}'


def _tls_keywords(nova: settings.Nova, folder: pathlib.Path) -> list[str]:
    if not nova.https:
        return []
    words = ['ssl']
    if nova.insecure:
        words += ['verify none']
    else:
        words += [
            'verify required',
            f"ca-file '{folder / paths.CA}'",
            f'verifyhost {nova.host}',
        ]
    if not netutils.is_valid_ip(nova.host):
        words += [f'sni str({nova.host})', f'check-sni {nova.host}']
    if nova.client_cert:
        words += [f"crt '{folder / paths.CLIENT}'"]
    return words

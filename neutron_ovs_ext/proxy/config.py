"""The files that HAProxy starts from."""

from collections.abc import Mapping
import hashlib
import hmac
from importlib import resources
import os
import pathlib
import pwd
import socket
import ssl

import jinja2
from oslo_utils import netutils

from neutron_ovs_ext import errors
from neutron_ovs_ext import names
from neutron_ovs_ext import settings
from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.model import guests
from neutron_ovs_ext.switch import flows

CONFIG = 'haproxy.cfg'
MAP = 'guests.map'
PID = 'haproxy.pid'
SOCKET = 'haproxy.sock'
_CA = 'ca.pem'
_CLIENT = 'client.pem'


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


def files(options: settings.Settings) -> dict[str, str]:
    """Return the content of each file but the map, by name."""
    certificates = _certificates(options.nova)
    ranges = {4: options.addresses.network, 6: addresses.IPV6_RANGE}
    listeners = {
        4: options.addresses.gateway.ipv4,
        6: f'[{flows.METADATA_IPV6}]',
    }
    user = (
        pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam('nobody')
    )
    template = jinja2.Template(
        resources.files(__package__).joinpath('haproxy.cfg.j2').read_text(),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    config = template.render(
        gid=user.pw_gid,
        ipv6_range=addresses.IPV6_RANGE,
        interface=names.TAP,
        listen_addresses=[
            listeners[version] for version in options.ip_versions
        ],
        map=MAP,
        nova_address=_endpoint(options.nova.host, options.nova.port),
        nova_servers=_resolve(options.nova),
        options=options,
        owner=os.geteuid(),
        prometheus=options.prometheus and _endpoint(*options.prometheus),
        rate_limited=[
            ranges[version] for version in options.rate_limited_versions
        ],
        socket=options.folder / SOCKET,
        tls=_tls_keywords(options.nova, options.folder),
        uid=user.pw_uid,
    )
    return {CONFIG: config, **certificates}


def _endpoint(host: str, port: int) -> str:
    return f'{netutils.escape_ipv6(host)}:{port}'


def _resolve(nova: settings.Nova) -> list[str]:
    """Look Nova up now, so that no later start of the proxy needs DNS."""
    try:
        found = socket.getaddrinfo(nova.host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as exc:
        raise errors.MetadataError(
            f'[METADATA] nova_metadata_host {nova.host!r} cannot be '
            f'resolved: {exc}.'
        ) from exc
    return sorted(
        {_endpoint(str(address[0]), nova.port) for *_, address in found}
    )


def _tls_keywords(nova: settings.Nova, folder: pathlib.Path) -> list[str]:
    if not nova.https:
        return []
    words = ['ssl']
    if nova.insecure:
        words += ['verify none']
    else:
        words += [
            'verify required',
            f"ca-file '{folder / _CA}'",
            f'verifyhost {nova.host}',
        ]
    if not netutils.is_valid_ip(nova.host):
        words += [f'sni str({nova.host})']
    if nova.client_cert:
        words += [f"crt '{folder / _CLIENT}'"]
    return words


def _certificates(nova: settings.Nova) -> dict[str, str]:
    """Check and copy the PEM files, joining the certificate and its key."""
    result: dict[str, str] = {}
    if not nova.https:
        return result
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if not nova.insecure:
            path = nova.ca_cert or ssl.get_default_verify_paths().cafile or ''
            what = f'auth_ca_cert ({path or "the system has no default"})'
            context.load_verify_locations(path)
            result[_CA] = _read_pem(path)
        if nova.client_cert:
            paths = [nova.client_cert, nova.client_key or nova.client_cert]
            what = f'nova_client_cert and its key ({", ".join(paths)})'
            # Given a password, an encrypted key fails and does not prompt.
            context.load_cert_chain(paths[0], paths[1], password='')
            result[_CLIENT] = '\n'.join(map(_read_pem, dict.fromkeys(paths)))
    except OSError as exc:
        raise errors.MetadataError(
            f'Cannot load [METADATA] {what}: {exc}. Give the agent a '
            f'readable, unencrypted PEM file.'
        ) from exc
    return result


def _read_pem(path: str) -> str:
    return pathlib.Path(path).read_text('utf-8-sig', errors='replace')

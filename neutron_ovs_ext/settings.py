"""The agent's options, checked and gathered in one value."""

import dataclasses
import os
import pathlib
import re
from typing import Any

from neutron_ovs_ext import errors
from neutron_ovs_ext import names
from neutron_ovs_ext.model import addresses

# A socket's path holds 107 bytes, and HAProxy adds a suffix while it binds.
_MAX_FOLDER_BYTES = 80


@dataclasses.dataclass(frozen=True)
class Nova:
    host: str
    port: int
    https: bool
    insecure: bool
    ca_cert: str | None
    client_cert: str | None
    client_key: str | None
    secret: str = dataclasses.field(repr=False)


@dataclasses.dataclass(frozen=True)
class RateLimit:
    seconds: int
    requests: int


@dataclasses.dataclass(frozen=True)
class Timeouts:
    """The options of ``[metadata_haproxy]``, in seconds."""

    connect: int
    client: int
    server: int
    http_request: int
    http_keep_alive: int


@dataclasses.dataclass(frozen=True)
class Settings:
    addresses: addresses.Range
    vlan: int
    listen_port: int
    ip_versions: tuple[int, ...]
    hop_limit: int | None
    folder: pathlib.Path
    proxy_is_service: bool
    nova: Nova
    timeouts: Timeouts
    connections_per_guest: int
    connections_per_project: int
    rate_limits: tuple[RateLimit, ...]
    rate_limited_versions: tuple[int, ...]
    prometheus: tuple[str, int] | None


def load(conf: Any) -> Settings:
    metadata, outfitter = conf.METADATA, conf.outfitter
    limits = conf.metadata_rate_limiting
    port = outfitter.metadata_prometheus_port
    firewall = conf.SECURITYGROUP.firewall_driver or ''
    return Settings(
        addresses=addresses.Range(
            metadata.provider_cidr,
            metadata.provider_base_mac,
            iptables_firewall='iptables' in firewall.lower(),
        ),
        vlan=metadata.provider_vlan_id,
        listen_port=metadata.host_proxy_listen_port,
        ip_versions=(4, 6) if os.path.exists('/proc/sys/net/ipv6') else (4,),
        hop_limit=outfitter.metadata_hop_limit,
        folder=folder(conf),
        proxy_is_service=outfitter.metadata_proxy_service,
        nova=_nova(metadata),
        timeouts=_timeouts(conf.metadata_haproxy),
        connections_per_guest=outfitter.metadata_connections_per_guest,
        connections_per_project=outfitter.metadata_connections_per_project,
        rate_limits=_rate_limits(limits),
        rate_limited_versions=_ip_versions(limits.ip_versions),
        prometheus=(outfitter.metadata_prometheus_address, port)
        if port
        else None,
    )


def folder(conf: Any) -> pathlib.Path:
    """Return the folder of the proxy's files."""
    path = pathlib.Path(conf.state_path).absolute() / names.FOLDER
    if len(bytes(path)) > _MAX_FOLDER_BYTES or re.search("['\n]", str(path)):
        raise errors.MetadataError(
            f"The proxy's folder {str(path)!r} cannot hold its socket: the "
            f'path must have at most {_MAX_FOLDER_BYTES} bytes, and no quote. '
            f'Change state_path.'
        )
    return path


def _nova(metadata: Any) -> Nova:
    if not (metadata.nova_metadata_host and metadata.nova_metadata_port):
        raise errors.MetadataError(
            'Set [METADATA] nova_metadata_host and nova_metadata_port.'
        )
    if metadata.nova_client_priv_key and not metadata.nova_client_cert:
        raise errors.MetadataError(
            '[METADATA] nova_client_priv_key needs nova_client_cert.'
        )
    return Nova(
        host=metadata.nova_metadata_host,
        port=metadata.nova_metadata_port,
        https=metadata.nova_metadata_protocol == 'https',
        insecure=metadata.nova_metadata_insecure,
        ca_cert=metadata.auth_ca_cert or None,
        client_cert=metadata.nova_client_cert or None,
        client_key=metadata.nova_client_priv_key or None,
        secret=metadata.metadata_proxy_shared_secret,
    )


def _timeouts(haproxy: Any) -> Timeouts:
    return Timeouts(
        connect=haproxy.timeout_connect,
        client=haproxy.timeout_client,
        server=haproxy.timeout_server,
        http_request=haproxy.timeout_http_request,
        http_keep_alive=haproxy.timeout_http_keep_alive,
    )


def _rate_limits(limits: Any) -> tuple[RateLimit, ...]:
    if not limits.rate_limit_enabled:
        return ()
    result = (
        RateLimit(limits.base_window_duration, limits.base_query_rate_limit),
        RateLimit(limits.burst_window_duration, limits.burst_query_rate_limit),
    )
    if any(limit.seconds < 1 or limit.requests < 1 for limit in result):
        raise errors.MetadataError(
            'Every duration and limit in [metadata_rate_limiting] must be at '
            'least 1.'
        )
    return result


def _ip_versions(values: list[object]) -> tuple[int, ...]:
    versions = set(map(str, values))
    if not versions or not versions <= {'4', '6'}:
        raise errors.MetadataError(
            '[metadata_rate_limiting] ip_versions must be 4, 6 or both.'
        )
    return tuple(sorted(map(int, versions)))

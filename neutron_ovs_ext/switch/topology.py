"""What the flows of every port have in common."""

from collections.abc import Sequence
import dataclasses
from typing import Self

from neutron_ovs_ext import settings
from neutron_ovs_ext.model import addresses


@dataclasses.dataclass(frozen=True)
class Topology:
    gateway: addresses.Address
    listen_port: int
    vlan: int
    ip_versions: Sequence[int]
    #: The OpenFlow port number of br-int's patch port to br-meta.
    to_meta: int
    #: The OpenFlow port number of br-meta's patch port to br-int.
    to_int: int
    #: The OpenFlow port number of tap-meta, on br-meta.
    tap: int
    #: The hop limit of replies to a fixed IP. None leaves the kernel's.
    hop_limit: int | None = None

    @classmethod
    def from_settings(
        cls, options: settings.Settings, to_meta: int, to_int: int, tap: int
    ) -> Self:
        return cls(
            options.addresses.gateway,
            options.listen_port,
            options.vlan,
            options.ip_versions,
            to_meta,
            to_int,
            tap,
            options.hop_limit,
        )

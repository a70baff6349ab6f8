"""OpenFlow actions as values. Those of os-ken cannot be compared."""

import abc
import dataclasses
import ipaddress
from typing import Any, ClassVar

from os_ken.lib.packet import ether_types
from os_ken.ofproto import ofproto_v1_3_parser as parser

_CT_COMMIT = 1
_NAT_SOURCE = 1


class Action(abc.ABC):
    #: Whether the encoding depends on the flow's cookie.
    uses_cookie: ClassVar[bool] = False

    @abc.abstractmethod
    def encode(self, cookie: int) -> Any:
        """Return os-ken's form of the action, for a flow with this cookie."""


@dataclasses.dataclass(frozen=True)
class SetField(Action):
    field: str
    value: str | int

    def encode(self, cookie: int) -> Any:
        return parser.OFPActionSetField(**{self.field: self.value})


@dataclasses.dataclass(frozen=True)
class Move(Action):
    source: str
    destination: str
    bits: int

    def encode(self, cookie: int) -> Any:
        return parser.NXActionRegMove(self.source, self.destination, self.bits)


@dataclasses.dataclass(frozen=True)
class SetHopLimit(Action):
    hops: int

    def encode(self, cookie: int) -> Any:
        return parser.OFPActionSetNwTtl(self.hops)


@dataclasses.dataclass(frozen=True)
class PushVlan(Action):
    def encode(self, cookie: int) -> Any:
        return parser.OFPActionPushVlan()


@dataclasses.dataclass(frozen=True)
class PopVlan(Action):
    def encode(self, cookie: int) -> Any:
        return parser.OFPActionPopVlan()


@dataclasses.dataclass(frozen=True)
class Output(Action):
    ofport: int

    def encode(self, cookie: int) -> Any:
        return parser.OFPActionOutput(self.ofport, 0)


@dataclasses.dataclass(frozen=True)
class Resubmit(Action):
    table: int

    def encode(self, cookie: int) -> Any:
        return parser.NXActionResubmitTable(table_id=self.table)


@dataclasses.dataclass(frozen=True)
class TranslateSource(Action):
    """Commit the connection with a new source IP, and go on in ``table``.

    The sender's MAC address is saved in the connection's label. A port may
    have several MAC addresses, and the reply needs this one.
    """

    zone: int
    ip_version: int
    ip: str
    table: int

    def encode(self, cookie: int) -> Any:
        # With both ends the action needs no padding, which os-ken would omit.
        ip_range = {
            f'range_ipv{self.ip_version}_{end}': self.ip
            for end in ('min', 'max')
        }
        nested = [
            parser.NXActionNAT(_NAT_SOURCE, **ip_range),
            parser.NXActionRegMove('eth_src', 'ct_label', 48),
        ]
        return _conntrack(self.zone, self.table, nested, _CT_COMMIT)


@dataclasses.dataclass(frozen=True)
class TranslateReply(Action):
    """Undo :class:`TranslateSource` on a reply, and go on in ``table``."""

    zone: int
    table: int

    def encode(self, cookie: int) -> Any:
        return _conntrack(self.zone, self.table, [parser.NXActionNAT(0)], 0)


@dataclasses.dataclass(frozen=True)
class LearnReturnPath(Action):
    """Add a flow that sends packets for ``ipv6`` to this packet's sender.

    The learnt flow gets the cookie of the flow that has this action, so that
    both are removed together.
    """

    uses_cookie = True

    ipv6: str
    table: int
    priority: int
    seconds: int

    def encode(self, cookie: int) -> Any:
        match, load = parser.NXFlowSpecMatch, parser.NXFlowSpecLoad
        specs = [
            match(ether_types.ETH_TYPE_IPV6, ('eth_type', 0), 16),
            match(int(ipaddress.IPv6Address(self.ipv6)), ('ipv6_dst', 0), 128),
            load(('ipv6_src', 0), ('ipv6_dst', 0), 128),
            load(('eth_dst', 0), ('eth_src', 0), 48),
            load(('eth_src', 0), ('eth_dst', 0), 48),
            parser.NXFlowSpecOutput(('in_port_nxm', 0), 16),
        ]
        return parser.NXActionLearn(
            self.table,
            specs,
            hard_timeout=self.seconds,
            priority=self.priority,
            cookie=cookie,
        )


def _conntrack(zone: int, table: int, nested: list[Any], flags: int) -> Any:
    return parser.NXActionCT(
        flags=flags,
        zone_src='',
        zone_ofs_nbits=zone,
        recirc_table=table,
        alg=0,
        actions=nested,
    )

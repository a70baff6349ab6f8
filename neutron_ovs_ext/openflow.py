"""Sending many OpenFlow messages to a bridge in one round trip."""

from collections.abc import Iterable
import struct
from typing import Any

from os_ken.ofproto import ofproto_common
from os_ken.ofproto import ofproto_v1_3 as ofp
from os_ken.ofproto import ofproto_v1_3_parser as parser

from neutron_ovs_ext import flows

_WHOLE_COOKIE = (1 << 64) - 1
_NXT_CT_FLUSH_ZONE = 29


class Batch(parser.MsgBase):
    """Messages that the switch applies in order.

    They share one transaction id, so os-ken takes them for one request: it
    waits for one barrier, and reports an error in any of them.
    """

    def __init__(self, bridge: Any) -> None:
        super().__init__(bridge._get_dp()[0])
        self._bridge = bridge
        self._messages: list[Any] = []

    def add(self, rules: Iterable[flows.Flow], cookie: int) -> None:
        for flow in rules:
            actions = parser.OFPInstructionActions(
                ofp.OFPIT_APPLY_ACTIONS, flow.actions
            )
            self._modify(flow, cookie=cookie, instructions=[actions])

    def remove(self, rules: Iterable[flows.Flow]) -> None:
        for flow in rules:
            self._modify(flow, command=ofp.OFPFC_DELETE_STRICT)

    def remove_cookie(self, cookie: int) -> None:
        self._flow_mod(
            command=ofp.OFPFC_DELETE,
            table_id=ofp.OFPTT_ALL,
            cookie=cookie,
            cookie_mask=_WHOLE_COOKIE,
        )

    def flush_zone(self, zone: int) -> None:
        """Make conntrack forget a zone's connections."""
        self._messages.append(
            parser.OFPExperimenter(
                self.datapath,
                ofproto_common.NX_EXPERIMENTER_ID,
                _NXT_CT_FLUSH_ZONE,
                struct.pack('!6xH', zone),
            )
        )

    def send(self) -> None:
        if self._messages:
            self._bridge._send_msg(self)

    def serialize(self) -> None:
        self.buf = bytearray()
        for message in self._messages:
            message.xid = self.xid
            message.serialize()
            self.buf += message.buf

    def __str__(self) -> str:
        return f'{len(self._messages)} messages to {self._bridge.br_name}'

    def _modify(self, flow: flows.Flow, **fields: Any) -> None:
        self._flow_mod(
            table_id=flow.table,
            priority=flow.priority,
            match=parser.OFPMatch(**dict(flow.match)),
            **fields,
        )

    def _flow_mod(self, **fields: Any) -> None:
        self._messages.append(
            parser.OFPFlowMod(
                self.datapath,
                out_port=ofp.OFPP_ANY,
                out_group=ofp.OFPG_ANY,
                **fields,
            )
        )

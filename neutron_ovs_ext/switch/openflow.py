"""Encoding OpenFlow messages, and sending many in one round trip."""

from collections.abc import Iterable
import functools
import struct
from typing import Any

from os_ken.lib import pack_utils
from os_ken.ofproto import ofproto_common
from os_ken.ofproto import ofproto_protocol
from os_ken.ofproto import ofproto_v1_3 as ofp
from os_ken.ofproto import ofproto_v1_3_parser as parser

from neutron_ovs_ext.switch import actions
from neutron_ovs_ext.switch import flows

_PROTOCOL = ofproto_protocol.ProtocolDesc(ofp.OFP_VERSION)
_WHOLE_COOKIE = (1 << 64) - 1
_NXT_CT_FLUSH_ZONE = 29


class _EncodedAction(parser.OFPAction):
    def __init__(self, data: bytes) -> None:
        self._data = data
        self.len = len(data)

    def serialize(self, buf: bytearray, offset: int) -> None:
        pack_utils.msg_pack_into(f'{self.len}s', buf, offset, self._data)


# os-ken's encoding is slow, and most actions are the same for every port.
@functools.lru_cache(maxsize=256)
def _encode(action: actions.Action, cookie: int) -> _EncodedAction:
    encoded, data = action.encode(cookie), bytearray()
    encoded.serialize(data, 0)
    # os-ken counts an action's padding in its length, but may not write it.
    return _EncodedAction(bytes(data).ljust(encoded.len, b'\0'))


class Batch(parser.MsgBase):
    """Messages that the switch applies in order.

    They share one transaction id, so os-ken treats them as one request: it
    waits for one barrier, and reports an error in any of them.
    """

    def __init__(self) -> None:
        super().__init__(_PROTOCOL)
        self._messages: list[Any] = []

    def add(self, added: flows.Flows, cookie: int) -> None:
        """Add flows. Each replaces any flow that has the same match."""
        for match, flow_actions in added.items():
            instruction = parser.OFPInstructionActions(
                ofp.OFPIT_APPLY_ACTIONS,
                [_encode(action, cookie) for action in flow_actions],
            )
            self._modify(match, cookie=cookie, instructions=[instruction])

    def remove(self, matches: Iterable[flows.Match]) -> None:
        for match in matches:
            self._modify(match, command=ofp.OFPFC_DELETE_STRICT)

    def remove_cookie(self, cookie: int) -> None:
        self._flow_mod(
            command=ofp.OFPFC_DELETE,
            table_id=ofp.OFPTT_ALL,
            cookie=cookie,
            cookie_mask=_WHOLE_COOKIE,
        )

    def flush_zone(self, zone: int) -> None:
        """Remove a zone's connections from conntrack."""
        self._messages.append(
            parser.OFPExperimenter(
                _PROTOCOL,
                ofproto_common.NX_EXPERIMENTER_ID,
                _NXT_CT_FLUSH_ZONE,
                struct.pack('!6xH', zone),
            )
        )

    def send(self, bridge: Any) -> None:
        if self._messages:
            self.datapath = bridge._get_dp()[0]
            bridge._send_msg(self)

    def serialize(self) -> None:
        self.buf = bytearray()
        for message in self._messages:
            message.xid = self.xid
            message.serialize()
            self.buf += message.buf

    def __str__(self) -> str:
        return f'a batch of {len(self._messages)} metadata messages'

    def _modify(self, match: flows.Match, **fields: Any) -> None:
        self._flow_mod(
            table_id=match.table,
            priority=match.priority,
            match=parser.OFPMatch(**dict(match.fields)),
            **fields,
        )

    def _flow_mod(self, **fields: Any) -> None:
        self._messages.append(
            parser.OFPFlowMod(
                _PROTOCOL,
                out_port=ofp.OFPP_ANY,
                out_group=ofp.OFPG_ANY,
                **fields,
            )
        )

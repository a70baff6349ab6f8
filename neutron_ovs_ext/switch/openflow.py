"""Encoding OpenFlow messages, and sending many in one round trip.

os-ken encodes each match field and action. That is slow, and most of them are
the same for every port, so they are cached here and joined into messages.
"""

from collections.abc import Iterable
import functools
import struct
from typing import Any

from os_ken.ofproto import ofproto_common
from os_ken.ofproto import ofproto_protocol
from os_ken.ofproto import ofproto_v1_3 as ofp
from os_ken.ofproto import ofproto_v1_3_parser as parser

from neutron_ovs_ext.switch import actions
from neutron_ovs_ext.switch import flows

_PROTOCOL = ofproto_protocol.ProtocolDesc(ofp.OFP_VERSION)
_WHOLE_COOKIE = (1 << 64) - 1
_NXT_CT_FLUSH_ZONE = 29
_MATCH_HEADER = struct.Struct('!HH')
_ANY_FLOW = flows.Match(ofp.OFPTT_ALL, ofp.OFP_DEFAULT_PRIORITY, ())


@functools.lru_cache(maxsize=1024)
def _field(name: str, value: Any) -> tuple[bool, int, bytes]:
    """Encode a field, after the keys that put it behind its prerequisites."""
    number, bits, mask = ofp.oxm_from_user(name, value)
    data = bytearray()
    ofp.oxm_serialize(number, bits, mask, data, 0)
    is_extension = number >> 7 != ofp.OFPXMC_OPENFLOW_BASIC
    return is_extension, number, bytes(data)


def _match(match: flows.Match) -> bytes:
    ordered = sorted(_field(name, value) for name, value in match.fields)
    fields = b''.join(data for *_, data in ordered)
    length = _MATCH_HEADER.size + len(fields)
    padding = bytes(-length % 8)
    return _MATCH_HEADER.pack(ofp.OFPMT_OXM, length) + fields + padding


@functools.lru_cache(maxsize=1024)
def _action(action: actions.Action, cookie: int) -> bytes:
    encoded, data = action.encode(cookie), bytearray()
    encoded.serialize(data, 0)
    # os-ken counts an action's padding in its length, but may not write it.
    return bytes(data).ljust(encoded.len, b'\0')


def _instruction(flow_actions: flows.Actions, cookie: int) -> bytes:
    data = b''.join(
        _action(action, cookie if action.uses_cookie else 0)
        for action in flow_actions
    )
    header = struct.pack(
        ofp.OFP_INSTRUCTION_ACTIONS_PACK_STR,
        ofp.OFPIT_APPLY_ACTIONS,
        ofp.OFP_INSTRUCTION_ACTIONS_SIZE + len(data),
    )
    return header + data


class Batch(parser.MsgBase):
    """Messages that the switch applies in order.

    They share one transaction id, so os-ken treats them as one request: it
    waits for one barrier, and reports an error in any of them.
    """

    def __init__(self) -> None:
        super().__init__(_PROTOCOL)
        # The type and the body of each message.
        self._messages: list[tuple[int, bytes]] = []

    def add(self, added: flows.Flows, cookie: int) -> None:
        """Add flows. Each replaces any flow that has the same match."""
        for match, flow_actions in added.items():
            instruction = _instruction(flow_actions, cookie)
            self._flow_mod(ofp.OFPFC_ADD, match, instruction, cookie)

    def remove(self, matches: Iterable[flows.Match]) -> None:
        for match in matches:
            self._flow_mod(ofp.OFPFC_DELETE_STRICT, match)

    def remove_cookie(self, cookie: int) -> None:
        self._flow_mod(
            ofp.OFPFC_DELETE,
            _ANY_FLOW,
            cookie=cookie,
            cookie_mask=_WHOLE_COOKIE,
        )

    def flush_zone(self, zone: int) -> None:
        """Remove a zone's connections from conntrack."""
        body = struct.pack(
            '!II6xH',
            ofproto_common.NX_EXPERIMENTER_ID,
            _NXT_CT_FLUSH_ZONE,
            zone,
        )
        self._messages.append((ofp.OFPT_EXPERIMENTER, body))

    def send(self, bridge: Any) -> None:
        if self._messages:
            self.datapath = bridge._get_dp()[0]
            bridge._send_msg(self)

    def serialize(self) -> None:
        self.buf = bytearray()
        for kind, body in self._messages:
            self.buf += struct.pack(
                ofp.OFP_HEADER_PACK_STR,
                ofp.OFP_VERSION,
                kind,
                ofp.OFP_HEADER_SIZE + len(body),
                self.xid or 0,
            )
            self.buf += body

    def __str__(self) -> str:
        return f'a batch of {len(self._messages)} metadata messages'

    def _flow_mod(
        self,
        command: int,
        match: flows.Match,
        instruction: bytes = b'',
        cookie: int = 0,
        cookie_mask: int = 0,
    ) -> None:
        idle_timeout = hard_timeout = flags = 0
        fixed = struct.pack(
            ofp.OFP_FLOW_MOD_PACK_STR0,
            cookie,
            cookie_mask,
            match.table,
            command,
            idle_timeout,
            hard_timeout,
            match.priority,
            ofp.OFP_NO_BUFFER,
            ofp.OFPP_ANY,
            ofp.OFPG_ANY,
            flags,
        )
        self._messages.append(
            (ofp.OFPT_FLOW_MOD, fixed + _match(match) + instruction)
        )

"""Flows in the text form of ``ovs-ofctl``, for use outside the agent.

Only the agent has an OpenFlow connection. A command reads a bridge's flows as
text, and has ``ovs-ofctl`` print the desired flows too, so that both are
spelt in the same way.
"""

import re
from typing import Any, NamedTuple

from neutron_ovs_ext.switch import flows
from neutron_ovs_ext.switch import kernel
from neutron_ovs_ext.switch import openflow

_OFCTL = ('ovs-ofctl', '--protocols=OpenFlow13', '--no-names')
_DEFAULT_PRIORITY = 32768
_DUMPED = re.compile(
    r' ?(?:cookie=(?P<cookie>\w+), )?(?:table=(?P<table>\d+), )?'
    r'(?P<options>(?:\S+ )*?)(?:(?P<match>\S+) )?actions=(?P<actions>.*)'
)
_ADDED = re.compile(
    r' ADD (?:table:(?P<table>\d+) )?(?P<match>\S+) actions=(?P<actions>.*)'
)
# A learn action names a cookie, which changes at each start of the agent.
_LEARNT_COOKIE = re.compile(r'cookie=\w+,')


class Flow(NamedTuple):
    table: int
    #: The priority and the fields.
    match: str
    actions: str
    cookie: int = 0
    #: Whether the flow has a timeout.
    expires: bool = False

    @property
    def priority(self) -> int:
        found = re.match(r'priority=(\d+)', self.match)
        return int(found[1]) if found else _DEFAULT_PRIORITY

    def comes_from(self, ofport: int) -> bool:
        return f'in_port={ofport}' in self.match.split(',')

    def goes_to(self, ofport: int) -> bool:
        return f'output:{ofport}' in re.split('[,()]', self.actions)


def dump(bridge: Any) -> list[Flow]:
    """Return a bridge's flows; none if there is no such bridge."""
    if not bridge.bridge_exists(bridge.br_name):
        return []
    return parse_dump(
        kernel.run_as_root(*_OFCTL, '--no-stats', 'dump-flows', bridge.br_name)
    )


def parse_dump(text: str) -> list[Flow]:
    return [
        Flow(
            table=int(found['table'] or 0),
            match=found['match'] or '',
            actions=_LEARNT_COOKIE.sub('', found['actions']),
            cookie=int(found['cookie'] or '0', 16),
            expires='_timeout=' in f'{found["options"]}{found["match"]}',
        )
        for found in map(_DUMPED.fullmatch, text.splitlines())
        if found
    ]


def render(desired: flows.Flows) -> dict[flows.Match, Flow]:
    """Return each flow as :func:`dump` would, if a bridge had it."""
    batch = openflow.Batch()
    batch.add(desired, cookie=0)
    batch.serialize()
    text = kernel.run(*_OFCTL, 'ofp-parse', '-', stdin=bytes(batch.buf))
    rendered = (
        Flow(int(found['table'] or 0), found['match'], found['actions'])
        for found in _ADDED.finditer(text)
    )
    return dict(zip(desired, rendered, strict=True))


def remove_cookie(bridge: Any, cookie: int) -> None:
    kernel.run_as_root(
        *_OFCTL, 'del-flows', bridge.br_name, f'cookie={cookie:#x}/-1'
    )

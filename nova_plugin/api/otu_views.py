"""A host's view of a one-time-use device, as each API version shows it.

The keys are listed here, because the host may run another release than the
API. A key that a host does not send is null, which means that it is not known.
"""

from collections.abc import Mapping, Sequence
import dataclasses
from typing import Any

from nova.api.openstack import common
from nova.api.openstack import wsgi

from nova_plugin.api import hosts
from nova_plugin.api import otu_pages
from nova_plugin.one_time_use import views
from nova_plugin.one_time_use.transitions import State
from outfitter import microversion

_CONDITION_SINCE = microversion.Version(1, 5)


@dataclasses.dataclass(frozen=True)
class _Keys:
    device: Sequence[str]
    #: What a device has as well when it is shown with its history.
    detail: Sequence[str]
    entry: Sequence[str]
    clean: Sequence[str]


_KEYS_1_2 = _Keys(
    device=(
        *('id', 'address', 'vendor_id', 'product_id', 'serial'),
        *('resource_class', 'provider_id', 'present', 'state', 'since'),
        *('reason', 'instance_id', 'project_id'),
    ),
    detail=(),
    entry=(
        *('time', 'state', 'reason', 'address', 'serial', 'resource_class'),
        *('instance_id', 'project_id', 'user_id', 'clean'),
    ),
    clean=('started_at', 'finished_at', 'result', 'method'),
)
_CONDITION = (
    *('reason_code', 'erased', 'verified', 'retired', 'retired_reason'),
    *('model', 'firmware', 'wear_percent'),
)
_KEYS_1_5 = _Keys(
    device=(*_KEYS_1_2.device, *_CONDITION, 'new'),
    detail=('history_truncated',),
    entry=(*_KEYS_1_2.entry, *_CONDITION),
    clean=(*_KEYS_1_2.clean, 'uncovered_bytes'),
)


class ViewBuilder(common.ViewBuilder):
    def __init__(self, version: microversion.Version) -> None:
        is_current = version >= _CONDITION_SINCE
        self._keys = _KEYS_1_5 if is_current else _KEYS_1_2
        # Before 1.5, each newer state is shown as the nearest older one.
        self._renamed_states = (
            {}
            if is_current
            else {
                State.RETIRED.value: State.QUARANTINED.value,
                State.CHECKING.value: State.RETURNING.value,
            }
        )
        self._renamed_silences = (
            {}
            if is_current
            else {hosts.Silence.UNKNOWN: hosts.Silence.UNREACHABLE}
        )

    @property
    def states(self) -> list[str]:
        """The states in which this version lists a device."""
        return [
            state
            for state in views.STATES
            if state not in self._renamed_states
        ]

    def page(self, req: wsgi.Request, page: otu_pages.Page) -> dict[str, Any]:
        body = {
            'otu_devices': page.devices,
            'silent_hosts': [
                {'host': host, 'status': status}
                for host, status in page.silent.items()
            ],
        }
        if page.next:
            href = self._get_next_link(req, str(page.next), 'otu-devices')
            body['otu_devices_links'] = [{'rel': 'next', 'href': href}]
        return body

    def answer(
        self, host: str, answer: Any, state: str | None
    ) -> list[dict[str, Any]] | str:
        """Return a host's devices that are in a state, or its status."""
        if isinstance(answer, hosts.Silence):
            return self._renamed_silences.get(answer, answer).value
        devices = (self.device(host, view) for view in answer)
        return [shown for shown in devices if state in (None, shown['state'])]

    def device(self, host: str, view: Mapping[str, Any]) -> dict[str, Any]:
        # A host of the first release does not say which devices are new.
        shown = self._record({'new': False, **view}, self._keys.device)
        if 'history' in view:
            shown['history'] = list(map(self._entry, view['history']))
            shown |= _pick(view, self._keys.detail)
        return {'host': host, **shown}

    def _entry(self, view: Mapping[str, Any]) -> dict[str, Any]:
        shown = self._record(view, self._keys.entry)
        if shown['clean']:
            shown['clean'] = _pick(shown['clean'], self._keys.clean)
        return shown

    def _record(
        self, view: Mapping[str, Any], keys: Sequence[str]
    ) -> dict[str, Any]:
        state = self._renamed_states.get(view['state'], view['state'])
        return _pick(view, keys) | {'state': state}


def _pick(view: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: view.get(key) for key in keys}

"""A host's view of a one-time-use device, as each API version shows it.

The keys are listed here, because the host may run another release than the
API. A key that a host does not send is null, which means that it is not known.
"""

from collections.abc import Mapping, Sequence
import dataclasses
from typing import Any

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


class ViewBuilder:
    def __init__(self, version: microversion.Version) -> None:
        is_current = version >= _CONDITION_SINCE
        self._keys = _KEYS_1_5 if is_current else _KEYS_1_2
        # Before 1.5, a device that waits for an operator is quarantined.
        self._renamed_states = (
            {}
            if is_current
            else {State.RETIRED.value: State.QUARANTINED.value}
        )

    @property
    def states(self) -> list[str]:
        """The states in which this version lists a device."""
        return [
            state
            for state in views.STATES
            if state not in self._renamed_states
        ]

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

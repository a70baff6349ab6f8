"""The ledger's records as JSON, in the current format.

A reader skips the keys that it does not know, and a writer keeps them.
"""

from collections.abc import Mapping
import dataclasses
import json
from typing import Any, TypeVar

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.firmware import Firmware
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.transitions import State

_Record = TypeVar(
    '_Record',
    Firmware,
    records.Baseline,
    records.CleanAttempt,
    records.Device,
    records.Drive,
    records.HistoryEntry,
    records.Reservation,
)

# The details of a reason that are reasons themselves.
_INNER_REASONS = {'cause', 'change'}


def dump(record: records.Device | records.HistoryEntry) -> str:
    return json.dumps(_values(record))


def dump_over(stored: str, device: records.Device) -> str:
    """Return a stored record with only the changed values replaced."""
    values = json.loads(stored)
    before = _values(load_device(stored))
    for key, value in _values(device).items():
        if key not in values or value != before[key]:
            values[key] = value
    return json.dumps(values)


def load_device(text: str) -> records.Device:
    values = _load(text)
    if doubt := values.get('doubt'):
        values['doubt'] = records.Doubt(doubt)
    if confirmed := values['confirmed']:
        values['confirmed'] = _record(records.Reservation, confirmed)
    if baseline := values.get('baseline'):
        baseline['drive'] = drive_from(baseline['drive'])
        values['baseline'] = _record(records.Baseline, baseline)
    if before := values.get('firmware_before'):
        before['slots'] = _tuple(before['slots'])
        values['firmware_before'] = _record(Firmware, before)
    if change := values.get('firmware_change'):
        values['firmware_change'] = reason_from(change)
    return _record(records.Device, values)


def load_history_entry(text: str) -> records.HistoryEntry:
    values = _load(text)
    values['events'] = tuple(values.get('events', ()))
    if values['old_state']:
        values['old_state'] = State(values['old_state'])
    if clean := values['clean']:
        clean['result'] = records.Result(clean['result'])
        values['clean'] = _record(records.CleanAttempt, clean)
    return _record(records.HistoryEntry, values)


def reason_values(reason: Reason | None) -> dict[str, Any]:
    """Return the keys under which a record stores its reason."""
    if reason is None:
        return {'reason_code': None, 'reason_details': {}}
    details = dict(reason.details)
    for name in _INNER_REASONS.intersection(details):
        details[name] = reason_values(details[name])
    return {'reason_code': reason.code, 'reason_details': details}


def reason_from(values: Mapping[str, Any]) -> Reason | None:
    if (code := values['reason_code']) is None:
        return None
    if not isinstance(code, str):
        raise TypeError(f'{code!r} is not a reason code')
    details = dict(values['reason_details'])
    for name in _INNER_REASONS.intersection(details):
        details[name] = reason_from(details[name])
    return Reason(code, details)


def drive_from(values: Mapping[str, Any] | None) -> records.Drive | None:
    if values is None:
        return None
    slots = _tuple(values.get('firmware_slots'))
    return _record(records.Drive, {**values, 'firmware_slots': slots})


def _tuple(items: list[str] | None) -> tuple[str, ...] | None:
    return None if items is None else tuple(items)


def _values(record: records.Device | records.HistoryEntry) -> dict[str, Any]:
    values = dataclasses.asdict(record)
    del values['reason']
    values.pop('unsaved_events', None)
    if isinstance(record, records.Device) and record.firmware_change:
        values['firmware_change'] = reason_values(record.firmware_change)
    return values | reason_values(record.reason)


def _load(text: str) -> dict[str, Any]:
    """Parse what the records of devices and of their history have alike."""
    values: dict[str, Any] = json.loads(text)
    values['state'] = State(values['state'])
    values['reason'] = reason_from(values)
    values['drive'] = drive_from(values.get('drive'))
    return values


def _record(kind: type[_Record], values: Mapping[str, Any]) -> _Record:
    known = {field.name for field in dataclasses.fields(kind)}
    return kind(**{key: values[key] for key in values if key in known})

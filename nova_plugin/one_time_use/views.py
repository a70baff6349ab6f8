"""The ledger's records as the API and the notifications show them."""

from typing import Any

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.transitions import State

#: The states in which a device is listed.
STATES = [
    state.value
    for state in State
    if state not in (State.RETURNING, State.CHECKING)
]


def device(record: records.Device) -> dict[str, Any]:
    vendor_id, _, product_id = record.model.partition(':')
    # To an operator, a device is being cleaned until a server can have it.
    is_withheld = record.is_clean and not record.is_available
    state = State.CLEANING if is_withheld else record.state
    return {
        'id': record.id,
        'address': record.address,
        'vendor_id': vendor_id,
        'product_id': product_id,
        'serial': record.serial,
        'resource_class': record.resource_class,
        'provider_id': record.provider,
        'present': record.present,
        'state': state.value,
        'since': record.since,
        **_reason(record.reason),
        'instance_id': record.instance_id,
        'project_id': record.project_id,
        'new': record.is_new,
        **_condition(record),
    }


def history_entry(entry: records.HistoryEntry) -> dict[str, Any]:
    return {
        'time': entry.time,
        'state': entry.state.value,
        **_reason(entry.reason),
        'address': entry.address,
        'serial': entry.serial,
        'resource_class': entry.resource_class,
        'instance_id': entry.instance_id,
        'project_id': entry.project_id,
        **_condition(entry),
        'user_id': entry.user_id,
        'clean': _clean(entry.clean) if entry.clean else None,
    }


def _reason(reason: Reason | None) -> dict[str, str | None]:
    if reason is None:
        return {'reason': None, 'reason_code': None}
    return {'reason': str(reason), 'reason_code': reason.code}


def _condition(
    record: records.Device | records.HistoryEntry,
) -> dict[str, Any]:
    drive = record.drive or records.Drive()
    return {
        'erased': record.erased,
        'verified': record.verified,
        'retired': record.retirement is not None,
        'retired_reason': record.retirement,
        'model': drive.model,
        'firmware': drive.firmware,
        'wear_percent': drive.percent_used,
    }


def _clean(attempt: records.CleanAttempt) -> dict[str, Any]:
    return {
        'started_at': attempt.started_at,
        'finished_at': attempt.finished_at,
        'result': attempt.result.value,
        'method': attempt.method,
        'uncovered_bytes': attempt.uncovered_bytes,
    }

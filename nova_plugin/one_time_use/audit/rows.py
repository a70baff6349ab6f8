"""A use as a row of its table, and as the API shows it."""

from collections.abc import Mapping
import datetime
import json
from typing import Any

from nova_plugin.one_time_use.audit.entries import format_time
from nova_plugin.one_time_use.audit.uses import Outcome
from nova_plugin.one_time_use.audit.uses import Use
from nova_plugin.one_time_use.store import serialization

#: The longest duration in each class, from a minute to 32 years. An index of
#: these classes finds the uses that span a moment, without reading older ones.
DURATIONS = tuple(datetime.timedelta(minutes=4**power) for power in range(13))
#: The class of a use that has not ended, or that is longer than all of those.
UNBOUNDED = len(DURATIONS)


def of(use: Use) -> dict[str, Any]:
    """Return the columns of a use, except for its arrival."""
    return {
        'started_at': use.first.time,
        'id': use.first.id,
        'ended_at': use.ended_at,
        'duration_class': _duration_class(use),
        'device_id': use.first.device_id,
        'host': use.first.host,
        'serial': use.serial,
        'instance_id': use.server,
        'project_id': use.project,
        'record': json.dumps(_record(use)),
    }


def view(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return a stored record with sentences in place of its reasons."""
    shown = dict(record)
    reason = serialization.reason_from(shown)
    del shown['reason_details']
    shown['reason'] = str(reason) if reason else None
    return shown


def _duration_class(use: Use) -> int:
    if not use.ended_at:
        return UNBOUNDED
    return sum(use.ended_at - use.first.time > limit for limit in DURATIONS)


def _record(use: Use) -> dict[str, Any]:
    first, deciding = use.first, use.deciding
    is_erased = use.outcome is Outcome.ERASED
    clean = deciding.clean or {}
    drive = deciding.record.get('drive') or {}
    return {
        'id': first.id,
        'host': first.host,
        'device_id': first.device_id,
        'address': first.record['address'],
        'serial': use.serial,
        'model': drive.get('model'),
        'resource_class': first.record.get('resource_class'),
        'instance_id': use.server,
        'project_id': use.project,
        'started_at': format_time(first.time),
        'ended_at': format_time(use.ended_at),
        'outcome': use.outcome.value,
        'outcome_at': format_time(deciding.time),
        'outcome_host': deciding.host,
        'verified': is_erased and deciding.record.get('verified', False),
        'method': clean.get('method'),
        'uncovered_bytes': clean.get('uncovered_bytes'),
        **serialization.reason_values(deciding.reason),
        'released_by': use.release and use.release.record.get('user_id'),
        'reused_at': format_time(use.reused_at),
    }

"""A ledger's records as the API shows them."""

import dataclasses
from typing import Any

from nova_plugin.one_time_use import records

STATES = [x.value for x in records.State if x is not records.State.RETURNING]


def device(record: records.Device) -> dict[str, Any]:
    vendor_id, _, product_id = record.model.partition(':')
    # To its users, a device is being cleaned until they can have it.
    returning = record.state is records.State.RETURNING
    return {
        'id': record.id,
        'address': record.address,
        'vendor_id': vendor_id,
        'product_id': product_id,
        'serial': record.serial,
        'resource_class': record.resource_class,
        'provider_id': record.provider,
        'present': record.present,
        'state': str(records.State.CLEANING if returning else record.state),
        'since': record.since,
        'reason': record.reason,
        'instance_id': record.instance_id,
        'project_id': record.project_id,
    }


def event(record: records.Event) -> dict[str, Any]:
    return dataclasses.asdict(record, dict_factory=_plain)


def _plain(items: list[tuple[str, Any]]) -> dict[str, Any]:
    return {x: str(y) if isinstance(y, str) else y for x, y in items}

"""Deciding which of the records stored on a host can be trusted."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.model import records
from neutron_ovs_ext.switch import store


class Rejection(NamedTuple):
    row: store.Row
    reason: str


def check_records(
    rows: Iterable[store.Row],
    address_range: addresses.Range,
    proxy_instances: Mapping[str, str],
) -> tuple[list[records.Record], list[Rejection]]:
    """Return the trusted records, and the rows whose record is not trusted.

    No two trusted records have the same port or the same Meta address.
    """
    readable, rejected = [], []
    for row in rows:
        if not row.stored:
            continue
        if not row.has_device:
            rejected.append(Rejection(row, 'its device is gone'))
            continue
        try:
            record = records.decode(
                row.stored,
                row.port_id,
                row.plug,
                address_range,
                row.attached_mac,
            )
        except records.CorruptRecord as exc:
            rejected.append(Rejection(row, str(exc)))
        else:
            readable.append((row, record))

    def is_new_to_proxy(record: records.Record) -> bool:
        instance_id = proxy_instances.get(record.address.ipv4)
        return instance_id != record.guest.identity.instance_id

    # Of two ports with one address, the one that has been using it keeps it.
    readable.sort(key=lambda pair: is_new_to_proxy(pair[1]))
    trusted: dict[str, records.Record] = {}
    taken: set[addresses.Address] = set()
    for row, record in readable:
        if row.port_id in trusted:
            reason = 'another device has a record of the same port'
        elif record.address in taken:
            reason = f'another port has {record.address.ipv4}'
        else:
            trusted[row.port_id] = record
            taken.add(record.address)
            continue
        rejected.append(Rejection(row, reason))
    return list(trusted.values()), rejected

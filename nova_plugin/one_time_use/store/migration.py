"""Upgrading a ledger from format 1, which stored each reason as a sentence.

Format 2 replaces a record's ``reason`` with ``reason_code`` and
``reason_details``, says in each record whether the device is erased, and has
an outbox. The sentences here are stored data: do not reword them.
"""

from collections.abc import Callable, Mapping
import functools
import json
import re
import sqlite3
import string
from typing import Any
import uuid

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.store import schema
from nova_plugin.one_time_use.store import serialization
from nova_plugin.one_time_use.store.schema import Channel

_DAMAGE = (AttributeError, KeyError, RecursionError, TypeError, ValueError)
_NOT_ERASED = {'erased': False, 'verified': False}
# The nvme cleaner recorded its method only after it had verified the erase.
_NVME_METHOD = re.compile(
    'nvme (crypto-sanitize|block-sanitize|secure-format|write-zeroes)'
)

# The first match wins. Each field is {detail} or {detail:kind}.
_SENTENCES = {
    'It was used.': Code.USED,
    'It is allocated.': Code.ALLOCATED,
    'The claim failed before the guest had it.': Code.CLAIM_FAILED,
    'An operator asked for a clean.': Code.CLEAN_REQUESTED,
    'Released: {text}': Code.RELEASED,
    'An operator set reserved=0.': Code.UNRESERVED,
    'It was found reserved, and waits for an operator.': Code.FOUND_RESERVED,
    'It is seen for the first time.': Code.NEVER_SEEN,
    'It may be the device that was {state} at {address}.': Code.MAY_BE_ANOTHER,
    'It was at {address}.': Code.MOVED,
    'It left during its clean.': Code.MOVED_DURING_CLEAN,
    'It left {address} while server None had it.': Code.MOVED_FROM_SERVER,
    'It left {address} while server {server} had it.': Code.MOVED_FROM_SERVER,
    "It came from {address}, {state}, to a server's address.": (
        Code.MOVED_TO_SERVER
    ),
    'No cleaning profile names it, so it waits for an operator.': (
        Code.NO_PROFILE
    ),
    'Cleaned: None.': Code.CLEANED,
    'Cleaned: {method}.': Code.CLEANED,
    'Clean {attempt:int} of {limit:int} failed. {cause:reason}': (
        Code.CLEAN_FAILED
    ),
    'It was interrupted.': Code.INTERRUPTED,
    'The time limit has passed.': Code.TIMED_OUT,
    'The time limit of {seconds:int} s passed in the {cleaner} cleaner.': (
        Code.TIMED_OUT
    ),
    'A cleaner broke: {error}': Code.CLEANER_CRASHED,
    '{error:errno}': Code.OS_ERROR,
    'The kernel has no device at its address, and not {expected}.': (
        Code.WRONG_MODEL
    ),
    'The kernel has {found} at its address, and not {expected}.': (
        Code.WRONG_MODEL
    ),
    'The device at its address has the serial {found}, and not {expected}.': (
        Code.WRONG_SERIAL
    ),
    'Its serial is {found}, and the ledger has {expected}. It was not '
    'erased.': Code.WRONG_SERIAL,
    'It is open in a guest.': Code.OPEN_IN_GUEST,
    'Without {path}, a guest may have it open.': Code.VFIO_GROUP_MISSING,
    'The host is using {path}: it is mounted, or swap, or held by LVM or '
    'RAID.': Code.USED_BY_HOST,
    'The kernel module {driver} is not loaded.': Code.DRIVER_NOT_LOADED,
    'The driver {driver} did not take it.': Code.DRIVER_NOT_BOUND,
    'The kernel has no way to reset it.': Code.NO_RESET,
    'After the erase, {disk} still has data near byte {offset:int}.': (
        Code.NOT_ERASED
    ),
    'The host cannot read the format of {disk}.': Code.UNREADABLE_FORMAT,
    'It is not an NVMe controller.': Code.NOT_NVME,
    'It has no method as strong as {minimum}.': Code.NO_STRONG_METHOD,
    'It has the critical warning {warning:hex}.': Code.CRITICAL_WARNING,
    'It has used {percent:int}% of its endurance, and the limit is '
    '{limit:int}%.': Code.WORN_OUT,
    'It was not erased, because its subsystem may have another controller: '
    '{cause:reason}': Code.SHARED_SUBSYSTEM,
    'It was not erased, because its subsystem has another controller, which '
    "may be another tenant's.": Code.SHARED_SUBSYSTEM,
    'It has no namespace to verify an erase with.': Code.NO_NAMESPACE,
    'It has {count:int} namespaces or more.': Code.TOO_MANY_NAMESPACES,
    'The kernel does not show its controller.': Code.CONTROLLER_MISSING,
    'The kernel does not show all of its namespaces.': Code.NAMESPACES_MISSING,
    'Its sanitize ended with status {status:int}.': Code.SANITIZE_FAILED,
    'Its log tells of another sanitize than ours.': Code.SANITIZE_NOT_LOGGED,
    'Its sanitize log is unreadable: {log}': Code.SANITIZE_LOG_UNREADABLE,
    # These begin with a detail, so they could match a part of one above.
    '{disk:word} took only part of a write.': Code.SHORT_WRITE,
    '{disk:word} gave only part of a read.': Code.SHORT_READ,
    '{disk:word} does not keep what is written.': Code.WRITE_LOST,
    '{program} ended with status {status:int}: {output}': Code.PROGRAM_FAILED,
    '{program} ended with status {status:int}.': Code.PROGRAM_FAILED,
    '{program} wrote no JSON: {output}': Code.NOT_JSON,
}


def to_format_2(db: sqlite3.Connection) -> None:
    """Rewrite every record, in the transaction that the caller has begun."""
    devices = {
        device_id: _with_reason_code(text)
        for device_id, text in db.execute('SELECT id, record FROM devices')
    }
    latest = _migrate_events(db, devices)
    for device_id, device in devices.items():
        device |= _erasure_in(latest.get(device_id, _NOT_ERASED))
        db.execute(
            'UPDATE devices SET record = ? WHERE id = ?',
            (json.dumps(device), device_id),
        )
    db.execute('PRAGMA user_version = 2')


def _migrate_events(
    db: sqlite3.Connection, devices: Mapping[str, Mapping[str, Any]]
) -> dict[str, dict[str, Any]]:
    """Queue the history for the audit trail. Return each device's last."""
    rows = db.execute(
        'SELECT id, device, CAST(record AS BLOB), unsent FROM events '
        'ORDER BY id'
    ).fetchall()
    db.execute('DROP TABLE events')
    for statement in schema.EVENTS:
        db.execute(statement)
    latest: dict[str, dict[str, Any]] = {}
    # Each device's last entry in which no server had it.
    idle: dict[str, dict[str, Any]] = {}
    for number, device_id, text, unsent in rows:
        previous = latest.pop(device_id, None)
        try:
            text = text.decode()
            entry = _with_reason_code(text)
            # A backup that is restored and upgraded again gets the same ids,
            # so the audit trail does not get its entries twice.
            name = f'{device_id} {number} {text}'
            entry |= {
                'id': str(uuid.uuid5(uuid.NAMESPACE_OID, name)),
                'device_id': device_id,
                'model': devices[device_id]['model'],
                'old_state': previous and previous['state'],
                **_erasure(entry, idle.get(device_id)),
            }
            row = (number, device_id, str(entry['time']), json.dumps(entry))
            serialization.load_history_entry(row[-1])
        except _DAMAGE:
            # A damaged entry is kept as it is. Its readers report and skip it.
            # It may have told of a use, so no earlier erase counts after it.
            row = (number, device_id, records.now(), text)
            idle.pop(device_id, None)
        else:
            latest[device_id] = entry
            if entry['state'] != 'in-use':
                idle[device_id] = entry
        db.execute('INSERT INTO events VALUES (?, ?, ?, ?)', row)
        queue = 'INSERT INTO outbox VALUES (?, ?)'
        db.execute(queue, (Channel.AUDIT, number))
        if unsent:
            db.execute(queue, (Channel.CLEANS, number))
    return latest


def _erasure(
    entry: Mapping[str, Any], last_idle: Mapping[str, Any] | None
) -> dict[str, bool]:
    """Say whether a device was erased, from the methods of its last clean.

    Only a claim that was undone took a device from in-use straight to clean.
    """
    if clean := entry['clean']:
        if clean['result'] == 'interrupted':
            return _NOT_ERASED
        methods = set((clean['method'] or '').split(', '))
        verified = any(map(_NVME_METHOD.fullmatch, methods))
        erased = clean['result'] == 'succeeded' and methods != {'pci-reset'}
        return {'erased': verified or erased, 'verified': verified}
    if last_idle and entry['state'] in ('available', 'returning'):
        return _erasure_in(last_idle)
    return _NOT_ERASED


def _erasure_in(values: Mapping[str, Any]) -> dict[str, bool]:
    return {key: values[key] for key in _NOT_ERASED}


def _with_reason_code(text: str) -> dict[str, Any]:
    values: dict[str, Any] = json.loads(text)
    sentence = values['reason']
    del values['reason']
    reason = None if sentence is None else parse(sentence)
    return values | serialization.reason_values(reason)


def parse(sentence: str) -> Reason:
    """Return the reason that a sentence gave. An unknown one is kept whole."""
    for template, code in _SENTENCES.items():
        pattern, kinds = _compile(template)
        if match := pattern.fullmatch(sentence):
            details = {
                name: _KINDS[kind][1](match[name])
                for name, kind in kinds.items()
            }
            return Reason.of(code, **details)
    return Reason.of(Code.TEXT, text=sentence)


# What each kind of field matches, and what makes a detail of the match.
_KINDS: dict[str, tuple[str, Callable[[str], object]]] = {
    '': ('.*?', str),
    'word': (r'\S+', str),
    'errno': (r'\[Errno [0-9]+\] .*', str),
    'int': ('-?[0-9]{1,20}', int),
    'hex': ('0x[0-9a-f]{1,16}', functools.partial(int, base=16)),
    'reason': ('.*', parse),
}


@functools.cache
def _compile(template: str) -> tuple[re.Pattern[str], dict[str, str]]:
    """Return a template's regular expression, and each field's kind."""
    pattern, kinds = '', {}
    for literal, name, kind, _ in string.Formatter().parse(template):
        pattern += re.escape(literal)
        if name:
            kinds[name] = kind or ''
            pattern += f'(?P<{name}>{_KINDS[kinds[name]][0]})'
    return re.compile(pattern, re.DOTALL), kinds

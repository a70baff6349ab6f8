"""Histories of devices, made by the real transitions, as a host sends them."""

import datetime
import json
import uuid

import sqlalchemy as sa

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.audit import entries
from nova_plugin.one_time_use.audit import listing
from nova_plugin.one_time_use.audit import recording
from nova_plugin.one_time_use.audit import reports
from nova_plugin.one_time_use.audit import schema
from nova_plugin.one_time_use.audit import tables
from nova_plugin.one_time_use.audit import uses
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.store import serialization
from nova_plugin.one_time_use.transitions import Event
from nova_plugin.one_time_use.transitions import State

START = datetime.datetime(2020, 1, 1)


def add_tables(engine):
    """Add the columns of Nova's that the trail reads, and the trail's own."""
    with engine.begin() as db:
        for table in (
            'host_mappings (host VARCHAR(255))',
            'instance_mappings '
            '(instance_uuid VARCHAR(36), project_id VARCHAR(255))',
        ):
            db.execute(sa.text(f'CREATE TABLE {table}'))
    schema.upgrade(engine)
    return engine


class Record:
    """One ledger's record of a device. Each step takes a minute."""

    def __init__(self, host='compute1', time=START, holder=None, **facts):
        self.host = host
        self.time = time
        self.number = 0
        self.is_present = True
        self.events = []
        self.device = records.Device(
            id=str(uuid.uuid4()),
            **{'address': '0000:81:00.0', 'model': '1b36:0010', 'serial': 'S1'}
            | facts,
        )
        self.save(self.device.held_by(holder) if holder else self.device)

    def entries(self):
        return [entries.Entry.parse(self.host, event) for event in self.events]

    def save(self, device, user_id=None, clean=None):
        self.number += 1
        self.wait(minutes=1)
        entry = records.HistoryEntry(
            id=str(uuid.uuid4()),
            device_id=device.id,
            time=entries.format_time(self.time),
            old_state=self.device.state if self.events else None,
            events=device.unsaved_events,
            user_id=user_id,
            clean=clean,
            **{
                name: getattr(device, name)
                for name in (
                    *('state', 'reason', 'address', 'model', 'serial'),
                    *('resource_class', 'instance_id', 'project_id'),
                    *('erased', 'verified', 'retirement'),
                )
            },
        )
        values = json.loads(serialization.dump(entry))
        self.events.append(values | {'number': self.number})
        self.device = device.having(unsaved_events=())
        return self

    def wait(self, **duration):
        self.time += datetime.timedelta(**duration)
        return self

    def after(self, event, code=None, user_id=None, **changes):
        reason = Reason.of(code) if code else None
        return self.save(self.device.after(event, reason, **changes), user_id)

    def claim(self, server, project='project'):
        self._before_claim = self.device
        return self.after(
            Event.CLAIMED, instance_id=server, project_id=project
        )

    def undo(self, event=Event.CLAIM_FAILED):
        before = self._before_claim
        self.after(
            event,
            instance_id=before.instance_id,
            project_id=before.project_id,
            erased=before.erased,
        )
        return self._returned()

    def found(self, server):
        return self.save(self.device.held_by(server))

    def vacate(self):
        return self.after(Event.VACATED, Code.USED)

    def use(self, server, project='project'):
        return self.claim(server, project).vacate()

    def clean(self, event, result, code, method=None, **changes):
        if self.device.state is not State.DIRTY:
            self.after(Event.CLEAN_REQUESTED, Code.CLEAN_REQUESTED, 'admin')
        self.after(Event.CLEAN_STARTED)
        attempt = records.CleanAttempt('', '', result, method, 17)
        ended = self.device.after(event, Reason.of(code), **changes)
        return self.save(ended, clean=attempt)._returned()

    def erase(self, method='nvme crypto-sanitize', **changes):
        return self.clean(
            *(Event.CLEAN_SUCCEEDED, 'succeeded', Code.CLEANED, method),
            **{'erased': True, 'verified': True} | changes,
        )

    def reset(self):
        return self.erase('pci-reset', erased=False, verified=False)

    def fail(self):
        return self.clean(Event.CLEAN_FAILED, 'failed', Code.CLEAN_FAILED)

    def release(self, text='By hand'):
        reason = Reason.of(Code.RELEASED, text=text)
        released = self.device.after(Event.RELEASED, reason, retirement=None)
        return self.save(released, 'admin')._returned()

    def leave(self):
        self.is_present = False
        return self

    def retire(self):
        return self.save(self.device.retired('Old'), 'admin')

    def _returned(self):
        if self.device.state is State.RETURNING:
            self.save(self.device.after(Event.RETURNED, self.device.reason))
        return self


def derive(*records):
    gone = {record.device.id for record in records if not record.is_present}
    return uses.derive([record.entries() for record in records], gone)


class Api:
    """Takes a host's reports straight to the tables, by default in SQLite."""

    def __init__(self, engine=None):
        self.engine = engine or add_tables(sa.create_engine('sqlite://'))
        self.reports = []

    def report(self, events, summary=None, host='compute1'):
        """Without a summary, only store the events."""
        sent = [entries.Entry.parse(host, event) for event in events]
        if not summary:
            return recording.record(self.engine, sent)
        self.reports.append((len(events), summary.unsent))
        return reports.accept(self.engine, host, summary, sent)

    def list_devices(self, *records):
        """Say which of the devices of one host it still has."""
        devices = {record.device.id: record.is_present for record in records}
        summary = entries.Summary(devices=devices)
        self.report([], summary, records[0].host)

    def uses(self, limit=1000, since=None, until=None, **filters):
        found, marker = [], None
        while True:
            query = listing.Query(limit, filters, since, until, marker)
            page = listing.page(self.engine, query)
            found += page.uses
            if not page.next_marker:
                return found
            marker = listing.Marker.parse(str(page.next_marker))

    def count_events(self):
        with self.engine.connect() as db:
            return db.scalar(sa.func.count(tables.events.c.id).select())

"""The audit trail's tables on SQLite. The slow tier runs these on MariaDB."""

import datetime
import json
import random
import unittest
from unittest import mock

from oslo_utils import timeutils
import sqlalchemy as sa

from nova_plugin.one_time_use.audit import entries
from nova_plugin.one_time_use.audit import hosts
from nova_plugin.one_time_use.audit import listing
from nova_plugin.one_time_use.audit import retention
from nova_plugin.one_time_use.audit import rows
from nova_plugin.one_time_use.audit import schema
from nova_plugin.one_time_use.audit import tables
from nova_plugin.one_time_use.audit import uses
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.transitions import Event
from tests.unit.nova_plugin.one_time_use.audit import histories
from tests.unit.nova_plugin.one_time_use.audit.histories import Record

DAY = datetime.timedelta(days=1)
#: The steps that can follow each state.
STEPS = {
    'available': ('claim', 'claim', 'failed claim', 'erase'),
    'in-use': ('vacate', 'vacate', 'found'),
    'dirty': ('erase', 'erase', 'fail', 'reset', 'release', 'found'),
}


def live(record, chance, steps):
    """Give a record a random history, with uses of very different lengths."""
    for _ in range(steps):
        server = f'server-{chance.randrange(50)}'
        match chance.choice(STEPS[record.device.state]):
            case 'claim':
                record.claim(server, f'project-{chance.randrange(3)}')
            case 'failed claim':
                record.claim(server).undo(Event.CLAIM_RETRIED)
            case 'found':
                record.found(server)
            case step:
                getattr(record, step)()
        record.wait(seconds=int(10 ** chance.uniform(0, 7)))
    return record


def expected(*records):
    derived = histories.derive(*records)
    shown = [rows.view(json.loads(rows.of(use)['record'])) for use in derived]
    return in_order(shown)


def in_order(shown):
    return sorted(shown, key=lambda use: (use['started_at'], use['id']))


class TablesTest(unittest.TestCase):
    maxDiff = None

    def engine(self):
        return sa.create_engine('sqlite://')

    def setUp(self):
        self.db = histories.add_tables(self.engine())
        self.addCleanup(self.db.dispose)
        self.api = histories.Api(self.db)
        self.chance = random.Random(15)
        self.addCleanup(timeutils.clear_time_override)

    def send(self, record):
        self.api.report(record.events, host=record.host)
        if not record.is_present:
            self.api.list_devices(record)

    def insert(self, table, *values):
        with self.db.begin() as db:
            db.execute(table.insert(), list(values))

    def outcomes(self, **filters):
        return [use['outcome'] for use in self.api.uses(**filters)]

    def test_migrations_make_the_tables_that_the_code_uses(self):
        inspector = sa.inspect(self.db)
        for table in tables.METADATA.tables.values():
            self.assertEqual(
                {column.name: column.nullable for column in table.columns},
                {
                    column['name']: column['nullable']
                    for column in inspector.get_columns(table.name)
                },
            )

    def test_half_done_migration_is_finished_and_a_later_one_accepted(self):
        self.send(Record().use('a'))
        versions = 'outfitter_nova_alembic_version'
        with self.db.begin() as db:
            db.execute(sa.text(f'DELETE FROM {versions}'))
            db.execute(sa.text('DROP TABLE outfitter_otu_hosts'))
        with self.assertRaisesRegex(schema.SchemaError, 'nova-dbsync upgrade'):
            schema.check(self.db)
        schema.upgrade(self.db)
        self.assertEqual([], hosts.unheard(self.db))
        self.assertEqual(['waiting'], self.outcomes())
        with self.db.begin() as db:
            db.execute(sa.text(f"UPDATE {versions} SET version_num = '9'"))
        schema.upgrade(self.db)
        schema.check(self.db)

    def test_uses_are_true_after_every_event(self):
        record = live(Record(), self.chance, 60)
        everything, record.events = record.events, []
        for event in everything:
            record.events.append(event)
            self.api.report([event])
            self.assertEqual(expected(record), self.api.uses())

    def test_events_may_arrive_twice_and_in_any_order(self):
        old = live(Record(), self.chance, 25)
        new = live(Record('compute2', old.time + DAY), self.chance, 25)
        batches = [
            (record.host, record.events[start : start + 5])
            for record in (old, new)
            for start in range(0, len(record.events), 3)
        ]
        self.chance.shuffle(batches)
        for host, batch in batches:
            self.api.report(batch * 2, host=host)
        self.api.list_devices(old.leave())
        self.assertEqual(expected(old, new), self.api.uses())
        self.assertEqual(len(old.events + new.events), self.api.count_events())

    def test_new_event_does_not_read_the_whole_history(self):
        record = Record()
        for number in range(20):
            record.use(f'server-{number}').erase()
        self.send(record)
        with mock.patch.object(uses, 'derive', wraps=uses.derive) as derive:
            self.api.report(record.claim('last').events[-1:])
        (history,), _ = derive.call_args.args
        self.assertEqual(11, len(history))

    def test_serial_that_is_learnt_on_another_host_joins_the_records(self):
        old = Record().use('a').leave()
        new = Record('compute2', old.time + DAY, serial=None)
        other_function = Record('compute2', new.time, address='0000:81:00.1')
        other_model = Record('compute2', new.time, model='8086:0a54')
        for record in (old, new, other_function.erase(), other_model.erase()):
            self.send(record)
        self.assertEqual(['waiting'], self.outcomes())
        self.send(new.erase(serial='S1'))
        self.assertEqual(['erased'], self.outcomes(serial='S1'))

    def test_earlier_uses_get_a_serial_that_is_learnt_late(self):
        record = Record(serial='(efault)')
        for server in 'abcd':
            self.send(record.use(server).release())
        self.send(record.erase(serial='S1'))
        self.assertEqual(4, len(self.api.uses(serial='S1')))

    def test_project_that_the_host_never_learnt_comes_from_nova(self):
        mapping = {'instance_uuid': 'a', 'project_id': 'mapped'}
        self.insert(tables.instance_mappings, mapping)
        record = Record().found('a')
        self.send(record)
        with self.db.begin() as db:
            db.execute(tables.instance_mappings.delete())
        self.send(record.vacate())
        self.assertEqual(['waiting'], self.outcomes(project_id='mapped'))

    def test_any_text_is_stored_and_found(self):
        project = '\N{BROOM}' * 255
        text = "\N{BROOM} \N{EM DASH} '); -- %s \\"
        record = Record(serial='S_1').use('a', project).release(text)
        record.events[1]['unknown'] = {'key': 'x' * 70_000}
        self.send(record)
        (use,) = self.api.uses(project_id=project, serial='s_1')
        self.assertEqual(project, use['project_id'])
        self.assertEqual(f'Released: {text}', use['reason'])
        for other in ('S%', 'S-1', 'S_1 ', '\N{BROOM}'):
            self.assertEqual([], self.api.uses(serial=other))
        self.assertEqual([], self.api.uses(project_id=project[1:]))
        with self.db.connect() as db:
            stored = db.scalars(sa.select(tables.events.c.record))
            self.assertCountEqual(record.events, map(json.loads, stored))

    def test_every_page_of_every_filter_is_right(self):
        records = [
            live(Record(f'compute{n % 2}', serial=f'S{n}'), self.chance, 30)
            for n in range(6)
        ]
        for record in records:
            self.send(record)
        everything = in_order(u for r in records for u in expected(r))
        moments = sorted(
            use[key]
            for use in everything
            for key in ('started_at', 'ended_at')
            if use[key]
        )
        for _ in range(40):
            sample = self.chance.choice(everything)
            filters = {
                name: sample[name]
                for name in listing.FILTERS
                if sample[name] and self.chance.random() < 0.2
            }
            since, until = sorted(self.chance.sample(moments, 2))
            self.assertEqual(
                [
                    use
                    for use in everything
                    if filters.items() <= use.items()
                    and use['started_at'] <= until
                    and (use['ended_at'] or since) >= since
                ],
                self.api.uses(
                    4, *map(entries.parse_time, (since, until)), **filters
                ),
            )
        self.assertEqual(everything, self.api.uses(limit=7))

    def prune(self, cutoff):
        timeutils.set_time_override(timeutils.utcnow() + 2 * DAY)
        retention.prune(self.db, cutoff)

    def test_pruning_drops_only_whole_uses_that_are_finished_and_old(self):
        old = live(Record(), self.chance, 40).leave()
        new = live(Record('compute2', old.time + DAY), self.chance, 40)
        self.send(old)
        self.send(new)
        everything = self.api.uses()
        for event in (old.events + new.events)[::9]:
            self.prune(entries.parse_time(event['time']))
            self.assertEqual(
                [
                    use
                    for use in everything
                    if use['outcome_at'] >= event['time']
                    or use['outcome'] in ('in-use', 'waiting', 'failed')
                ],
                self.api.uses(),
            )
        self.assertLess(self.api.count_events(), len(new.events))

    def test_unfinished_use_outlives_the_limit_and_can_still_be_erased(self):
        record = Record().use('a').erase().use('b').fail()
        self.send(record)
        self.prune(histories.START)
        query = listing.Query(1)
        self.assertIsNone(listing.page(self.db, query).dropped_before)
        cutoff = record.time + DAY
        self.prune(cutoff)
        self.assertEqual(['failed'], self.outcomes())
        self.assertEqual(cutoff, listing.page(self.db, query).dropped_before)
        record.events.clear()
        self.send(record.wait(days=2).erase())
        self.prune(cutoff)
        self.assertEqual(['erased'], self.outcomes())
        self.prune(record.time + DAY)
        self.assertEqual(0, self.api.count_events())
        self.send(record.claim('c'))
        self.assertEqual(['in-use'], self.outcomes(instance_id='c'))

    def test_only_hosts_that_may_have_unsent_events_are_named(self):
        mapped = ('Fine', 'never', 'no-devices', 'silent', 'behind', 'cut-off')
        self.insert(tables.host_mappings, *({'host': name} for name in mapped))
        timeutils.set_time_override(histories.START)

        def report(host, **summary):
            hosts.note_report(self.db, host, entries.Summary(**summary))

        report('cut-off', has_ledger=False)
        timeutils.advance_time_seconds(600)
        report('fine', unsent=9)
        report('no-devices', has_ledger=False)
        report('silent')
        report('deleted')
        report('deleted-early', unsent=2)
        timeutils.advance_time_seconds(301)
        for _ in range(2):
            report('FINE')
        report('behind', unsent=3)
        self.assertEqual(
            [
                ('behind', 'behind', 3),
                ('cut-off', 'silent', 0),
                ('deleted-early', 'silent', 2),
                ('never', 'never-heard', None),
                ('silent', 'silent', 0),
            ],
            [(h.host, h.status, h.unsent) for h in hosts.unheard(self.db)],
        )
        self.assertEqual(1, len(hosts.unheard(self.db, 'Never')))

    def test_erase_elsewhere_counts_only_while_the_drive_is_gone(self):
        old = Record().use('a')
        self.send(old)
        self.send(Record('compute2', old.time + DAY).erase())
        self.assertEqual(['waiting'], self.outcomes())
        for is_present, outcome in ((False, 'erased'), (True, 'waiting')):
            old.is_present = is_present
            self.api.list_devices(old)
            self.assertEqual([outcome], self.outcomes())
        self.assertEqual([], hosts.unheard(self.db))

    def test_reinstalled_host_stays_named_for_the_time_before(self):
        timeutils.set_time_override(histories.START + DAY)
        old = Record().use('a')
        new = Record(time=old.time + DAY).erase()
        for record in (old, new, new):
            self.send(record)
            self.api.list_devices(record)
            timeutils.advance_time_seconds(60)
        self.assertEqual(['erased'], self.outcomes())
        (host,) = hosts.unheard(self.db)
        noticed = histories.START + DAY + datetime.timedelta(minutes=1)
        self.assertEqual(
            ('lost-events', noticed), (host.status, host.lost_before)
        )
        self.assertEqual([host], hosts.unheard(self.db, since=noticed))
        self.assertEqual([], hosts.unheard(self.db, since=noticed + DAY))

    def test_restored_ledger_is_a_loss_and_a_renamed_host_is_not(self):
        record = Record().use('a')
        summary = entries.Summary(devices={record.device.id: True})
        self.api.report(record.events, summary)
        self.api.report([], summary, 'renamed')
        self.api.report([], entries.Summary(), 'compute1')
        self.assertEqual([], hosts.unheard(self.db))
        record.after(Event.DOUBTED, Code.LEDGER_RESTORED)
        self.api.report(record.events[-1:], summary, 'renamed')
        self.assertEqual(['renamed'], [h.host for h in hosts.unheard(self.db)])

"""The audit trail's tables on a real MariaDB, in Nova's strict mode."""

from concurrent import futures
import pathlib
import random
import tempfile
import unittest
import uuid

from oslo_db.sqlalchemy import engines

from cloud_sandbox import mariadb
from nova_plugin.one_time_use.audit import entries
from nova_plugin.one_time_use.audit import hosts
from nova_plugin.one_time_use.audit import retention
from tests import helpers
from tests.unit.nova_plugin.one_time_use.audit import histories
from tests.unit.nova_plugin.one_time_use.audit import test_tables


def setUpModule():
    global create_database
    create_database = unittest.enterModuleContext(mariadb.temporary())


def new_database():
    return create_database(f'test_{uuid.uuid4().hex}')


class MariaDbTest(test_tables.TablesTest):
    def engine(self):
        return engines.create_engine(
            new_database(), mysql_sql_mode='TRADITIONAL', max_overflow=20
        )

    def test_workers_can_store_the_same_drives_at_once(self):
        records = []
        for serial in ('S1', 'S2', 'S3'):
            time = histories.START
            for host in ('compute1', 'compute2'):
                record = histories.Record(host, time, serial=serial)
                records.append(test_tables.live(record, self.chance, 30))
                time = record.time
        batches = [
            (record.host, record.events[start : start + 4])
            for record in records
            for start in range(0, len(record.events), 2)
        ]
        random.Random(0).shuffle(batches)

        def work(number):
            host, events = batches[number]
            self.api.report(events, host=host)
            hosts.note_report(
                self.db, f'host{number // 2}', entries.Summary(unsent=1)
            )
            retention.prune(self.db, histories.START)

        with futures.ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(len(batches))))
        self.assertEqual(
            test_tables.in_order(
                test_tables.expected(*records[:2])
                + test_tables.expected(*records[2:4])
                + test_tables.expected(*records[4:])
            ),
            self.api.uses(),
        )
        self.assertEqual(
            sum(len(record.events) for record in records),
            self.api.count_events(),
        )
        self.assertEqual((len(batches) + 1) // 2, len(hosts.unheard(self.db)))


class CommandTest(unittest.TestCase):
    def test_tables_are_added_beside_novas_and_do_not_disturb_them(self):
        folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        for url in (new_database(), f'sqlite:///{folder}/api.sqlite'):
            file = folder / 'nova.conf'
            file.write_text(f'[api_database]\nconnection = {url}\n')
            dbsync = ('outfitter-nova-dbsync', '--config-file', file)
            manage = ('nova-manage', '--config-file', file, 'api_db')

            early = helpers.attempt(*dbsync, 'upgrade')
            self.assertEqual(1, early.returncode)
            self.assertIn('nova-manage api_db sync', early.stderr)
            helpers.run(*manage, 'sync')
            version = helpers.run(*manage, 'version').split()[-1]
            self.assertEqual('none', helpers.run(*dbsync, 'version').strip())
            for _ in range(2):
                helpers.run(*dbsync, 'upgrade')
            helpers.run(*manage, 'sync')
            self.assertEqual('1', helpers.run(*dbsync, 'version').strip())
            self.assertEqual(
                version, helpers.run(*manage, 'version').split()[-1]
            )

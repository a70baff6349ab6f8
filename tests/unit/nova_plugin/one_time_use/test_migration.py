"""A ledger that release 65c0b3c wrote is upgraded to format 2, whole.

That release's compute service and cleaner wrote the sample as five servers
used five simulated drives.
"""

import contextlib
import dataclasses
import json
import pathlib
import sqlite3
import tempfile
import threading
import unittest
from unittest import mock

from nova_plugin.one_time_use.cleaning import loop
from nova_plugin.one_time_use.cleaning import privileged
from nova_plugin.one_time_use.cleaning import service
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.store import device_store
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.store import migration
from nova_plugin.one_time_use.store.schema import Channel

SAMPLE = pathlib.Path(__file__).parent / 'released/ledger.sql'
PROGRAM_FAILED = Reason(
    'program-failed',
    {'program': 'nvme list-ctrl', 'status': 1, 'output': 'Bad: field. No.'},
)
HERE = '0000:81:00.0'
# Every sentence that the release could store, with its code and its details.
SENTENCES = {
    'It was used.': ('used', {}),
    'It is allocated.': ('allocated', {}),
    'The claim failed before the guest had it.': ('claim-failed', {}),
    'An operator asked for a clean.': ('clean-requested', {}),
    'Released: It was used.\n{0} %s é ended with status 1.': (
        'released',
        {'text': 'It was used.\n{0} %s é ended with status 1.'},
    ),
    'An operator set reserved=0.': ('unreserved', {}),
    'It was found reserved, and waits for an operator.': (
        'found-reserved',
        {},
    ),
    'It is seen for the first time.': ('never-seen', {}),
    f'It may be the device that was in-use at {HERE}.': (
        'may-be-another',
        {'state': 'in-use', 'address': HERE},
    ),
    f'It was at {HERE}.': ('moved', {'address': HERE}),
    'It left during its clean.': ('moved-during-clean', {}),
    f'It left {HERE} while server 9a64 had it.': (
        'moved-from-server',
        {'address': HERE, 'server': '9a64'},
    ),
    f'It left {HERE} while server None had it.': (
        'moved-from-server',
        {'address': HERE},
    ),
    f"It came from {HERE}, dirty, to a server's address.": (
        'moved-to-server',
        {'address': HERE, 'state': 'dirty'},
    ),
    'No cleaning profile names it, so it waits for an operator.': (
        'no-profile',
        {},
    ),
    'Cleaned: command /a.sh, pci-reset.': (
        'cleaned',
        {'method': 'command /a.sh, pci-reset'},
    ),
    'Cleaned: None.': ('cleaned', {}),
    'It was interrupted.': ('interrupted', {}),
    'The time limit has passed.': ('timed-out', {}),
    'The time limit of 600 s passed in the nvme cleaner.': (
        'timed-out',
        {'seconds': 600, 'cleaner': 'nvme'},
    ),
    "A cleaner broke: KeyError('sn')": (
        'cleaner-crashed',
        {'error': "KeyError('sn')"},
    ),
    '[Errno 5] Input/output error': (
        'os-error',
        {'error': '[Errno 5] Input/output error'},
    ),
    'The kernel has no device at its address, and not 1b36:0010.': (
        'wrong-model',
        {'expected': '1b36:0010'},
    ),
    'The kernel has 10de:20f1 at its address, and not 1b36:0010.': (
        'wrong-model',
        {'found': '10de:20f1', 'expected': '1b36:0010'},
    ),
    'The device at its address has the serial S2, and not S1.': (
        'wrong-serial',
        {'found': 'S2', 'expected': 'S1'},
    ),
    'Its serial is S2, and the ledger has S1. It was not erased.': (
        'wrong-serial',
        {'found': 'S2', 'expected': 'S1'},
    ),
    'It is open in a guest.': ('open-in-guest', {}),
    'Without /dev/vfio/4, a guest may have it open.': (
        'vfio-group-missing',
        {'path': '/dev/vfio/4'},
    ),
    'The host is using /dev/sda: it is mounted, or swap, or held by LVM or '
    'RAID.': ('used-by-host', {'path': '/dev/sda'}),
    'The kernel module nvme is not loaded.': (
        'driver-not-loaded',
        {'driver': 'nvme'},
    ),
    'The driver vfio-pci did not take it.': (
        'driver-not-bound',
        {'driver': 'vfio-pci'},
    ),
    'The kernel has no way to reset it.': ('no-reset', {}),
    'After the erase, nvme0n1 still has data near byte 65536.': (
        'not-erased',
        {'disk': 'nvme0n1', 'offset': 65536},
    ),
    'The host cannot read the format of nvme0n1.': (
        'unreadable-format',
        {'disk': 'nvme0n1'},
    ),
    'nvme0n1 took only part of a write.': ('short-write', {'disk': 'nvme0n1'}),
    'nvme0n1 gave only part of a read.': ('short-read', {'disk': 'nvme0n1'}),
    'nvme0n1 does not keep what is written.': (
        'write-lost',
        {'disk': 'nvme0n1'},
    ),
    'It is not an NVMe controller.': ('not-nvme', {}),
    'It has no method as strong as block-sanitize.': (
        'no-strong-method',
        {'minimum': 'block-sanitize'},
    ),
    'It has the critical warning 0x1c.': ('critical-warning', {'warning': 28}),
    'It has used 91% of its endurance, and the limit is 90%.': (
        'worn-out',
        {'percent': 91, 'limit': 90},
    ),
    'It was not erased, because its subsystem may have another controller: '
    'nvme list-ctrl ended with status 1: Bad: field. No.': (
        'shared-subsystem',
        {'cause': PROGRAM_FAILED},
    ),
    'It was not erased, because its subsystem has another controller, which '
    "may be another tenant's.": ('shared-subsystem', {}),
    'It has no namespace to verify an erase with.': ('no-namespace', {}),
    'It has 1024 namespaces or more.': (
        'too-many-namespaces',
        {'count': 1024},
    ),
    'The kernel does not show its controller.': ('controller-missing', {}),
    'The kernel does not show all of its namespaces.': (
        'namespaces-missing',
        {},
    ),
    'Its sanitize ended with status 3.': ('sanitize-failed', {'status': 3}),
    'Its log tells of another sanitize than ours.': (
        'sanitize-not-logged',
        {},
    ),
    "Its sanitize log is unreadable: {'sstat': {}}": (
        'sanitize-log-unreadable',
        {'log': "{'sstat': {}}"},
    ),
    '/bin/sh /a.sh ended with status -9.': (
        'program-failed',
        {'program': '/bin/sh /a.sh', 'status': -9},
    ),
    "nvme id-ctrl wrote no JSON: 'usage'": (
        'not-json',
        {'program': 'nvme id-ctrl', 'output': "'usage'"},
    ),
}


class SentencesTest(unittest.TestCase):
    def test_each_sentence_becomes_its_code_and_details(self):
        for sentence, (code, details) in SENTENCES.items():
            with self.subTest(sentence):
                reason = Reason(code, details)
                self.assertEqual(reason, migration.parse(sentence))
                self.assertEqual(
                    Reason(
                        'clean-failed',
                        {'attempt': 2, 'limit': 3, 'cause': reason},
                    ),
                    migration.parse(f'Clean 2 of 3 failed. {sentence}'),
                )

    def test_each_migrated_reason_is_shown_as_a_sentence_with_its_details(
        self,
    ):
        for sentence, (code, details) in SENTENCES.items():
            with self.subTest(sentence):
                shown = str(migration.parse(sentence))
                self.assertFalse(shown.startswith(code), shown)
                for value in details.values():
                    if isinstance(value, str | Reason):
                        self.assertIn(str(value), shown)

    def test_unknown_sentence_is_kept_whole(self):
        for sentence in ('', 'The {fan} has\nstopped.', 'It was used. Twice.'):
            reason = migration.parse(sentence)
            self.assertEqual((Code.TEXT, sentence), (reason.code, str(reason)))


class ReleasedLedgerTest(unittest.TestCase):
    def setUp(self):
        root = self.enterContext(tempfile.TemporaryDirectory())
        self.ledger = ledger.Ledger(root, 'compute1')
        self.ledger.folder.mkdir()
        self.db = self.enterContext(
            contextlib.closing(
                sqlite3.connect(self.ledger.folder / 'ledger.sqlite')
            )
        )
        self.db.executescript(SAMPLE.read_text())

    def stored(self, query, *parameters):
        rows = self.db.execute(query, parameters)
        return [json.loads(text) for (text,) in rows]

    def dump(self):
        version = self.db.execute('PRAGMA user_version').fetchone()
        return version, list(self.db.iterdump())

    def test_every_value_of_every_device_and_history_entry_is_kept(self):
        stored = {
            record['id']: record
            for record in self.stored('SELECT record FROM devices')
        }
        histories = {
            device_id: self.stored(
                'SELECT record FROM events WHERE device = ? ORDER BY id',
                device_id,
            )
            for device_id in stored
        }

        self.ledger.upgrade()

        self.ledger.check()
        devices = self.ledger.devices()
        self.assertEqual(
            [
                ('available', 'Cleaned: eraser.'),
                (
                    'quarantined',
                    'The drive reports the critical warning 0x04.',
                ),
                ('dirty', 'Clean 1 of 3 failed. The drive said no.'),
                ('in-use', None),
                ('available', 'Released: Sent back to its maker'),
            ],
            [
                (device.state, device.reason and str(device.reason))
                for device in devices
            ],
        )
        for device in devices:
            for old, new in zip(
                [stored[device.id], *histories[device.id]],
                [device, *self.ledger.history(device.id)],
                strict=True,
            ):
                sentence = old.pop('reason')
                self.assertEqual(
                    sentence and migration.parse(sentence), new.reason
                )
                read = dataclasses.asdict(new)
                if old.get('clean'):
                    self.assertIsNone(read['clean'].pop('uncovered_bytes'))
                self.assertEqual(old, {key: read[key] for key in old})
        (unsent,) = self.ledger.unsent(Channel.CLEANS).values()
        self.assertEqual('failed', unsent.clean.result)

    def test_whole_history_is_queued_for_the_audit_trail_with_stable_ids(self):
        sample = (self.ledger.folder / 'ledger.sqlite').read_bytes()
        self.ledger.upgrade()
        queued = self.ledger.unsent(Channel.AUDIT)

        (self.ledger.folder / 'ledger.sqlite').write_bytes(sample)
        self.ledger.upgrade()

        self.assertEqual(23, len({entry.id for entry in queued.values()}))
        self.assertEqual(queued, self.ledger.unsent(Channel.AUDIT))
        self.assertEqual({}, self.ledger.unsent(Channel.UPDATES))

    def test_erasure_is_told_from_the_method_of_the_last_clean(self):
        for number, method, erased, verified in (
            (13, 'command /bin/wipe', True, False),
            (13, 'pci-reset', False, False),
            (13, 'nvme write-zeroes, pci-reset', True, True),
            # A worn drive was quarantined whether or not its erase failed.
            (17, 'nvme crypto-sanitize', True, True),
            (17, None, False, False),
        ):
            with self.subTest(method):
                self.setUp()
                with self.db:
                    (device_id,) = self.db.execute(
                        'UPDATE events SET record = json_set(record, '
                        "'$.clean.method', ?) WHERE id = ? RETURNING device",
                        (method, number),
                    ).fetchone()
                self.ledger.upgrade()
                device = self.ledger.device(device_id)
                self.assertEqual(
                    (erased, verified), (device.erased, device.verified)
                )

    def erased_after(self, *records):
        """Add entries to the erased drive's history, and upgrade the ledger.

        :param records: Stored values, or changes to the drive's last entry.
        """
        (device_id,) = self.db.execute(
            'SELECT device FROM events WHERE id = 13'
        ).fetchone()
        *_, last = self.stored(
            'SELECT record FROM events WHERE device = ? ORDER BY id', device_id
        )
        with self.db:
            for record in records:
                if isinstance(record, dict):
                    record = json.dumps(last | record)
                self.db.execute(
                    'INSERT INTO events (device, record, unsent) '
                    'VALUES (?, ?, 0)',
                    (device_id, record),
                )
        self.ledger.upgrade()
        return self.ledger.device(device_id).erased

    def test_claim_that_was_undone_leaves_a_drive_erased(self):
        self.assertTrue(self.erased_after({'state': 'in-use'}, {}))

    def test_release_after_a_use_does_not(self):
        self.assertFalse(
            self.erased_after({'state': 'in-use'}, {'state': 'dirty'}, {})
        )

    def test_no_erase_counts_across_a_damaged_entry(self):
        for damaged in (b'\xff{', '[]', '[' * 100_000, {'state': 'dirt'}):
            self.setUp()
            self.assertFalse(self.erased_after(damaged, {}))
            with self.assertLogs(ledger.__name__, 'ERROR'):
                self.assertEqual(24, len(self.ledger.unsent(Channel.AUDIT)))
            count = self.db.execute('SELECT count(*) FROM events').fetchone()
            self.assertEqual((25,), count)

    def test_second_upgrade_changes_nothing(self):
        self.ledger.upgrade()
        upgraded = self.dump()
        self.ledger.upgrade()
        self.assertEqual(((2,), upgraded[1]), self.dump())

    def test_damaged_history_entry_does_not_stop_the_upgrade(self):
        self.db.executescript("UPDATE events SET record = '{' WHERE id = 23")

        self.ledger.upgrade()

        self.ledger.check()
        kept = self.db.execute('SELECT record FROM events WHERE id = 23')
        self.assertEqual([('{',)], kept.fetchall())

    def test_upgrade_that_fails_at_the_last_step_changes_nothing(self):
        # The records of the devices are written after all of the history.
        self.db.executescript(
            'CREATE TRIGGER broken BEFORE UPDATE ON devices '
            "BEGIN SELECT RAISE(ABORT, 'broken'); END"
        )
        before = self.dump()

        self.assertRaises(ledger.Unreadable, self.ledger.upgrade)

        self.assertEqual(before, self.dump())

    def test_cleaner_waits_for_the_compute_service_to_upgrade_it(self):
        store = device_store.DeviceStore(self.ledger, placement=None)
        cleaner = service.CleaningService(store, [], 3, 0)
        work = loop.Loop(cleaner, lambda: None, workers=1)
        stop = threading.Event()
        before = self.dump()

        with (
            mock.patch.object(privileged, 'check_running', stop.set),
            self.assertLogs(loop.__name__) as log,
        ):
            work.run(0, stop)

        self.assertIn('Restart outfitter-nova-compute', log.output[0])
        self.assertRaises(ledger.NotUpgraded, work.run_once)
        self.assertEqual(before, self.dump())
        self.ledger.upgrade()
        self.assertEqual(
            ['0000:81:02.0'], [device.address for device in cleaner.due()]
        )

    def test_unknown_keys_outlast_the_upgrade(self):
        for table in ('devices', 'events'):
            self.db.executescript(
                f"UPDATE {table} SET record = json_set(record, '$.wear', 7)"
            )

        self.ledger.upgrade()

        records = self.stored(
            'SELECT record FROM devices UNION ALL SELECT record FROM events'
        )
        self.assertEqual([7] * 28, [record['wear'] for record in records])

    def test_keys_of_a_later_release_are_passed_over_and_kept(self):
        self.ledger.upgrade()
        before = self.ledger.devices()
        dirty = before[2]
        history = self.ledger.history(dirty.id)
        self.db.executescript("""
            UPDATE devices SET record = json_set(
                record, '$.wear', json('[7, null]'), '$.confirmed.cell', 'a',
                '$.reason_details.cause.wear', 7) WHERE record LIKE '%cause%';
            UPDATE events SET record = json_set(
                record, '$.wear', 7, '$.clean.verified', 1);
        """)

        self.ledger.check()
        self.assertEqual(before, self.ledger.devices())
        self.assertEqual(history, self.ledger.history(dirty.id))

        self.ledger.save(dirty.having(attempts=2))
        (stored,) = self.stored(
            'SELECT record FROM devices WHERE id = ?', dirty.id
        )
        self.assertEqual(
            (2, [7, None], 'a'),
            (stored['attempts'], stored['wear'], stored['confirmed']['cell']),
        )
        self.assertEqual(7, stored['reason_details']['cause']['wear'])

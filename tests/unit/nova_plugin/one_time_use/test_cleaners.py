"""The cleaners, on simulated devices. The slow tier has emulated ones."""

import contextlib
import json
import pathlib
import sys
import time
import types
import unittest
from unittest import mock

import psutil

from cloud_sandbox import process
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import command
from nova_plugin.one_time_use.cleaners import nvme
from nova_plugin.one_time_use.cleaners import pci_reset
from nova_plugin.one_time_use.cleaners import users
from nova_plugin.one_time_use.cleaning import privileged
from nova_plugin.one_time_use.cleaning import profiles
from nova_plugin.one_time_use.store import ledger
from tests import machines
from tests.unit.nova_plugin.one_time_use import drives

ADDRESS = '0000:81:00.0'


class CleanerTestCase(unittest.TestCase):
    def setUp(self):
        self.machine = machines.Machine(self)
        self.folder = self.machine.plug(ADDRESS, '1b36:0010', 'S1')

    def job(self, seconds=600, **values):
        device = records.Device(
            ADDRESS, '1b36:0010', **{'serial': 'S1', **values}, id='one'
        )
        return base.Job(device, 'host', time.monotonic() + seconds)


class CommandTest(CleanerTestCase):
    def clean(self, *lines, job=None):
        options = types.SimpleNamespace(command=lines)
        command.CommandCleaner(options).clean(job or self.job())

    def test_program_gets_the_facts_and_no_shell_and_nothing_else(self):
        out = self.machine.root / 'out'
        script = (
            'import json, os, sys; '
            'json.dump([sys.argv[2:], {**os.environ}], open(sys.argv[1], "w"))'
        )
        job = self.job(serial='$(reboot); x', instance_id='server')

        self.clean(
            f"{sys.executable} -c '{script}' {out} $HOME '*' ;", job=job
        )

        words, environment = json.loads(out.read_text())
        self.assertEqual(['$HOME', '*', ';'], words)
        self.assertEqual(
            {
                'PATH': base.PATH,
                'LC_ALL': 'C',
                'OUTFITTER_HOST': 'host',
                'OUTFITTER_ADDRESS': ADDRESS,
                'OUTFITTER_VENDOR_ID': '1b36',
                'OUTFITTER_PRODUCT_ID': '0010',
                'OUTFITTER_SERIAL': '$(reboot); x',
                'OUTFITTER_RESOURCE_CLASS': '',
                'OUTFITTER_PROVIDER_ID': '',
                'OUTFITTER_INSTANCE_ID': 'server',
                'OUTFITTER_PROJECT_ID': '',
            },
            environment,
        )
        self.assertEqual([f'command {sys.executable}'], job.methods)

    def test_failure_is_quoted_and_ends_the_chain(self):
        never = self.machine.root / 'never'
        with self.assertRaisesRegex(base.Failed, 'status 3: No firmware'):
            self.clean(
                "/bin/sh -c 'echo No firmware >&2; exit 3'",
                f'/bin/sh -c "touch {never}"',
            )
        self.assertFalse(never.exists())

    def test_failure_names_no_argument_that_may_be_a_secret(self):
        script = self.machine.root / 'unlock'
        script.write_text('exit 2')
        for line, name in (
            ('/bin/false --password=hunter2', '/bin/false'),
            (f'/bin/sh {script} hunter2', f'/bin/sh {script}'),
        ):
            with self.assertRaises(base.Failed) as caught:
                self.clean(line)
            self.assertEqual(name, caught.exception.reason.details['program'])
            self.assertNotIn('hunter2', str(caught.exception))

    def test_time_limit_ends_the_program_and_what_it_started(self):
        record = self.machine.root / 'pid'
        start = f'/bin/sh -c "sleep 600 & echo $! >{record}'
        with self.assertRaisesRegex(base.Failed, 'time limit'):
            self.clean(f'{start}; wait"', job=self.job(seconds=1))
        first = record.read_text().strip()
        self.clean(f'{start}"')

        time.sleep(0.2)
        for pid in (first, record.read_text().strip()):
            stat = pathlib.Path('/proc', pid, 'stat')
            self.assertTrue(not stat.exists() or ') Z' in stat.read_text())

    def test_no_daemon_outlives_a_clean_however_that_ends(self):
        record = self.machine.root / 'pid'
        script = self.machine.root / 'erase'
        daemon = (
            f'setsid -f sh -c \'trap "" TERM; echo $$ >{record}; '
            f"exec sleep 600'\nuntil [ -s {record} ]; do sleep 0.01; done\n"
        )
        for ending, seconds, failure in (
            ('exit 0', 600, None),
            ('kill 0', 600, 'status 143'),
            ('sleep 600', 3, 'time limit'),
        ):
            record.write_text('')
            script.write_text(daemon + ending)
            with (
                self.assertRaisesRegex(base.Failed, failure)
                if failure
                else contextlib.nullcontext()
            ):
                self.clean(f'/bin/sh {script}', job=self.job(seconds))

            pid = int(record.read_text())
            if psutil.pid_exists(pid):
                psutil.Process(pid).kill()
                self.fail(f'The daemon outlived {ending!r}.')

    def test_device_is_quarantined_if_the_supervisor_is_killed(self):
        store = ledger.Ledger(self.machine.root, 'host')
        store.create()
        end = self.machine.root / 'end'
        self.addCleanup(end.touch)
        job = self.job()
        wait = f"timeout 60 sh -c 'until [ -e {end} ]; do sleep 0.1; done'"

        with (
            self.assertRaisesRegex(base.Unfit, 'may still be running'),
            store.working(ADDRESS) as work_lock,
        ):
            job.inherited = [work_lock]
            self.clean(f'/bin/sh -c "kill -KILL $PPID; {wait}"', job=job)

        # So the device can be neither cleaned nor released meanwhile.
        self.assertTrue(store.is_worked_on(ADDRESS))
        end.touch()
        process.wait_until(
            lambda: not store.is_worked_on(ADDRESS), 'the orphan has ended'
        )


class ErasureTest(CleanerTestCase):
    """A drive whose profile has the operator's own program."""

    ERASE = '/usr/bin/shred --iterations=1 {}'

    def setUp(self):
        super().setUp()
        self.drive = drives.Drive(self, self.machine, ADDRESS)
        self.store = ledger.Ledger(self.machine.root, 'host')
        self.store.create()

    def clean_with(self, *programs, first=None):
        lines = [program.format(self.drive.disk()) for program in programs]
        chain = {
            **(first or {}),
            'command': command.CommandCleaner(
                types.SimpleNamespace(command=lines)
            ),
            'pci-reset': pci_reset.ResetCleaner(None),
        }
        profile = profiles.Profile('gpus', [], ['0000:8*:00.0'], chain, 600)
        privileged.configure(privileged.Setup('host', self.store, [profile]))
        privileged.CONTEXT.set_client_mode(False)
        self.addCleanup(privileged.CONTEXT.set_client_mode, True)
        return privileged.clean(self.job(is_nvme=True).device)

    def assert_outcome(self, outcome, result, code, erased, verified):
        self.assertEqual(
            (result, code, erased, verified),
            (
                *(outcome.result, outcome.reason and outcome.reason.code),
                *(outcome.erased, outcome.verified),
            ),
        )

    def test_program_that_succeeds_and_erases_nothing_is_caught(self):
        outcome = self.clean_with('/bin/true')
        self.assert_outcome(outcome, 'quarantined', 'not-erased', False, False)
        self.assertIn('gpus did not erase nvme3n11', str(outcome.reason))

    def test_program_that_erases_it_returns_it(self):
        outcome = self.clean_with(self.ERASE)
        self.assert_outcome(outcome, 'succeeded', None, True, True)

    def test_erase_is_tested_and_recorded_though_a_later_step_fails(self):
        (self.folder / 'reset').unlink()
        outcome = self.clean_with('/bin/true')
        self.assert_outcome(outcome, 'quarantined', 'not-erased', False, False)
        outcome = self.clean_with(self.ERASE)
        self.assert_outcome(outcome, 'quarantined', 'no-reset', True, True)

    def test_program_that_fails_has_not_erased_though_the_mark_is_gone(self):
        outcome = self.clean_with(self.ERASE, '/bin/false')
        self.assert_outcome(outcome, 'failed', 'program-failed', False, False)

    def test_erase_of_a_disk_that_can_no_longer_be_read_is_not_verified(self):
        outcome = self.clean_with('/usr/bin/truncate --size=0 {}')
        self.assert_outcome(outcome, 'succeeded', None, True, False)

    def test_erase_by_the_nvme_cleaner_outlasts_a_program_that_fails(self):
        defaults = {
            option.dest: option.default for option in nvme.NvmeCleaner.OPTIONS
        }
        cleaner = nvme.NvmeCleaner(types.SimpleNamespace(**defaults))
        outcome = self.clean_with('/bin/false', first={'nvme': cleaner})
        self.assert_outcome(outcome, 'failed', 'program-failed', True, True)


class JobTest(CleanerTestCase):
    def test_wait_ends_with_a_result_its_own_limit_or_the_jobs(self):
        self.enterContext(mock.patch.object(base, '_POLL_INTERVAL', 0))
        answers = iter([None, {}, 'found'])
        self.assertEqual('found', self.job().wait_for(lambda: next(answers)))
        self.assertIsNone(self.job().wait_for(lambda: None, seconds=0))
        with self.assertRaises(base.TimedOut):
            self.job(seconds=0).wait_for(lambda: None)

    def test_message_of_a_third_partys_cleaner_is_kept_as_text(self):
        reason = base.Unfit('The {fan} has stopped.').reason
        self.assertEqual(
            ('cleaner-message', 'The {fan} has stopped.'),
            (reason.code, str(reason)),
        )


class KernelTest(CleanerTestCase):
    def test_serial_counts_only_if_a_live_controller_shows_a_real_one(self):
        for serial, state, expected in (
            (b'S1   ', 'live', 'S1'),
            (b'S1', 'resetting', None),
            (b'(efault)', 'new', None),
            (b'(efault)', 'live', None),
            (b'S\xff\x01', 'live', None),
            (b'    ', 'live', None),
        ):
            self.machine.show_serial(ADDRESS, serial, state)
            self.assertEqual(expected, self.job().function.nvme_serial)

    def test_reset_is_asked_of_the_kernel_if_it_has_one(self):
        cleaner = pci_reset.ResetCleaner(None)
        cleaner.clean(self.job())
        self.assertEqual('1', (self.folder / 'reset').read_text())

        (self.folder / 'reset').unlink()
        with self.assertRaises(base.Unfit):
            cleaner.clean(self.job())

    def test_vfio_device_whose_group_node_is_missing_is_refused(self):
        self.machine.link(ADDRESS, 'iommu_group', 'kernel/iommu_groups/4')
        users.check_unused(self.job().function)

        self.machine.link(ADDRESS, 'driver', 'bus/pci/drivers/vfio-pci')
        with self.assertRaisesRegex(
            base.Failed, 'a guest may have the device'
        ):
            users.check_unused(self.job().function)

    def test_virtual_functions_are_checked_with_their_parent(self):
        child = '0000:81:00.1'
        self.machine.plug(child, '1b36:0011')
        self.machine.link(child, 'iommu_group', 'kernel/iommu_groups/5')
        self.machine.link(child, 'driver', 'bus/pci/drivers/vfio-pci')
        self.machine.link(ADDRESS, 'virtfn0', f'bus/pci/devices/{child}')

        with self.assertRaisesRegex(base.Failed, 'vfio/5'):
            users.check_unused(self.job().function)

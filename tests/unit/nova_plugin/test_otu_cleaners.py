"""The cleaners, on simulated devices. The slow tier has emulated ones."""

import json
import pathlib
import sys
import time
import types
import unittest
from unittest import mock

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import command
from nova_plugin.one_time_use.cleaners import nvme
from nova_plugin.one_time_use.cleaners import pci_reset
from nova_plugin.one_time_use.cleaners import users
from tests import machines
from tests.unit.nova_plugin import nvme_cli

ADDRESS = '0000:81:00.0'
SECRET = b'a secret'


class CleanerTestCase(unittest.TestCase):
    def setUp(self):
        self.machine = machines.Machine(self)
        self.folder = self.machine.plug(ADDRESS, '1b36:0010', 'S1')

    def job(self, seconds=600, **values):
        device = records.Device(
            ADDRESS, '1b36:0010', **{'serial': 'S1', **values}, id='one'
        )
        return base.Job(device, 'host', time.monotonic() + seconds)


class NvmeTest(CleanerTestCase):
    def setUp(self):
        super().setUp()
        self.root = self.machine.root
        self.machine.link(ADDRESS, 'driver', 'bus/pci/drivers/nvme')
        program = self.root / 'nvme'
        program.write_text(
            f'#!/bin/sh\nexec "{sys.executable}" -IS "{nvme_cli.__file__}" '
            f'"{self.root}" "$@"\n'
        )
        program.chmod(0o755)
        path = f'{self.root}:{base.PATH}'
        self.enterContext(mock.patch.object(base, 'PATH', path))
        self.enterContext(mock.patch.object(nvme, '_INTERVAL', 0))

    def clean(self, identity=(), minimum='write-zeroes', job=None, **changes):
        """Clean a drive whose tenant has detached one of two namespaces."""
        drive = {
            'id': {
                **{'sn': 'S1    ', 'cntlid': 5, 'cmic': 0, 'sanicap': 0b111},
                **{'oacs': 0b1010, 'oncs': 0b1000, 'fna': 0, 'unvmcap': '0'},
                **dict(identity),
            },
            'smart': {'critical_warning': 0, 'percent_used': 90},
            **{'allocated': [1, 2], 'attached': [1], 'controllers': [5]},
            **{'log': [0], 'action': 0, 'outcome': 1},
            **{'stubborn': [], 'refuses': [], 'done': []},
            **changes,
        }
        (self.root / 'drive').write_text(json.dumps(drive))
        for nsid in drive['allocated']:
            data = SECRET * (nvme_cli.SIZE // len(SECRET))
            nvme_cli.disk(self.root, nsid).write_bytes(data)
        options = types.SimpleNamespace(
            nvme_minimum_method=minimum, nvme_wear_limit=90
        )
        job = job or self.job()
        nvme.NvmeCleaner(options).clean(job)
        return job.methods

    def done(self, *commands):
        done = json.loads((self.root / 'drive').read_text())['done']
        return [x for x in done if x.split()[0] in commands]

    def has_secrets(self):
        disks = self.machine.dev.glob('nvme3n*')
        return [SECRET in x.read_bytes() for x in sorted(disks)]

    def assert_refused_untouched(self, cause, *args, **kwargs):
        with self.assertRaisesRegex(base.Unfit, cause):
            self.clean(*args, **kwargs)
        for disk in self.machine.dev.glob('nvme3n*'):
            self.assertEqual(b'', disk.read_bytes().replace(SECRET, b''))

    def test_strongest_method_erases_the_hidden_namespace_too(self):
        for identity, method, word in (
            ({}, 'crypto-sanitize', '--sanact=4'),
            ({'sanicap': 0b110}, 'block-sanitize', '--sanact=2'),
            ({'sanicap': 0b100}, 'secure-format', '--ses=1 --lbaf=1'),
            ({'sanicap': 0, 'fna': 0b100}, 'secure-format', '--ses=2'),
        ):
            self.assertEqual([f'nvme {method}'], self.clean(identity))
            self.assertIn(word, self.done('sanitize', 'format')[-1])
            self.assertEqual([False, False], self.has_secrets())

    def test_drive_below_the_minimum_is_quarantined(self):
        self.assert_refused_untouched(
            'as strong as block', {'sanicap': 0}, 'block-sanitize'
        )
        self.assert_refused_untouched(
            'as strong as write', {'sanicap': 0, 'oacs': 0, 'oncs': 0}
        )

    def test_failure_of_a_method_never_falls_back_to_a_weaker_one(self):
        with self.assertRaisesRegex(base.Failed, 'Invalid Field'):
            self.clean(refuses=['sanitize'])
        with self.assertRaisesRegex(base.Failed, 'ended with status 3'):
            self.clean(outcome=3)
        self.assertEqual([], self.done('format'))

    def test_tenants_sanitize_is_waited_for_and_never_taken_for_ours(self):
        self.clean(log=[2, 2, 1], action=4, outcome=4)
        self.assertEqual(1, len(self.done('sanitize')))
        for action, cause in ((2, 'another sanitize'), (4, 'still has data')):
            with self.assertRaisesRegex(base.Failed, cause):
                self.clean(log=[1], action=action, outcome=None)

    def test_drive_that_is_stuck_after_a_failed_sanitize_is_recovered(self):
        self.clean(log=[3], action=2)
        self.assertEqual(
            ['sanitize', 'attach-ns', 'sanitize'],
            [x.split()[0] for x in self.done('sanitize', 'attach-ns')],
        )

    def test_sanitize_that_never_ends_meets_the_time_limit(self):
        with self.assertRaisesRegex(base.Failed, 'time limit'):
            self.clean(outcome=2, job=self.job(seconds=1))

    def test_erase_that_only_says_it_succeeded_is_caught(self):
        with self.assertRaisesRegex(base.Failed, 'nvme3n12 still has data'):
            self.clean({'sanicap': 0}, stubborn=[2])

    def test_format_covers_the_room_of_a_deleted_namespace(self):
        spare = {'sanicap': 0, 'unvmcap': str(nvme_cli.SIZE)}
        self.clean(spare)
        self.assertNotIn(b'deleted!', nvme_cli.disk(self.root, 9).read_bytes())
        self.assertEqual(1, len(self.done('delete-ns')))

        with self.assertRaises(base.Failed):
            self.clean(spare, refuses=['create-ns'])

    def test_drive_with_no_namespace_left_gets_one_to_keep(self):
        self.clean({'unvmcap': nvme_cli.SIZE}, allocated=[], attached=[])
        self.assertEqual(1, len(self.done('create-ns', 'delete-ns')))

    def test_worn_or_failing_drive_is_erased_and_then_quarantined(self):
        for warning, used, cause in (
            (0, 91, '91% of its endurance'),
            (4, 0, 'critical warning 0x04'),
            ({'value': 1, 'available_spare': 1}, 0, 'critical warning 0x01'),
        ):
            smart = {'critical_warning': warning, 'percent_used': used}
            with self.assertRaisesRegex(base.Unfit, cause):
                self.clean(smart=smart)
            self.assertEqual([False, False], self.has_secrets())

    def test_subsystem_that_may_have_another_controller_is_not_erased(self):
        shared = {'cmic': 0b10}
        self.assert_refused_untouched(
            'has another', shared, controllers=[5, 6]
        )
        self.assert_refused_untouched(
            'may have', shared, refuses=['list-ctrl']
        )
        self.assertEqual(['nvme crypto-sanitize'], self.clean(shared))

    def test_drive_with_another_serial_is_not_erased(self):
        job = self.job()
        self.assert_refused_untouched(
            'Its serial is S2', {'sn': 'S2'}, job=job
        )
        self.assertEqual('S2', job.serial)
        job = self.job(serial=None)
        self.clean(job=job)
        self.assertEqual('S1', job.serial)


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


class KernelTest(CleanerTestCase):
    def test_reset_is_asked_of_the_kernel_if_it_has_one(self):
        cleaner = pci_reset.ResetCleaner(None)
        cleaner.clean(self.job())
        self.assertEqual('1', (self.folder / 'reset').read_text())

        (self.folder / 'reset').unlink()
        with self.assertRaises(base.Unfit):
            cleaner.clean(self.job())

    def test_vfio_device_whose_group_is_out_of_sight_is_refused(self):
        self.machine.link(ADDRESS, 'iommu_group', 'kernel/iommu_groups/4')
        users.check_unused(self.job().function)

        self.machine.link(ADDRESS, 'driver', 'bus/pci/drivers/vfio-pci')
        with self.assertRaisesRegex(base.Failed, 'a guest may have it'):
            users.check_unused(self.job().function)

    def test_virtual_functions_are_checked_with_their_parent(self):
        child = '0000:81:00.1'
        self.machine.plug(child, '1b36:0011')
        self.machine.link(child, 'iommu_group', 'kernel/iommu_groups/5')
        self.machine.link(child, 'driver', 'bus/pci/drivers/vfio-pci')
        self.machine.link(ADDRESS, 'virtfn0', f'bus/pci/devices/{child}')

        with self.assertRaisesRegex(base.Failed, 'vfio/5'):
            users.check_unused(self.job().function)

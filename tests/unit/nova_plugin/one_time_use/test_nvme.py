"""The nvme cleaner, on simulated drives.

The slow tier runs these tests again with real builds of nvme-cli.
"""

import time
import types
import unittest
from unittest import mock

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import inspection
from nova_plugin.one_time_use.cleaners import nvme
from tests import machines
from tests.unit.nova_plugin.one_time_use import drives
from tests.unit.nova_plugin.one_time_use.nvme_controller import GIB
from tests.unit.nova_plugin.one_time_use.nvme_controller import Namespace

ADDRESS = '0000:81:00.0'
MODEL = '1b36:0010'
MIB = 1 << 20
TOTAL = 2000 * GIB
FORMAT = {'sanicap': 0}
ZEROES = {'sanicap': 0, 'oacs': 0b1000}
# The tenant has detached one namespace, and deleted a third.
SCATTERED = {
    1: Namespace(500 * GIB),
    2: Namespace(500 * GIB, controllers=frozenset()),
}
# A Samsung PM1735 in a single-port slot.
DUAL_PORT = {
    **{'cntlid': 65, 'other_controllers': (66,), 'cmic': 0b11},
    **{'oacs': 14, 'oncs': 6, 'sanicap': 0b11},
}


class Killed(BaseException):
    """Stands for a SIGKILL: the cleaner gets no chance to tidy up."""


class DriveTestCase(unittest.TestCase):
    def plug(self, namespaces=None, **values):
        """Make a new machine, with a drive that a tenant has filled."""
        self.machine = machines.Machine(self)
        self.machine.plug(ADDRESS, MODEL, 'S1')
        self.drive = drives.Drive(
            self, self.machine, ADDRESS, namespaces, **values
        )
        self.controller = self.drive.controller

    def new_job(self, serial='S1', revision=1, **values):
        device = records.Device(
            ADDRESS, MODEL, serial, id='one', revision=revision
        )
        self.job = base.Job(
            *(device, 'host', time.monotonic() + 3600),
            folder=self.machine.root,
            **values,
        )
        return self.job

    def clean(self, minimum='write-zeroes', unconnected=False, **values):
        options = types.SimpleNamespace(
            nvme_minimum_method=minimum,
            nvme_wear_limit=90,
            nvme_second_port_unconnected=unconnected,
        )
        nvme.NvmeCleaner(options).clean(self.new_job(**values))

    def after(self, command, action, times=1):
        """Call a function once the drive has done a command so many times."""
        run = self.drive.run

        def watched(*words):
            answer = run(*words)
            done = [line.split()[0] for line in self.controller.done]
            if done.count(command) == times:
                self.drive.run = run
                action()
            return answer

        self.drive.run = watched

    def layout(self):
        return {
            nsid: (item.size, item.capacity, item.flbas, item.dps, item.nmic)
            for nsid, item in self.controller.namespaces.items()
        }

    def assert_erased(self, uncovered=0, dirty=0):
        self.assertEqual(
            (True, True, uncovered, dirty),
            (
                *(self.job.erased, self.job.verified),
                *(self.job.uncovered_bytes, self.drive.dirty_bytes),
            ),
        )

    def assert_cleans(self, uncovered=0, dirty=0, **options):
        """Check that the drive is erased, and keeps its namespaces."""
        before = self.layout()
        self.clean(**options)
        self.assert_erased(uncovered, dirty)
        self.assertEqual(before, self.layout())
        self.assertEqual(set(before), set(self.controller.attached()))
        self.assertEqual([], list(self.machine.root.glob('*.layout')))

    def assert_fails(self, cause, kind=base.Failed, **options):
        with self.assertRaisesRegex(kind, cause) as caught:
            self.clean(**options)
        self.assertIs(kind, type(caught.exception))
        self.assertEqual((False, False), (self.job.erased, self.job.verified))
        return caught.exception.reason

    def assert_refused_untouched(self, cause, **options):
        self.assert_fails(cause, base.Unfit, **options)
        self.assertEqual([], self.controller.done)
        self.assertEqual(100, self.controller.write_commands)


class MethodTest(DriveTestCase):
    def test_strongest_method_reaches_detached_and_deleted_namespaces(self):
        for values, method, command in (
            ({}, 'crypto-sanitize', 'sanitize sanact=4'),
            ({'sanicap': 0b110}, 'block-sanitize', 'sanitize sanact=2'),
            ({'sanicap': 0b100}, 'secure-format', 'format ses=1'),
            ({**FORMAT, 'fna': 0b1100}, 'secure-format', 'format ses=2'),
            (ZEROES, 'write-zeroes', 'create'),
        ):
            with self.subTest(method=method):
                self.plug(SCATTERED, **values)
                self.assert_cleans()
                self.assertEqual([f'nvme {method}'], self.job.methods)
                self.assertIn(command, self.controller.done)

    def test_drive_with_one_namespace_and_sanitize_is_erased(self):
        # The JSON of its sanitize log is different in nvme-cli 2.8.
        self.plug(cntlid=0, oacs=14, oncs=6, sanicap=3, nn=1)
        self.assert_cleans()

    def test_drive_without_namespace_management_is_erased(self):
        for values in ({}, FORMAT):
            self.plug(oacs=0b10, nn=1, **values)
            self.assert_cleans()

    def test_drive_below_the_minimum_is_quarantined(self):
        self.plug(**FORMAT)
        self.assert_refused_untouched(
            'as strong as block', minimum='block-sanitize'
        )
        self.plug(sanicap=0, oacs=0, oncs=0)
        self.assert_refused_untouched('as strong as write')

    def test_drive_with_another_serial_is_not_erased(self):
        self.plug()
        self.assert_refused_untouched('serial is S1', serial='S2')
        self.clean(serial=None)
        self.assertEqual('S1', self.job.serial)

    def test_failure_of_a_method_never_falls_back_to_a_weaker_one(self):
        self.plug(sanitize_outcome=3)
        self.assert_fails('ended with status 3')
        self.assertEqual(['sanitize sanact=4'], self.controller.done)

    def test_tenants_sanitize_is_waited_for_and_never_taken_for_ours(self):
        self.plug(sanitize_states=[2, 2, 1], sanitize_outcome=4)
        self.assert_cleans()
        self.plug(sanicap=0b100, sanitize_states=[2, 2, 1])
        self.assert_cleans()
        for action, cause in ((2, 'another sanitize'), (4, 'still has data')):
            self.plug(
                sanitize_states=[1],
                sanitize_action=action,
                sanitize_outcome=None,
            )
            self.assert_fails(cause)

    def test_drive_that_is_stuck_after_a_failed_sanitize_is_recovered(self):
        self.plug(SCATTERED, sanitize_states=[3], sanitize_action=2)
        self.assertIsNone(inspection.inspect(self.new_job()).firmware_slots)
        self.assert_cleans()

    def test_sanitize_that_never_ends_meets_the_time_limit(self):
        self.plug(sanitize_outcome=2)
        self.after('sanitize', lambda: setattr(self.job, 'deadline', 0))
        self.assert_fails('time limit', base.TimedOut)

    def test_erase_that_only_says_it_succeeded_is_caught(self):
        for values in ({}, FORMAT):
            self.plug(SCATTERED, stubborn=[2], **values)
            self.assert_fails('n12 still has data')

    def test_format_keeps_protection_and_metadata_settings(self):
        self.plug(
            {
                1: Namespace(GIB, flbas=0x01, dps=0b1001),
                2: Namespace(GIB, flbas=0x14, dps=0b0011),
                3: Namespace(GIB, flbas=0x21, dps=0b0010),
            },
            **FORMAT,
        )
        self.assert_cleans()

    def test_format_of_all_namespaces_is_sent_once(self):
        protected = Namespace(GIB, flbas=4, dps=1)
        self.plug({1: protected, 2: protected}, fna=0b011, **FORMAT)
        self.assert_cleans()
        self.assertEqual(1, self.controller.done.count('format ses=1'))

    def test_format_gets_all_the_time_that_is_left(self):
        self.plug(**FORMAT)
        self.clean()
        self.assertGreater(self.controller.format_timeout, 600_000)
        self.assertLessEqual(self.controller.format_timeout, 3_600_001)

    def test_inspection_waits_for_a_tenants_sanitize(self):
        self.plug(
            **{'slots': ['1.0', '', '6.6'], 'next_slot': 3},
            sanitize_states=[2, 2, 1],
        )
        self.assertEqual(
            records.Drive(
                'Simulated drive', '1.0', ('1.0', '', '6.6'), 3, 3, 100, 10
            ),
            inspection.inspect(self.new_job()),
        )


class CoverageTest(DriveTestCase):
    def test_room_that_no_namespace_can_have_is_only_recorded(self):
        # An Intel P4510, as it is shipped.
        for nn in (1, 32):
            self.plug(
                **{'cntlid': 0, 'oacs': 14, 'oncs': 6, 'nn': nn, **FORMAT},
                **{'tnvmcap': 2000416849920, 'reserved': 17915904},
            )
            self.assert_cleans(uncovered=17915904)
            self.assertEqual(['format ses=1'], self.controller.done)

    def test_room_is_reached_though_all_namespaces_are_taken(self):
        for size in (MIB, TOTAL - 40 * MIB):
            self.plug({1: Namespace(size, 4, 1, nmic=1)}, nn=1, **FORMAT)
            self.assert_cleans()

    def test_room_behind_a_thin_namespace_is_reached(self):
        self.plug({1: Namespace(TOTAL, capacity=GIB)}, **FORMAT)
        self.assert_cleans()

    def test_room_in_pieces_is_reached(self):
        pieces = {
            1: Namespace(GIB, start=512 * GIB),
            2: Namespace(GIB, start=1537 * GIB),
        }
        for nn in (32, 3):
            self.plug(pieces, nn=nn, granule=GIB, **FORMAT)
            self.assert_cleans()

    def test_size_that_the_drive_refuses_is_tried_smaller(self):
        odd = {'tnvmcap': TOTAL + 5 * MIB}
        for values, uncovered in (
            ({'headroom': 64 * MIB}, 64 * MIB),
            ({'granule': GIB, **odd}, 5 * MIB),
            ({'alignment': GIB, **odd}, 5 * MIB),
            ({'alignment': 3 * MIB, 'reports_alignment': True}, 2 * MIB),
        ):
            with self.subTest(values):
                self.plug({1: Namespace(3 * GIB)}, **FORMAT, **values)
                self.assert_cleans(uncovered, dirty=uncovered)

    def test_zeroes_reach_the_padding_of_a_rounded_namespace(self):
        self.plug({1: Namespace(MIB)}, granule=GIB, **ZEROES)
        self.assert_cleans()

    def test_namespace_that_cannot_be_made_again_comes_back_smaller(self):
        self.plug(
            {1: Namespace(TOTAL - 40 * MIB)},
            **{'nn': 1, 'headroom': 64 * MIB, **FORMAT},
        )
        self.clean()
        self.assert_erased(uncovered=40 * MIB, dirty=40 * MIB)
        self.assertEqual(TOTAL - 64 * MIB, self.controller.namespaces[1].size)

    def test_more_than_a_small_remainder_is_not_erased(self):
        for values in (
            {'refuses': {'manage': 'Invalid Field in Command'}},
            {'oacs': 0b10},
        ):
            self.plug({1: Namespace(TOTAL - 3 * GIB)}, **FORMAT, **values)
            self.assert_fails('NOT fully erased.* 3,221,225,472', base.Unfit)
            self.assertEqual(3 * GIB, self.job.uncovered_bytes)
            self.assertEqual([], self.job.methods)
            self.assertEqual([1], list(self.layout()))

    def test_fault_of_the_drive_is_not_taken_for_a_refused_size(self):
        self.plug(SCATTERED, refuses={'manage': 'Internal Error'}, **FORMAT)
        with self.assertRaisesRegex(
            base.Failed, 'create namespace.*Internal Error'
        ):
            self.clean()
        self.assertFalse(self.job.erased)

    def test_drive_with_no_namespace_left_gets_one_to_keep(self):
        for values in ({}, FORMAT):
            self.plug({}, **values)
            self.clean()
            self.assert_erased()
            self.assertEqual({1: (TOTAL, None, 2, 0, 0)}, self.layout())


class TidyingTest(DriveTestCase):
    def kill(self):
        raise Killed

    def test_failed_erase_leaves_no_temporary_namespace(self):
        for namespaces in (SCATTERED, {}):
            self.plug(
                namespaces, refuses={'format': 'Internal Error'}, **FORMAT
            )
            before = self.layout()
            with self.assertRaisesRegex(base.Failed, 'format.*Internal'):
                self.clean()
            self.assertIn('create', self.controller.done)
            self.assertEqual(before, self.layout())

    def test_namespaces_are_restored_after_the_time_is_up(self):
        def time_out():
            self.job.deadline = 0
            self.controller.formatting = 3

        for namespaces, nn, times in (
            (SCATTERED, 32, 1),
            ({1: Namespace(MIB)}, 1, 2),
        ):
            self.plug(namespaces, nn=nn, **FORMAT)
            before = self.layout()
            self.after('format', time_out, times)
            self.assert_fails('time limit', base.TimedOut)
            self.assertEqual(before, self.layout())

    def test_next_attempt_undoes_what_a_killed_cleaner_left(self):
        for namespaces, nn, command in (
            (SCATTERED, 32, 'create'),
            ({1: Namespace(MIB, 4, 1)}, 1, 'delete'),
            ({1: Namespace(MIB, 4, 1)}, 1, 'create'),
        ):
            self.plug(namespaces, nn=nn, **FORMAT)
            before = self.layout()
            self.after(command, self.kill)
            self.assertRaises(Killed, self.clean)
            self.assertNotEqual(before, self.layout())

            self.clean()

            self.assert_erased()
            self.assertEqual(before, self.layout())

    def test_layout_from_before_a_later_use_is_not_restored(self):
        self.plug(SCATTERED, **FORMAT)
        self.after('create', self.kill)
        self.assertRaises(Killed, self.clean)
        self.assert_cleans(revision=2)

    def test_drive_that_replaces_a_failing_one_keeps_its_namespaces(self):
        def replace_drive():
            self.machine.show_serial(ADDRESS, b'S2')
            self.drive.change(refuses={'format': 'Internal Error'})

        self.plug(SCATTERED, **FORMAT)
        self.after('format', replace_drive)
        with self.assertRaisesRegex(base.Failed, 'format.*Internal'):
            self.clean()
        self.assertEqual([1, 2, 3], list(self.layout()))

    def test_erase_does_not_count_if_another_drive_is_there_afterwards(self):
        self.plug(SCATTERED, **FORMAT)
        self.after('format', lambda: self.machine.show_serial(ADDRESS, b'S2'))
        with self.assertRaisesRegex(base.Failed, "^The drive's serial is S2"):
            self.clean()
        self.assertFalse(self.job.erased)
        self.assertEqual([1, 2, 3], list(self.layout()))

    def test_drive_counts_as_erased_though_tidying_fails(self):
        self.plug(SCATTERED, **FORMAT)
        refusal = {'manage': 'Internal Error'}
        self.after('format', lambda: self.drive.change(refuses=refusal))
        with self.assertRaisesRegex(base.Failed, 'was erased, but its names'):
            self.clean()
        self.assert_erased()

        self.drive.change(refuses={})
        self.clean()
        self.assertEqual([1, 2], list(self.layout()))


class HealthTest(DriveTestCase):
    CASES = (
        ({'percent_used': 91}, 'worn-out', '91% of its endurance'),
        ({'critical_warning': 2}, 'with-warning', r'\(0x02: temperature\)'),
        ({'critical_warning': 5}, 'with-warning', 'reliability and spare'),
    )

    def test_drive_at_the_wear_limit_returns(self):
        self.plug(percent_used=90)
        self.assert_cleans()

    def test_unhealthy_drive_is_erased_and_then_quarantined(self):
        for values, code, health in self.CASES:
            self.plug(**values)
            with self.assertRaisesRegex(
                base.Unfit, f'was erased, and the erase was verified.*{health}'
            ) as caught:
                self.clean()
            self.assertEqual(f'erased-{code}', caught.exception.reason.code)
            self.assert_erased()

    def test_failed_erase_of_an_unhealthy_drive_says_not_erased(self):
        for values, code, health in self.CASES:
            self.plug(sanitize_outcome=3, **values)
            reason = self.assert_fails(
                f'was NOT erased.*{health}.*ended with status 3', base.Unfit
            )
            self.assertEqual(f'unerased-{code}', reason.code)

    def test_hot_drive_that_runs_out_of_time_says_not_erased(self):
        self.plug(sanitize_outcome=2, critical_warning=2)
        self.after('sanitize', lambda: setattr(self.job, 'deadline', 0))
        self.assert_fails('NOT erased.*temperature.*time limit', base.Unfit)

    def test_drive_counts_as_erased_though_its_health_is_unreadable(self):
        self.plug(refuses={'log': 'Internal Error'}, **FORMAT)
        with self.assertRaisesRegex(base.Failed, 'get health log'):
            self.clean()
        self.assert_erased()


class SecondPortTest(DriveTestCase):
    OTHER = '0000:82:00.0'

    def test_drive_is_erased_only_if_the_port_is_said_to_be_unconnected(self):
        on_both = Namespace(TOTAL, nmic=1, controllers=frozenset({65, 66}))
        self.plug({1: on_both}, **DUAL_PORT)
        self.assert_refused_untouched('has another controller')
        self.assert_cleans(unconnected=True)

    def test_only_controller_of_a_dual_port_model_needs_no_option(self):
        self.plug(cmic=0b11)
        self.assert_cleans()

    def test_option_does_not_cover_more_than_one_unconnected_port(self):
        for values, cause in (
            ({'other_controllers': (1, 66)}, 'has another'),
            ({'cmic': 0b110}, 'has another'),
            ({'oacs': 0b10}, 'may have another'),
        ):
            self.plug(**{**DUAL_PORT, **values})
            self.assert_refused_untouched(cause, unconnected=True)

    def test_namespace_that_only_the_other_port_has_is_not_erased(self):
        theirs = Namespace(GIB, nmic=1, controllers=frozenset({66}))
        self.plug({**SCATTERED, 3: theirs}, **DUAL_PORT)
        self.assert_refused_untouched('namespace 3 is', unconnected=True)

    def test_port_that_this_host_sees_is_not_taken_for_unconnected(self):
        self.plug(**DUAL_PORT)
        self.machine.plug(self.OTHER, MODEL, 'S1')
        self.assert_refused_untouched(self.OTHER, unconnected=True)

        # A guest has it, so that only the ledger can tell which drive it is.
        self.machine.show_serial(self.OTHER, b'', 'deleting')
        for serials in ({}, {self.OTHER: 'S1'}):
            self.assert_refused_untouched(
                self.OTHER, unconnected=True, serials=serials
            )
        self.assert_cleans(unconnected=True, serials={self.OTHER: 'S2'})

    def test_drive_with_virtual_functions_is_not_erased(self):
        self.plug(**DUAL_PORT)
        self.machine.link(ADDRESS, 'virtfn0', 'bus/pci/devices/0000:81:00.1')
        self.assert_refused_untouched('0000:81:00.1', unconnected=True)


class OutputTest(DriveTestCase):
    def test_output_that_is_not_a_page_is_never_taken_for_one(self):
        self.plug()
        for output in (b'', bytes(4096) + b'Success'):
            self.drive.run = mock.Mock(return_value=(0, output, b''))
            self.assert_fails(f'wrote {len(output)} bytes')

"""Retiring and checking simulated drives, with real Nova and Placement."""

import shutil

from nova_plugin.one_time_use.store import placement
from tests.functional.nova_plugin.one_time_use import otu
from tests.unit.nova_plugin.one_time_use import drives

FIRST, SECOND, THIRD = (f'0000:81:0{slot}.0' for slot in range(3))


def placement_down(method, url, call):
    raise placement.PlacementError('Placement is down.')


class DrivesTest(otu.OtuTestCase):
    def act(self, action, address, status=200):
        body = None if action == 'clean' else {'reason': 'Old'}
        path = f'/compute1/{address}/{action}'
        return self.otu('POST', path, body, status, '1.5')['otu_device']

    def condition(self, address):
        device = self.show(address)
        return device['state'], device['retired'], device['erased']

    def test_retired_drive_is_erased_and_only_a_release_brings_it_back(self):
        self.start(count=1, serials=True)
        server = self.boot()
        self.act('retire', FIRST)
        self.assertEqual(('in-use', True, False), self.condition(FIRST))
        self.delete(server)
        self.clean()
        self.assertEqual(('retired', True, True), self.condition(FIRST))

        self.reserve(FIRST, 0)
        self.boot(state='ERROR')
        self.act('clean', FIRST, 202)
        self.clean()
        self.restart(specs=[otu.spec(one_time_use=None)])
        self.assertEqual(('retired', True, True), self.condition(FIRST))
        self.assertEqual([FIRST, FIRST], self.eraser.calls)
        self.assertEqual({FIRST}, self.reserved())

        self.act('release', FIRST)
        self.boot()
        self.assertEqual([], self.observer.leaks)

    def test_retirement_outlasts_an_outage_a_clean_and_an_older_ledger(self):
        self.start(count=3, serials=True)
        backup = self.machine.root / 'backup'
        with self.placement_calls(placement_down):
            self.assertEqual('retired', self.act('retire', FIRST)['state'])
        self.audit()
        self.assertEqual({FIRST}, self.reserved())

        self.act('clean', SECOND, 202)
        self.eraser.before = lambda job: self.act('retire', SECOND)
        self.clean()
        self.eraser.before = lambda job: None
        self.assertEqual(('retired', True, True), self.condition(SECOND))

        self.act('clean', THIRD, 202)
        shutil.copytree(self.ledger().folder, backup)
        self.act('retire', THIRD)
        self.audit()
        shutil.copytree(backup, self.ledger().folder, dirs_exist_ok=True)
        self.restart()
        self.clean()
        self.release_new()
        self.assertEqual('ledger-restored', self.show(THIRD)['reason_code'])
        self.act('clean', THIRD, 202)
        self.clean()
        self.assertEqual(('retired', True, True), self.condition(THIRD))
        self.assertEqual({FIRST, SECOND, THIRD}, self.reserved())

    def test_drive_is_withheld_after_a_reboot_until_it_is_checked(self):
        self.start(serials=True)
        borrowed = drives.Drive(self, self.machine, FIRST)
        tampered = drives.Drive(self, self.machine, SECOND)
        # The simulated erase would leave a mark on these drives' disks.
        self.eraser.VERIFIES = True
        self.cleaner().check_idle_drives()

        borrowed.write()
        self.machine.reboot()
        self.restart()
        self.assertEqual({FIRST, SECOND}, self.reserved())
        self.reserve(FIRST, 0)
        self.boot(state='ERROR')
        old = self.otu('GET', f'/compute1/{FIRST}')['otu_device']
        self.assertEqual(
            ('cleaning', 'returning'),
            (old['state'], old['history'][-1]['state']),
        )
        self.clean()
        self.assertEqual(
            ([FIRST], set()), (self.eraser.calls, self.reserved())
        )

        server = self.boot(self.flavor_for('nvme:2'))
        tampered.change(firmware='6.6')
        self.delete(server)
        self.clean()
        device = self.show(SECOND)
        self.assertEqual(
            ('firmware-changed', '6.6', 'Simulated drive', 3),
            tuple(
                device[key]
                for key in ('reason_code', 'firmware', 'model', 'wear_percent')
            ),
        )
        self.assertEqual({SECOND}, self.reserved())

"""A host with simulated drives: its ledger, its scans and its cleaner.

The drives have a ``physical_network``, so that no Placement is needed.
"""

import time
import types
import unittest
from unittest import mock

from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import binding
from nova_plugin.one_time_use.cleaning import checks
from nova_plugin.one_time_use.cleaning import privileged
from nova_plugin.one_time_use.cleaning import profiles
from nova_plugin.one_time_use.cleaning import service
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.store import device_store
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.tracker import revisions
from nova_plugin.one_time_use.tracker import scanning
from nova_plugin.one_time_use.tracker import trust
from nova_plugin.one_time_use.transitions import Event
from tests import machines
from tests.unit.nova_plugin.one_time_use import drives

FIRST, SECOND = '0000:81:00.0', '0000:82:00.0'
HOUR = 3600


class Eraser(base.Cleaner):
    """Simulates an erase that is tested, and so writes to the drive."""

    VERIFIES = True

    def __init__(self, test):
        self._test = test
        self.calls = []
        #: Called with each job, before the erase and after it.
        self.before = self.after = lambda job: None

    def clean(self, job):
        self.calls.append(job.device.address)
        self.before(job)
        self._test.write(job.device.address)
        job.methods.append('eraser')
        job.erased = job.verified = True
        self.after(job)


class DriveTestCase(unittest.TestCase):
    def setUp(self):
        self.machine = machines.Machine(self)
        self.ledger = ledger.Ledger(str(self.machine.root / 'state'), 'host')
        self.ledger.create()
        self.store = device_store.DeviceStore(self.ledger, placement=None)
        self.revisions = revisions.Revisions([])
        self.tags = {'one_time_use': 'true', 'physical_network': 'net'}
        self.drives, self.serials, self.bindings = {}, {}, []
        self.enterContext(mock.patch.object(binding, '_bind', self._bind))
        self.clock = 0
        clock = mock.Mock(wraps=time, monotonic=lambda: self.clock)
        self.enterContext(mock.patch.object(checks, 'time', clock))
        privileged.CONTEXT.set_client_mode(False)
        self.addCleanup(privileged.CONTEXT.set_client_mode, True)
        self.eraser = Eraser(self)
        self.start_cleaner()
        self.drive = self.plug(FIRST)

    def plug(self, address, serial='S1'):
        self.machine.plug(address, '1b36:0010', serial)
        self.serials[address] = serial
        self.drives[address] = drives.Drive(self, self.machine, address)
        return self.drives[address]

    def write(self, address=FIRST):
        """Write to a drive, which each of its ports counts."""
        for port, serial in self.serials.items():
            if serial == self.serials[address]:
                self.drives[port].write()

    def _bind(self, function, driver):
        if function.driver != driver:
            self.bindings.append(driver)
            self.put_on(driver, function.address)

    def put_on(self, driver, address=FIRST):
        """Bind a drive. Only the nvme driver shows its controller."""
        self.machine.link(address, 'driver', f'bus/pci/drivers/{driver}')
        self.machine.show_serial(
            address,
            self.serials[address].encode(),
            'live' if driver == 'nvme' else 'deleting',
        )

    def start_cleaner(self, *others):
        chain = dict(enumerate([self.eraser, *others]))
        chain = {str(number): cleaner for number, cleaner in chain.items()}
        found = [profiles.Profile('test', [], ['*:*:*.*'], chain, 600)]
        privileged.configure(privileged.Setup('host', self.ledger, found))
        self.cleaner = service.CleaningService(
            self.store, found, 3, 0, check_interval=HOUR
        )

    def poll(self):
        """Have the cleaner look at the ledger once."""
        for device in self.cleaner.due():
            self.cleaner.process(device)

    def run_cleaner(self):
        for _ in range(10):
            if not self.cleaner.due():
                return
            self.poll()
        self.fail('The cleaner never comes to rest.')

    def scan(self):
        """Do as the compute service does before a claim, and every minute."""
        spec = types.SimpleNamespace(get_tags=lambda: self.tags)
        tracker = types.SimpleNamespace(
            dev_filter=types.SimpleNamespace(get_devspec=lambda pci: spec),
            pci_devs=[
                types.SimpleNamespace(
                    address=address,
                    status='available',
                    parent_addr=None,
                    vendor_id='1b36',
                    product_id='0010',
                )
                for address in self.drives
            ],
        )
        known = self.ledger.devices()
        holders = {
            device.address: device.instance_id
            for device in known
            if device.state == 'in-use'
        }
        found = trust.review(
            known,
            scanning.Scanner(tracker, '[]').scan(),
            trust.Evidence(holders, self.revisions, lambda facts: False),
            quarantine_new=True,
        )
        self.store.save_all([one for one in found if one not in known])
        self.revisions.accept(found)

    def record(self, address=FIRST):
        return next(
            device
            for device in self.ledger.devices()
            if device.address == address
        )

    def save(self, device):
        return self.store.sync(self.store.save(device))

    def release(self, address=FIRST):
        reason = Reason.of(Code.RELEASED, text='Trust me')
        self.save(self.record(address).released(reason))

    def request_clean(self):
        self.save(self.record().clean_requested())

    def commission(self):
        """Have an operator release the new drives."""
        self.scan()
        self.run_cleaner()
        for address in self.drives:
            self.release(address)
        self.run_cleaner()

    def claim(self):
        self.scan()
        self.store.burn([self.record()], 'server', 'project')

    def vacate(self):
        for address in self.drives:
            device = self.record(address)
            self.save(device.queued(Event.VACATED, Reason.of(Code.USED)))

    def use(self, **changes):
        """Have a server write to the drive, and make these changes to it."""
        self.claim()
        self.write()
        self.drive.change(**changes)
        self.vacate()

    def erased_drive(self):
        self.commission()
        self.use()
        self.run_cleaner()
        self.assert_state('available')
        self.eraser.calls.clear()

    def reboot(self):
        self.machine.reboot()
        self.start_cleaner()

    def assert_state(self, state, code=None, address=FIRST):
        device = self.record(address)
        self.assertEqual(state, device.state, str(device.reason))
        if code:
            self.assertEqual(code, device.reason.code, str(device.reason))

    def assert_erasure(self, erased, verified):
        device = self.record()
        entry = self.ledger.history(device.id)[-1]
        for record in (device, entry):
            self.assertEqual(
                (erased, verified), (record.erased, record.verified)
            )


def raising(error):
    def action(job):
        raise error

    return action

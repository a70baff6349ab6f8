"""While its ledger cannot be used, a host withholds only its devices."""

from unittest import mock

from nova import context
from nova import objects

from nova_plugin.compute import resource_tracker
from nova_plugin.one_time_use.tracker import opening
from tests.functional.nova_plugin.one_time_use import otu
from tests.unit.nova_plugin.one_time_use import ledger_faults

FIRST, SECOND, THIRD, PLAIN = (f'0000:81:0{slot}.0' for slot in range(4))
NOT_READY = 'outfitter.otu_device.host_not_ready'


class OutageTest(otu.OtuTestCase):
    def setUp(self):
        super().setUp()
        self.kill = self.enterContext(mock.patch('os.kill'))
        for module, name, value in (
            (resource_tracker, '_LEDGER_TIMEOUT', 0.01),
            (opening, '_SECONDS_BETWEEN_ATTEMPTS', 0),
        ):
            self.enterContext(mock.patch.object(module, name, value))
        plain = otu.spec(
            address=PLAIN, resource_class='CUSTOM_OTHER', one_time_use=False
        )
        self.start(count=4, serials=True, specs=[plain, otu.spec()])

    def labels(self):
        admin = context.get_admin_context()
        (node,) = objects.ComputeNodeList.get_all(admin)
        rows = objects.PciDeviceList.get_by_compute_node(admin, node.id)
        return {pci.address: pci.label for pci in rows}

    def offered(self):
        return {
            address
            for address, uuid in self.providers().items()
            for values in self._get_provider_inventory(uuid).values()
            if not values['reserved']
        }

    def test_rest_of_the_host_works_while_the_ledger_is_locked(self):
        dirty, owner = self.use(), self.boot()
        (used,) = self.devices_of(owner)

        with ledger_faults.locked(self.ledger()):
            # The scheduler does not know yet, so the claim has to refuse.
            refused = self.boot(state='ERROR')
            self.assertIn('retries', refused['fault']['message'])
            plain = self.boot(self.flavor_for('other:1'))
            self._resize_server(plain, self._create_flavor(vcpu=1))
            self._confirm_resize(plain)
            self.delete(plain)
            self.observer.erased(PLAIN)
            self._reboot_server(owner, hard=True)
            self.delete(owner)
            self.audit()
            self.poll()
            path, reason = f'/compute1/{dirty}', {'reason': 'Worn'}
            for request in (
                ('GET', path),
                ('POST', f'{path}/clean'),
                ('POST', f'{path}/release', reason),
                ('POST', f'{path}/retire', reason),
            ):
                self.assertEqual(NOT_READY, self.error_code(*request))
            self.assertEqual({dirty, used}, self.reserved())
        self.poll()

        self.kill.assert_not_called()
        self.assertEqual('dirty', self.states()[used])
        self.boot()
        self.assert_nothing_leaked_or_stranded()

    def test_service_starts_with_its_devices_withheld_and_recovers(self):
        dirty, labels = self.use(), self.labels()
        clean = {FIRST, SECOND, THIRD} - {dirty}
        # Nova would write each inventory anew, with no reservation, and mark
        # the provider of the device that is now flagged as tracked.
        specs = [otu.spec(resource_class='CUSTOM_OTHER')]

        with ledger_faults.locked(self.ledger()):
            self.restart(specs=specs)
            self.boot(self._create_flavor(vcpu=1))
            self.boot(self.flavor_for('other:1'), 'ERROR')
            self.poll()
            self.assertEqual({*clean, PLAIN}, self.offered())
            self.assertEqual(labels, self.labels())
        self.poll()

        self.kill.assert_not_called()
        self.assertEqual(
            {dirty: 'dirty', PLAIN: 'quarantined'}
            | dict.fromkeys(clean, 'available'),
            self.states(),
        )
        self.assertEqual(clean, self.offered())
        self.boot(self.flavor_for('other:1'))

    def test_guests_start_after_a_reboot_with_a_ledger_that_takes_no_write(
        self,
    ):
        dirty, owner = self.use(), self.boot()
        self._stop_server(owner)

        with ledger_faults.locked(self.ledger(), 'IMMEDIATE'):
            self.restart(count=4, serials=True)
            self.assertEqual('ACTIVE', self.try_start(owner))
            self.boot(self.flavor_for('other:1'))
            self.boot(state='ERROR')
            self.assertEqual('dirty', self.states()[dirty])
        self.poll()

        self.boot()
        self.assertEqual([], self.observer.leaks)

"""The ways in which stock Nova reissues a dirty device, with and without us.

Each story ends as another tenant's server is offered what is left.
"""

from unittest import mock

from nova import context
from nova import objects

from tests.functional.nova_plugin import otu

FIRST, SECOND = '0000:81:00.0', '0000:81:01.0'


class Stories:
    def fill(self, flavor=None):
        """Boot servers until one finds no device, and count the others."""
        count = 0
        while self.try_boot(flavor)['status'] == 'ACTIVE':
            count += 1
        return count

    def dirty_only(self, address):
        """Leave dirt on one of two devices, whichever the scheduler likes."""
        (other,) = {FIRST, SECOND} - {address}
        self.reserve(other)
        self.use()
        self.audit()
        self.reserve(other, 0)

    def test_resize_on_one_host_beside_a_dirty_device(self):
        self.start()
        self.dirty_only(FIRST)
        server = self.boot(self._create_flavor(vcpu=1))
        self._resize_server(server, self.flavor)
        self._confirm_resize(server)
        self.conclude(0)

    def test_live_migration(self):
        self.start(count=1)
        server = self.boot()
        self.start('compute2', count=1)
        self._live_migrate(server)
        self.delete(server)
        self.audit()
        self.conclude(0)

    def test_device_leaves_device_spec_for_one_restart(self):
        self.start()
        self.use()
        self.restart(specs=[])
        self.restart(specs=[otu.spec()])
        self.conclude(1)

    def test_device_leaves_the_hypervisor_for_one_restart(self):
        self.start()
        self.dirty_only(SECOND)
        self.restart(count=1)
        self.restart(count=2)
        self.conclude(1)

    def test_compute_service_is_deleted_and_made_again(self):
        self.start()
        self.use()
        compute = self.computes['compute1']
        compute.stop()
        self.api.api_delete(f'/os-services/{compute.service_ref.uuid}')
        self.assertEqual({}, self.providers())
        del self.computes['compute1'], self.compute_rp_uuids['compute1']
        compute.manager.reportclient.clear_provider_cache()
        self.start()
        self.audit()
        objects.HostMapping(
            context.get_admin_context(),
            host='compute1',
            cell_mapping=self.cell_mappings['cell1'],
        ).create()
        self.conclude(1)

    def test_resource_class_changes(self):
        self.start()
        self.use()
        self.restart(specs=[otu.spec(resource_class='CUSTOM_OTHER')])
        self.conclude(1, self.flavor_for('other:1'))

    def test_address_changes(self):
        self.start(serials=True)
        self.use()
        self.restart(bus=0x91, names=[FIRST, SECOND], serials=True)
        self.conclude(1)

    def test_unreserved_while_in_use_and_then_deleted(self):
        self.start(count=1)
        server = self.boot()
        self.audit()
        self.reserve(FIRST, 0)
        self.delete(server)
        self.conclude(0)

    def test_physical_function_of_a_port(self):
        self.start(kind='PF', count=1)
        self.use(self.boot_with_port)
        self.boot_with_port('ERROR' if self.PLUGINS else 'ACTIVE')
        self.conclude(0)


class StockTest(Stories, otu.OtuTestCase):
    PLUGINS = False

    def conclude(self, clean, flavor=None):
        self.fill(flavor)
        self.assertNotEqual([], self.observer.leaks)

    def test_misspelt_flag(self):
        self.start(
            specs=[otu.spec(one_time_use=None, **{'one-time-use': 'y'})]
        )
        self.use()
        self.conclude(1)

    def test_device_is_reserved_between_scheduling_and_the_claim(self):
        self.start(count=1)
        tracker = self.computes['compute1'].manager.rt
        claim = tracker.instance_claim

        def late(*args):
            self.reserve(FIRST)
            return claim(*args)

        with mock.patch.object(tracker, 'instance_claim', late):
            self.assertEqual([FIRST], self.devices_of(self.boot()))


class GuardedTest(Stories, otu.OtuTestCase):
    def conclude(self, clean, flavor=None):
        """Every clean device is given out, and no other."""
        self.assertEqual(clean, self.fill(flavor))
        # The scheduler was not offered the others.
        self.assertNotIn('Refused a claim', self.stdlog.logger.output)
        self.assert_nothing_leaked_or_stranded()

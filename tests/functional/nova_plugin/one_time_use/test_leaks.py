"""The ways in which upstream Nova gives out a dirty device are all closed.

Each scenario ends as another tenant's server is offered what is left. The
slow tier runs the same scenarios on upstream Nova, and sees each one leak.
"""

from tests.functional.nova_plugin.one_time_use import otu

FIRST, SECOND = '0000:81:00.0', '0000:81:01.0'


class Scenarios:
    def dirty_only(self, address):
        """Use this one of two devices, whichever the scheduler prefers."""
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
        self.start(serials=True)
        self.use()
        self.restart(specs=[])
        self.restart(specs=[otu.spec()])
        self.after_an_absence(new=1)
        self.conclude(1)

    def test_device_leaves_the_hypervisor_for_one_restart(self):
        self.start(serials=True)
        self.dirty_only(SECOND)
        self.restart(count=1, serials=True)
        self.restart(count=2, serials=True)
        self.after_an_absence(new=0)
        self.conclude(1)

    def test_compute_service_is_deleted_and_made_again(self):
        self.start()
        self.use()
        self.stop_and_delete_service()
        self.assertEqual({}, self.providers())
        self.start(release=False)
        self.audit()
        self.map_host()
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


class GuardedTest(Scenarios, otu.OtuTestCase):
    def after_an_absence(self, new):
        """Release the new devices, and ask for a clean of the used one."""
        path = '/compute1/release-new'
        released = self.otu('POST', path, {'reason': 'Idle'}, version='1.5')
        self.assertCountEqual(
            ['available'] * new + ['quarantined'],
            [device['state'] for device in released['otu_devices']],
        )
        self.clean_quarantined()

    def conclude(self, clean, flavor=None):
        """Every clean device is given out, and no other."""
        self.assertEqual(clean, self.fill(flavor))
        # The scheduler was not offered the others. A server that reached the
        # host, and whose claim was refused there, would have another fault.
        failed = self.api.get_servers(search_opts={'status': 'ERROR'})
        self.assertNotEqual([], failed)
        for server in failed:
            self.assertIn('No valid host', server['fault']['message'])
        self.assert_nothing_leaked_or_stranded()

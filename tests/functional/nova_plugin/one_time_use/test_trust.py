"""With default settings, a device is offered only if it is known to be clean.

Each scenario ends as other tenants' servers take all that is on offer.
"""

import shutil
from unittest import mock

from nova import service
import nova.conf

from nova_plugin.one_time_use.store import device_store
from nova_plugin.one_time_use.store import placement
from tests.functional.nova_plugin.one_time_use import otu

FIRST, SECOND, THIRD = (f'0000:81:0{slot}.0' for slot in range(3))
THERE = '0000:82:00.0'
UNFLAGGED = otu.spec(one_time_use=None)


class TrustTestCase(otu.OtuTestCase):
    def assert_offered(self, count):
        given = self.fill()
        self.assertEqual([], self.observer.leaks)
        self.assertEqual(count, given)

    def assert_waits_for_an_operator(self, address, cause, host='compute1'):
        self.clean()
        device = self.show(address, host)
        self.assertEqual('quarantined', device['state'])
        self.assertIn(cause, device['reason'])
        self.assertNotIn(address, self.eraser.calls)

    def upstream_nova(self):
        """Have the hosts that start meanwhile run plain nova-compute."""
        nova.conf.CONF.set_override('compute_driver', 'libvirt.LibvirtDriver')
        manager = {'nova-compute': 'nova.compute.manager.ComputeManager'}
        patch = mock.patch.dict(service.SERVICE_MANAGERS, manager)
        patch.start()
        self.addCleanup(patch.stop)

        def turn_outfitter_on():
            patch.stop()
            self.flags(compute_driver='outfitter.LibvirtDriver')
            self.restart()

        return turn_outfitter_on


class MovedHardwareTest(TrustTestCase):
    def test_used_drive_that_is_carried_to_another_host(self):
        self.start(count=1, names=['drive'], serials=True)
        self.start('compute2', count=0)
        self.use()
        self.restart(count=0)
        self.restart(
            'compute2', count=1, bus=0x82, names=['drive'], serials=True
        )

        self.assert_offered(0)
        self.assert_waits_for_an_operator(THERE, 'not seen', 'compute2')

    def test_clean_drive_that_is_used_elsewhere_and_carried_back(self):
        self.start(count=1, names=['drive'], serials=True)
        self.restart(count=0)
        self.start('compute2', count=1, names=['drive'], serials=True)
        self.use()
        self.restart('compute2', count=0)
        self.restart(count=1, names=['drive'], serials=True)

        self.assert_offered(0)
        self.assert_waits_for_an_operator(FIRST, 'unplugged')

    def test_drive_that_is_borrowed_between_two_audits(self):
        self.start(count=1, serials=True)
        self.machine.unplug(FIRST)
        self.observer.data_of[FIRST] = 'a server elsewhere'
        self.hardware(count=1, serials=True)

        self.assert_offered(0)
        self.assert_waits_for_an_operator(FIRST, 'unplugged')

    def test_used_drive_that_takes_the_place_of_a_servers_own(self):
        self.start(count=1, serials=True)
        server = self.boot()
        self._stop_server(server)
        self.observer.data_of['stranger'] = 'a server elsewhere'
        self.restart(count=1, names=['stranger'], serials=True)

        self.assertEqual('SHUTOFF', self.try_start(server))
        self.assertEqual([], self.observer.leaks)
        self.assert_waits_for_an_operator(FIRST, server['id'])

        self.observer.erased(FIRST)
        reason = {'reason': 'Erased by hand'}
        released = self.otu('POST', f'/compute1/{FIRST}/release', reason)
        self.assertEqual('in-use', released['otu_device']['state'])
        self.assertEqual({FIRST}, self.reserved())
        self.assertEqual('ACTIVE', self.try_start(server))

    def test_cards_with_no_serial_that_change_places_are_both_cleaned(self):
        self.start()
        self.use()
        self.restart(names=[SECOND, FIRST])

        self.assert_offered(0)
        self.assert_nothing_leaked_or_stranded()
        self.assertCountEqual([FIRST, SECOND], self.eraser.calls)

    def test_cleaner_that_starts_first_waits_for_the_compute_service(self):
        self.start()
        self.use()
        self.machine.reboot()
        self.hardware(names=[SECOND, FIRST])

        self.assertRaises(device_store.Refused, self.clean)

        self.restart()
        self.assert_nothing_leaked_or_stranded()

    def test_restart_of_the_service_alone_casts_no_doubt(self):
        self.start(count=3)
        self.use(), self.boot()
        self.restart()
        self.assert_offered(1)

    def test_resumed_guest_does_not_start_on_a_card_that_came_to_it(self):
        self.flags(resume_guests_state_on_host_boot=True)
        self.start(count=3, serials='vpd')
        servers = {}
        for _ in range(3):
            server = self.boot()
            servers[self.devices_of(server)[0]] = server
        self.delete(servers[SECOND])
        for guest in self.libvirt_of('compute1')._vms.values():
            guest.destroy()

        self.restart(count=3, names=[SECOND, FIRST, THIRD], serials='vpd')

        self.assertEqual([], self.observer.leaks)
        self.assertEqual('ERROR', self.at_rest(servers[FIRST])['status'])
        self.assertEqual('ACTIVE', self.at_rest(servers[THIRD])['status'])
        self.assertEqual(
            {FIRST: 'quarantined', SECOND: 'quarantined', THIRD: 'in-use'},
            self.states(),
        )

    def test_serial_of_a_controller_that_is_being_reset_is_not_read(self):
        self.start(count=1, serials=True)
        self.use()
        self.machine.show_serial(FIRST, b'(efault)', 'new')
        self.audit()
        self.audit()
        self.assert_offered(0)

        self.machine.show_serial(FIRST, f'S-{FIRST}'.encode())
        self.assert_nothing_leaked_or_stranded()
        (device,) = self.ledger().devices()
        self.assertEqual(f'S-{FIRST}', device.serial)


class LostRecordsTest(TrustTestCase):
    def back_up(self):
        """Copy the ledger, and return what restores the copy."""
        file = self.ledger().folder / 'ledger.sqlite'
        copy = file.read_bytes()
        return lambda: file.write_bytes(copy)

    def assert_port_is_refused(self, cause):
        self.try_boot_with_port()
        self.assertEqual([], self.observer.leaks)
        self.assert_waits_for_an_operator(FIRST, cause)

    def test_host_that_is_renamed(self):
        self.start(count=1, serials=True)
        self.use()
        self.stop_and_delete_service()
        self.start('compute2', release=False, count=1, bus=0x81, serials=True)

        self.assert_offered(0)
        self.assert_waits_for_an_operator(FIRST, 'not seen', 'compute2')

    def test_host_that_is_reinstalled(self):
        self.start(count=1)
        self.use()
        self.stop_and_delete_service()
        shutil.rmtree(self.ledger().folder)
        self.start(release=False, count=1)
        self.map_host()

        self.assert_offered(0)
        self.assert_waits_for_an_operator(FIRST, 'not seen')

    def test_host_that_is_reinstalled_from_a_backup(self):
        self.start(count=1)
        restore = self.back_up()
        self.use()
        self.stop_and_delete_service()
        restore()
        self.start(release=False, count=1)
        self.map_host()

        self.assert_offered(0)
        self.assert_waits_for_an_operator(FIRST, 'older copy')

    def test_ledger_of_a_device_with_no_provider_is_lost(self):
        self.start(kind='PF', count=1)
        self.use(self.boot_with_port)
        shutil.rmtree(self.ledger().folder)
        self.restart()
        self.assert_port_is_refused('not seen')

    def test_older_ledger_is_restored_while_the_service_is_stopped(self):
        self.start(kind='PF', count=1)
        restore = self.back_up()
        self.use(self.boot_with_port)
        restore()
        self.restart()
        self.assert_port_is_refused('older copy')

        self.release_new()
        self.assertEqual({FIRST: 'quarantined'}, self.states())
        self.clean_quarantined()
        self.clean()
        self.restart()
        self.boot_with_port()

    def test_older_ledger_is_restored_while_the_service_runs(self):
        self.start(kind='PF', count=1)
        restore = self.back_up()
        self.use(self.boot_with_port)
        restore()
        self.poll()
        self.assert_port_is_refused('older copy')

    def test_device_with_no_provider_is_used_while_outfitter_is_off(self):
        self.start(kind='PF', count=1)
        turn_outfitter_on = self.upstream_nova()
        self.restart()
        self.use(self.boot_with_port)
        turn_outfitter_on()
        self.assert_port_is_refused('without this ledger')


class FirstUseTest(TrustTestCase):
    def test_device_that_was_used_before_it_was_flagged(self):
        self.start(count=1, specs=[UNFLAGGED])
        self.use()
        self.restart(specs=[otu.spec()])

        self.assert_offered(0)
        self.assert_waits_for_an_operator(FIRST, 'not seen')

    def test_turning_outfitter_on_keeps_what_upstream_tracked_as_clean(self):
        turn_outfitter_on = self.upstream_nova()
        self.start(count=3)
        used = self.use()
        (held,) = self.devices_of(self.boot())
        (clean,) = {FIRST, SECOND, THIRD} - {used, held}

        def down(method, url, call):
            raise placement.PlacementError('Placement is down.')

        with self.placement_calls(down):
            turn_outfitter_on()
        self.audit()

        self.assertEqual(
            {used: 'dirty', held: 'in-use', clean: 'available'}, self.states()
        )
        self.assert_offered(1)

    def test_provider_does_not_vouch_for_a_drive_with_another_serial(self):
        self.start(count=1, serials=True)
        self.observer.data_of['stranger'] = 'a server elsewhere'
        self.restart(count=1, names=['stranger'], serials=True)

        self.assert_offered(0)
        self.assert_waits_for_an_operator(FIRST, 'not seen')

    def test_only_the_devices_own_class_is_read_and_written(self):
        added = {'CUSTOM_LANES': {'total': 4, 'reserved': 1}}
        config = {
            f'compute1_{FIRST}': {
                '__source_file': 'provider.yaml',
                'inventories': {'additional': [added]},
            }
        }
        self.enterContext(
            mock.patch(
                'nova.compute.provider_config.get_provider_configs',
                return_value=config,
            )
        )

        def reserved():
            found = self._get_provider_inventory(self.providers()[FIRST])
            return {name: found[name]['reserved'] for name in found}

        turn_outfitter_on = self.upstream_nova()
        self.start(count=1)
        self.use()
        turn_outfitter_on()
        self.audit()
        self.assertEqual({FIRST: 'dirty'}, self.states())
        self.assertEqual({otu.CLASS: 1, 'CUSTOM_LANES': 1}, reserved())

        self.otu('POST', f'/compute1/{FIRST}/clean', status=202)
        self.clean()
        self.assertEqual({otu.CLASS: 0, 'CUSTOM_LANES': 1}, reserved())
        self.boot()
        self.assertEqual({otu.CLASS: 1, 'CUSTOM_LANES': 1}, reserved())


class SharedDataTest(TrustTestCase):
    def start_with_two_ports(self, **options):
        self.start(names=['drive', 'drive'], serials=True, **options)

    def test_ports_of_one_drive_go_to_one_server_and_return_together(self):
        self.start_with_two_ports()
        server = self.boot()
        self.assert_offered(0)
        self.assertEqual({FIRST: 'in-use', SECOND: 'in-use'}, self.states())
        self.restart()
        self.clean()
        self.assertEqual([], self.eraser.calls)

        self.delete(server)
        self.assertEqual({FIRST: 'dirty', SECOND: 'dirty'}, self.states())
        self.clean(addresses=[FIRST])
        self.poll()
        self.assertEqual({FIRST, SECOND}, self.reserved())
        self.assertIn(SECOND, self.show(FIRST)['reason'])

        self.assert_nothing_leaked_or_stranded()
        both = self.boot(self.flavor_for('nvme:2'))
        self.assertCountEqual([FIRST, SECOND], self.devices_of(both))

    def test_unreserving_one_port_gives_nobody_the_drive(self):
        self.start_with_two_ports()
        self.use()
        self.reserve(FIRST, 0)
        self.assert_offered(0)
        self.assert_nothing_leaked_or_stranded()

    def test_flag_on_one_port_protects_the_other(self):
        self.start_with_two_ports(
            specs=[otu.spec(address=FIRST), UNFLAGGED | {'address': SECOND}]
        )
        self.use()
        self.assert_offered(0)
        self.assert_nothing_leaked_or_stranded()

    def test_use_of_a_virtual_function_burns_its_physical_function(self):
        virtual = otu.spec('VF', one_time_use=None)
        self.start(kind='PF', count=1, specs=[otu.spec('PF'), virtual])
        for address in self.observer.hardware:
            self.observer.hardware[address] = 'card'
        port = self.neutron.network_4_port_1
        server = self.boot_with_port(port=port)
        self.restart()
        self.clean()
        self.assertEqual(server['id'], self.show(FIRST)['instance_id'])

        self.delete(server)
        self.assertEqual({FIRST: 'dirty'}, self.states())
        self.boot_with_port('ERROR')
        self.boot_with_port('ERROR', port)

        self.assert_nothing_leaked_or_stranded()
        self.poll()
        self.boot_with_port()

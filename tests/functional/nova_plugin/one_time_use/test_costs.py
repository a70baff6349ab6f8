"""What a claim, a delete and a poll do does not grow with the host."""

import contextlib
from unittest import mock

from nova.virt.libvirt import guest
from oslo_concurrency import lockutils

from nova_plugin.one_time_use import sysfs
from tests.functional.nova_plugin.one_time_use import otu
from tests.unit.nova_plugin.one_time_use import ledger_faults


class CostsTest(otu.OtuTestCase):
    @contextlib.contextmanager
    def counting(self):
        """Yield a dictionary, which has the counts after the block."""
        counts, requests = {}, []
        with (
            ledger_faults.counting_rows() as rows,
            ledger_faults.counting_parses() as parses,
            ledger_faults.counting(sysfs, 'read') as reads,
            ledger_faults.counting(guest.Guest, 'get_xml_desc') as dumps,
            self.placement_calls(
                lambda method, url, call: (requests.append(url), call())[1]
            ),
        ):
            yield counts
        counts.update(
            rows=len(rows),
            parses=parses.call_count,
            sysfs=reads.call_count,
            dumps=dumps.call_count,
            placement=len(requests),
        )

    def test_work_is_the_same_on_a_small_host_and_on_a_large_one(self):
        self.start(count=1, serials=True)
        self.start('compute2', count=6, serials=True)
        for _ in range(2):
            self.boot(host='compute2')

        def work(host):
            devices = self.computes[host].manager.otu_devices
            # The listing of providers is due by the clock.
            with (
                mock.patch.object(
                    devices._tracker._poller, '_next_listing', float('inf')
                ),
                self.counting() as counts,
            ):
                self.delete(self.boot(host=host))
            return counts

        self.assertEqual(work('compute1'), work('compute2'))

    def test_device_with_no_claim_costs_an_idle_host_no_dump_and_no_lock(self):
        self.flags(running_deleted_instance_action='noop')
        self.start()
        server, dirty = self.boot(), self.use()
        compute = self.computes['compute1']
        self.api.put_service_force_down(compute.service_ref.uuid, True)
        self.delete(server)
        self.api.put_service_force_down(compute.service_ref.uuid, False)
        self.audit()
        devices = compute.manager.otu_devices
        poller = compute.manager.rt._poller
        with mock.patch.object(poller, '_next_listing', 0):
            devices.poll()
        self.assertCountEqual(['dirty', 'in-use'], self.states().values())

        with (
            ledger_faults.counting(lockutils, 'internal_fair_lock') as locks,
            self.counting() as counts,
        ):
            for _ in range(10):
                poller._next_listing = float('inf')
                devices.poll()

        locks.assert_not_called()
        del counts['rows']
        self.assertEqual({0}, set(counts.values()), counts)
        self.reserve(dirty, 0)
        poller._next_listing = 0
        devices.poll()
        self.assertEqual('available', self.states()[dirty])

    def test_port_passes_over_a_card_that_was_borrowed_since_the_audit(self):
        self.start(kind='PF', count=2)
        pools = self.computes['compute1'].manager.rt.pci_tracker.stats.pools
        borrowed = pools[0]['address']
        self.machine.unplug(borrowed)
        self.observer.data_of[borrowed] = 'a server elsewhere'
        self.hardware(kind='PF', count=2)

        server = self.boot_with_port()

        self.assertEqual([], self.observer.leaks)
        (given,) = self.devices_of(server)
        self.assertEqual(
            {borrowed: 'quarantined', given: 'in-use'}, self.states()
        )

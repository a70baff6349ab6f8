"""The system tests that depend on the datapath, on the kernel's."""

from cloud_sandbox import process
from cloud_sandbox.lab import vm
from tests.system.neutron_ovs_ext import base
from tests.system.neutron_ovs_ext import test_forwarding
from tests.system.neutron_ovs_ext import test_hybrid
from tests.system.neutron_ovs_ext import test_identity
from tests.system.neutron_ovs_ext import test_routes


class KernelHybridTest(test_hybrid.HybridTest):
    """Here the firewall and the switch share the kernel's conntrack."""

    HOST = vm.VirtualHost


class KernelDatapathTest(
    test_routes.RoutesTest,
    test_identity.AddressesTest,
    test_forwarding.ForwardingTest,
):
    HOST = vm.VirtualHost

    def test_requests_go_through_the_kernel_module(self):
        guest = self.boot()
        self.assert_served(guest, base.V6)

        flows = self.host.run(
            'ovs-appctl', 'dpctl/dump-flows', 'system@ovs-system'
        )

        self.assertIn('nat(src=fe80:ffff:a9fe:a9fe::', flows)

    def test_host_sees_that_a_daemon_has_gone(self):
        self.host.spawn('true')
        pid = self.host.pids['true']
        process.wait_until(
            lambda: pid not in self.host.run('ls', '/proc').split(), 'it ends'
        )
        self.assertFalse(self.host.is_running('true'))

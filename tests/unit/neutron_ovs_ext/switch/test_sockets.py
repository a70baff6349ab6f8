import unittest
from unittest import mock

from neutron_ovs_ext.switch import kernel
from neutron_ovs_ext.switch import sockets
from tests.unit.neutron_ovs_ext import samples

# As the ss of iproute2 6.1 prints them.
CONNECTIONS = """\
ESTAB      0 0   240.0.0.1%tap-meta:16925 240.0.0.5:40000
FIN-WAIT-1 0 513 [fe80::a9fe:a9fe]%tap-meta:16925 [fe80:ffff:a9fe:a9fe::1a]:80
ESTAB      0 0   240.0.0.1%tap-meta:16925 240.0.0.1:51000
"""


class ConnectedTest(unittest.TestCase):
    def test_peers_of_both_ip_versions_are_found_but_not_the_host(self):
        with mock.patch.object(
            kernel, 'run_as_root', return_value=CONNECTIONS
        ):
            found = sockets.connected(samples.RANGE)

        self.assertEqual({5, 0x1A}, {address.slot for address in found})

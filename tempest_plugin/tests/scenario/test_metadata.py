"""A real guest fetches its metadata."""

import json

from tempest import config
from tempest.lib import decorators
from tempest.lib.common.utils import test_utils

from tempest_plugin.tests.scenario import base

CONF = config.CONF
_PATH = '/openstack/latest/meta_data.json'


class TestDistributedMetadata(base.GuestScenario):
    feature = 'distributed_metadata'

    @decorators.idempotent_id('6f0c7f0e-3a55-4c3b-9d0e-51d1a2f6b7c1')
    def test_guest_gets_its_own_metadata_over_both_ip_versions(self) -> None:
        server, guest = self.boot()
        route = guest.exec_command('ip route show').split()
        nic = route[route.index('dev') + 1]

        # A guest can answer SSH before duplicate address detection ends.
        def has_link_local_address() -> bool:
            addresses = guest.exec_command(f'ip -6 addr show dev {nic}')
            return any(
                'fe80:' in line and 'tentative' not in line
                for line in addresses.splitlines()
            )

        self.assertTrue(
            test_utils.call_until_true(
                has_link_local_address, CONF.validation.ssh_timeout, 1
            ),
            f'{nic} has no usable link-local address.',
        )

        for host in ('169.254.169.254', f'[fe80::a9fe:a9fe%{nic}]'):
            answer = guest.exec_command(f"curl -gsS 'http://{host}{_PATH}'")
            self.assertEqual(server['id'], json.loads(answer)['uuid'], host)

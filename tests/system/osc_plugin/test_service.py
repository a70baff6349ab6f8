"""The list of services, from the real ones."""

import json
import os
import unittest

from openstack import config

from cloud_sandbox import catalog
from cloud_sandbox import process
from cloud_sandbox import supervisor
from outfitter import parts
from tests import helpers

CLEANER = 'outfitter-device-cleaner'


def listed():
    result = helpers.attempt(
        'openstack', 'outfitter', 'service', 'list', '--check', '-f', 'json'
    )
    assert not result.stderr, result.stderr
    return result.returncode, json.loads(result.stdout)


def check_with(**variables):
    """Run the check as after an openrc file, which lists no regions."""
    auth = config.get_cloud_region(cloud='admin').get_auth_args()
    return helpers.attempt(
        *('openstack', 'outfitter', 'service', 'list', '--check'),
        *('-f', 'value', '-c', 'Binary'),
        env=os.environ
        | {'OS_CLOUD': ''}
        | {f'OS_{name.upper()}': value for name, value in auth.items()}
        | variables,
    )


class ServiceListTest(unittest.TestCase):
    def test_misspelt_region_fails_the_check(self):
        result = check_with(OS_REGION_NAME='RegionOen')
        self.assertEqual((1, ''), (result.returncode, result.stdout))
        self.assertIn("Check the region's name.", result.stderr)

    def test_api_that_is_down_fails_the_check_and_others_are_listed(self):
        result = check_with(
            OS_BAREMETAL_ENDPOINT_OVERRIDE='http://127.0.0.1:9'
        )
        self.assertEqual(1, result.returncode)
        self.assertIn('nova-compute', result.stdout)
        self.assertIn('The baremetal hosts are not listed', result.stderr)

    def test_each_part_is_listed_and_a_dead_cleaner_fails_the_check(self):
        process.wait_until(
            lambda: {row['Version'] for row in listed()[1]} == {parts.VERSION},
            'every service has reported its version',
        )
        status, rows = listed()
        self.assertEqual((0, {'ok'}), (status, {r['Status'] for r in rows}))
        self.assertEqual(
            {
                ('ironic-conductor', 'deploy_templates'),
                ('neutron-openvswitch-agent', 'distributed_metadata'),
                ('nova-compute', 'device_tags'),
                ('nova-compute', 'one-time-use_devices'),
                (CLEANER, 'one-time-use_devices'),
            },
            {
                (row['Binary'], name)
                for row in rows
                for name in row['Features']
            },
        )

        services = supervisor.Supervisor(init_pid=1)
        services.stop('device-cleaner')
        self.addCleanup(services.start, ['device-cleaner'])
        status, rows = listed()
        self.assertEqual(
            (1, [(catalog.PCI_HOST, CLEANER)]),
            (
                status,
                [(r['Host'], r['Binary']) for r in rows if not r['Alive']],
            ),
        )

"""The list of services, from the real ones."""

import json
import unittest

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


class ServiceListTest(unittest.TestCase):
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

"""The real ``openstack`` command against the real Nova."""

import unittest
import uuid

import openstack

from osc_plugin import resources
from tests import helpers


class FlavorSetTest(unittest.TestCase):
    def setUp(self):
        self.cloud = self.enterContext(openstack.connect(cloud='admin'))
        self.flavor = self.cloud.create_flavor(uuid.uuid4().hex, 64, 1, 1)
        self.addCleanup(self.cloud.compute.delete_flavor, self.flavor)
        self.cloud.set_flavor_specs(self.flavor.id, {'old': 'spec'})

    def replace_specs(self, spec):
        result = helpers.attempt(
            *('openstack', 'flavor', 'set', self.flavor.name, '--no-property'),
            *('--property', spec, '--validation', 'strict'),
        )
        stored = self.cloud.compute.fetch_flavor_extra_specs(self.flavor)
        return result.returncode, result.stderr, stored.extra_specs

    def test_accepted_specs_replace_the_old_ones(self):
        self.assertEqual(
            (0, '', {'hw:cpu_policy': 'shared'}),
            self.replace_specs('hw:cpu_policy=shared'),
        )

    def test_refusal_keeps_the_old_specs(self):
        status, message, stored = self.replace_specs('hw:cpu_policy=sharde')
        self.assertEqual((1, {'old': 'spec'}), (status, stored))
        self.assertIn("Did you mean 'shared'?", message)

    def test_programs_can_tell_which_services_run_the_plugin(self):
        for proxy in (self.cloud.compute, self.cloud.baremetal):
            found = resources.Versions.discover(proxy)
            self.assertEqual('1.0', found.min_version)
        self.assertIsNone(resources.Versions.discover(self.cloud.placement))

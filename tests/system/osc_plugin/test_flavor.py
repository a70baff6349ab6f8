"""The real ``openstack`` command against the real Nova."""

import csv
import json
import sys
import unittest
import uuid

import openstack

from osc_plugin import base
from tests import helpers

# The CLI, for which every run is long enough to report its progress.
REPORT_PROGRESS_AT_ONCE = """
import sys
from openstackclient import shell
from osc_plugin.v1 import common
common._PROGRESS_INTERVAL = -1
sys.exit(shell.main(sys.argv[1:]))
"""


def flavor(*words, **options):
    return helpers.attempt('openstack', 'flavor', *words, **options)


class FlavorCreateTest(unittest.TestCase):
    def setUp(self):
        self.cloud = self.enterContext(openstack.connect(cloud='admin'))
        self.name = f'={uuid.uuid4().hex}'
        self.addCleanup(self.cloud.delete_flavor, self.name)

    def create(self, *specs, options=()):
        words = [f'--property={spec}' for spec in specs]
        return flavor('create', self.name, '-f', 'json', *words, *options)

    def test_refusal_names_every_problem_and_leaves_no_flavor(self):
        result = self.create('hw:cpu_policy=dedicatd', 'hw:mem_page_size=1G')

        self.assertEqual((1, ''), (result.returncode, result.stdout))
        self.assertRegex(result.stderr, "'dedicated'.\n.*'1GB'.\n$")
        self.assertIsNone(self.cloud.get_flavor(self.name))

    def test_warnings_are_shown_and_an_audit_finds_what_was_let_through(self):
        specs = {
            'hide_hypervisor_id': 'true',
            'hw:numa_nodes': '2',
            'hw:cpu_polcy': 'shared',
        }
        result = self.create(
            *map('='.join, specs.items()), options=['--validation=permissive']
        )
        self.assertEqual(specs, json.loads(result.stdout)['properties'])
        self.assertEqual(specs, self.cloud.get_flavor(self.name).extra_specs)
        self.assertEqual(3, result.stderr.count('Warning: '), result.stderr)

        audit = flavor('validate', '--all', '-f', 'csv')
        self.assertEqual(1, audit.returncode)
        self.assertEqual(
            {
                'hide_hypervisor_id': 'warning',
                'hw:numa_nodes': 'advice',
                'hw:cpu_polcy': 'error',
            },
            {
                row['Key']: row['Severity']
                for row in csv.DictReader(audit.stdout.splitlines())
                if row['Flavor'] == f"'{self.name}"
            },
        )

        shown = flavor('show', self.name, '-f', 'yaml').stdout
        audit = flavor(
            *('validate', '--file=-', '--validation=permissive', '-f', 'json'),
            input=shown,
        )
        self.assertEqual(
            (0, 3), (audit.returncode, len(json.loads(audit.stdout)))
        )

        self.assertEqual('1 flavor checked.\n', audit.stderr)
        audit = flavor(
            *('validate', self.name, '--validation=permissive'),
            '--fail-on=unbootable',
        )
        self.assertEqual(1, audit.returncode, audit.stderr)

        # An old fault is no reason to refuse another spec.
        result = flavor(
            'set', self.name, '--property=hw:pmu=true', '--validation=strict'
        )
        self.assertEqual(0, result.returncode, result.stderr)
        self.assertIn('Warning: hw:cpu_polcy', result.stderr)

    def test_progress_of_an_audit_stays_out_of_its_result(self):
        flavors = [{'name': name, 'ram': 64, 'vcpus': 1} for name in 'ab']
        result = helpers.attempt(
            *(sys.executable, '-c', REPORT_PROGRESS_AT_ONCE),
            *('flavor', 'validate', '--file=-', '-f', 'json'),
            input=json.dumps(flavors),
        )
        self.assertEqual(0, result.returncode, result.stderr)
        self.assertIn('1 of 2 flavors done\n', result.stderr)
        self.assertEqual([], json.loads(result.stdout))

    def test_bad_value_that_a_files_flavors_share_is_found_in_each(self):
        shared = {
            'properties': {'hw:mem_page_size': '1G'},
            'sizes': {name: {'ram': 1024, 'vcpus': 1} for name in 'ab'},
        }
        result = flavor(
            'validate', '--file=-', '-f', 'json', input=json.dumps(shared)
        )
        self.assertEqual(1, result.returncode, result.stderr)
        self.assertEqual(
            [(name, 'hw:mem_page_size', 'error') for name in 'ab'],
            [
                (row['Flavor'], row['Key'], row['Severity'])
                for row in json.loads(result.stdout)
            ],
        )

    def test_explanation_is_the_schedulers_and_sets_the_exit_status(self):
        self.create('resources:CUSTOM_NVMEE=1')
        result = flavor(
            *('explain', self.name, '--image=metal', '--project=admin'),
            *('-f', 'json'),
        )
        shown = json.loads(result.stdout)
        self.assertEqual((1, 'never'), (result.returncode, shown['verdict']))
        self.assertIn('SimulatedHostFilter', shown['host_filters'])
        (reason,) = shown['reasons']
        self.assertEqual('Did you mean CUSTOM_NVME?', reason['fix'])

    def test_file_with_no_flavor_is_an_error(self):
        result = flavor('validate', '--file=-', input='users: [a, b]')
        self.assertEqual(1, result.returncode)
        self.assertIn('no flavor was found', result.stderr)

    def test_definitions_are_listed_and_shown(self):
        command = ('openstack', 'extra', 'spec')
        self.assertEqual(
            'resources{group}:VCPU\n',
            helpers.run(
                *(*command, 'list', '--prefix=resources:VC'),
                *('-f', 'value', '-c', 'Name'),
            ),
        )
        shown = helpers.run(*command, 'show', 'hw:numa_mem.0', '-f', 'json')
        self.assertEqual(['libvirt'], json.loads(shown)['drivers'])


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

    def test_refused_description_keeps_the_old_specs(self):
        result = flavor(
            *('set', self.flavor.name, '--no-property', '--property=hw:pmu=1'),
            *('--description=new', '--os-compute-api-version=2.54'),
        )
        stored = self.cloud.compute.fetch_flavor_extra_specs(self.flavor)
        self.assertEqual(
            (1, {'old': 'spec'}), (result.returncode, stored.extra_specs)
        )

    def test_programs_can_tell_which_services_run_the_plugin(self):
        for proxy in (self.cloud.compute, self.cloud.baremetal):
            found = base.Versions.discover(proxy)
            self.assertEqual('1.0', found.min_version)
        self.assertIsNone(base.Versions.discover(self.cloud.placement))

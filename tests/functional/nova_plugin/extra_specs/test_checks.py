"""Whole flavors are checked, however large, and with any image."""

import json

import fixtures

from osc_plugin import base
from osc_plugin import extra_specs
from tests import clients
from tests.functional.nova_plugin.extra_specs import mixed_cloud


class ChecksTest(mixed_cloud.CloudTestCase):
    def check(self, *flavors, **options):
        return list(extra_specs.check_flavors(self.nova, flavors, **options))

    def test_flavor_too_large_for_a_request_is_checked_like_any_other(self):
        self.flags(group='outfitter', extra_spec_prefixes=['site:'])
        long = {f'site:{number:0250}': 'é' * 255 for number in range(254)}
        faults = {'hww:pmu': 'true', 'hw:numa_nodes': '2'}
        small = {'vcpus': 1, 'ram': 512, 'extra_specs': faults}
        many = {f'site:{number}': '' for number in range(600)}
        expected, *others = self.check(
            small,
            small | {'extra_specs': long | faults},
            small | {'extra_specs': many | faults},
            small,
        )
        self.assertEqual(2, len(expected))
        for findings in others:
            self.assertEqual(set(expected), set(findings))

    def test_request_has_few_suggestions_and_the_sdk_loses_none(self):
        flavors = [
            {
                'extra_specs': {
                    f'traits:CUSTOM_{flavor}_{key}': 'required'
                    for key in range(200)
                }
            }
            for flavor in range(2)
        ]
        answer = base.send(
            *(self.nova, '/flavor-checks', 'POST'),
            version='1.3',
            json={'flavors': flavors},
        ).json()
        fixes = [
            finding['fix']
            for flavor in answer['flavors']
            for finding in flavor['findings']
        ]
        self.assertEqual((400, 144), (len(fixes), fixes.count(None)))
        for findings in self.check(*flavors):
            self.assertEqual(200, sum(bool(found.fix) for found in findings))

    def test_image_can_save_a_flavor_or_spoil_it(self):
        flavor = {
            'vcpus': 2,
            'ram': 512,
            'extra_specs': {'hw:cpu_thread_policy': 'isolate', 'hw:pmu': 'no'},
        }
        for image, expected in (
            ({}, ['hw:cpu_thread_policy']),
            ({'hw_cpu_policy': 'dedicated'}, []),
            (
                {
                    'hw_cpu_policy': 'dedicated',
                    'hw_pmu': 'yes',
                    'min_ram': 600,
                },
                ['hw:pmu', 'ram'],
            ),
        ):
            (findings,) = self.check(flavor, image_id=self.image(**image))
            self.assertEqual(
                [(key, 'advice', True) for key in expected],
                [
                    (found.key, found.severity, found.unbootable)
                    for found in findings
                ],
            )

    def test_rows_of_a_file_have_lines_and_a_template_hides_nothing(self):
        path = self.useFixture(fixtures.TempDir()).join('flavors.yaml')
        with open(path, 'w') as file:
            file.write(
                '- name: a\n  ram: "{{ ram }}"\n  vcpus: 3\n  extra_specs:\n'
                '    hw:numa_nodes: 2\n    hww:pmu: "{{ pmu }}"\n'
            )
        rows = clients.run_command(
            'flavor validate', '--file', path, '-f', 'json', compute=self.nova
        )
        self.assertEqual(
            [
                (6, 'hww:pmu', 'error'),
                (5, 'hw:numa_nodes', 'advice'),
                (2, 'ram', 'unchecked'),
                (6, 'hww:pmu', 'unchecked'),
            ],
            [
                (row['Line'], row['Key'], row['Severity'])
                for row in json.loads(rows)
            ],
        )

    def test_definitions_come_in_pages(self):
        def names():
            return [
                spec.name for spec in extra_specs.ExtraSpec.list(self.nova)
            ]

        whole = names()
        self.flags(group='api', max_limit=200)
        page = base.send(
            self.nova, '/extra-specs', 'GET', version='1.5'
        ).json()
        self.assertEqual(200, len(page['extra_specs']))
        self.assertEqual(whole, names())
        unpaged = self.request(
            'GET', '/extra-specs', X_Outfitter_API_Version='1.3'
        )
        self.assertEqual(len(whole), len(unpaged.json()['extra_specs']))

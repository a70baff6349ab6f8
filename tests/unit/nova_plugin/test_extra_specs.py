import unittest

from nova.api.validation.extra_specs import validators

from nova_plugin.extra_specs import checks
from nova_plugin.extra_specs import registry

UNKNOWN = {'hww:cpu_policy': 'dedicated'}
BAD = {'hw:cpu_policy': 'dedicatd'}


class CheckTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        validators.load_validators()

    def check(self, mode, specs):
        return checks.check(
            specs, checks.Mode(mode), registry.Registry(validators.VALIDATORS)
        )

    def test_each_mode_refuses_what_it_should(self):
        for mode, errors, warnings in (
            ('strict', [*UNKNOWN, *BAD], []),
            ('permissive', [*BAD], [*UNKNOWN]),
            ('off', [], []),
        ):
            verdict = self.check(mode, UNKNOWN | BAD)
            self.assertEqual(errors, [x.key for x in verdict.errors])
            self.assertEqual(warnings, [x.key for x in verdict.warnings])

    def test_findings_suggest_the_nearest_key_or_value(self):
        errors = self.check('strict', UNKNOWN | BAD).errors
        self.assertEqual(
            ['hw:cpu_policy', 'dedicated'], [x.suggestion for x in errors]
        )

    def test_nothing_is_suggested_for_a_key_unlike_any(self):
        (error,) = self.check('strict', {'colour': 'blue'}).errors
        self.assertEqual('colour: this is not a known extra spec.', str(error))

    def test_patterns_and_json_numbers_pass(self):
        specs = {'hw:numa_cpus.0': '0-3', 'resources:VCPU': 2}
        self.assertEqual([], self.check('strict', specs).errors)

"""Loading an operator's definitions from entry points."""

import sys
from unittest import mock

from stevedore import extension

from nova_plugin.extra_specs import registry
from nova_plugin.extra_specs import sources
from tests.unit.nova_plugin.extra_specs import base

THEIRS = """
from nova.api.validation.extra_specs import base

def define(name, **parameter):
    return base.ExtraSpecValidator(
        name, 'Theirs.', {'type': int, 'max': 3},
        parameters=[{'name': 'x', **parameter}] if parameter else [],
    )

def register():
    return [
        *map(define, ['old:key', 'hw:cpu_policy', 'resources:VCPU']),
        define('capabilities:rack'),
        define('hw:{x}', pattern='.+'),
    ]

NOT_DEFINITIONS = [define('half:key'), 'a text']
BAD_PATTERN = [define('bad:{x}', pattern='(')]
"""


class SourcesTest(base.SiteTestCase):
    def load(self):
        self.addCleanup(sys.modules.pop, 'theirs', None)
        with (
            mock.patch.object(sys, 'path', [*self.path, *sys.path]),
            mock.patch.object(
                extension.ExtensionManager, 'ENTRY_POINT_CACHE', {}
            ),
        ):
            loaded = sources.load.__wrapped__()
        return registry.Registry(loaded.definitions), loaded.problems

    def test_sample_package_defines_its_specs(self):
        known, problems = self.load()
        self.assertEqual([], problems)
        self.assertEqual((), known.examine('site:tier', 'gold'))
        for key, value, fix in (
            ('site:tier', 'golf', "Did you mean 'gold'?"),
            ('site_tier', 'gold', "Did you mean 'site:tier'?"),
            ('site:gold', 'true', "Use 'site:tier'."),
        ):
            self.assertEqual(
                [fix], [finding.fix for finding in known.examine(key, value)]
            )

    def test_operators_rank_below_nova_and_a_broken_one_is_named(self):
        (self.folder / 'theirs.py').write_text(THEIRS)
        (self.folder / 'asserts.py').write_text('assert False')
        broken = {
            'absent': 'no_such_module:LIST',
            'asserts': 'asserts:LIST',
            'mixed': 'theirs:NOT_DEFINITIONS',
            'pattern': 'theirs:BAD_PATTERN',
        }
        self.install(
            'theirs',
            {sources.NOVA_GROUP: {'a': 'theirs'}, sources.GROUP: broken},
        )

        known, problems = self.load()

        for key, source in {
            'old:key': 'a',
            'hw:new': 'a',
            'capabilities:rack': 'a',
            'hw:cpu_policy': 'nova',
            'hw:numa_cpus.0': 'nova',
            'resources:VCPU': 'nova',
            'site:tier': 'site',
        }.items():
            self.assertEqual(source, known.find(key).source, key)
        self.assertIsNone(known.find('half:key'))
        for problem, point in zip(problems, broken.items(), strict=True):
            self.assertIn(' = '.join(point), problem)
        result = self.attempt('outfitter-metadefs', self.folder / 'out')
        self.assertEqual(1, result.returncode)
        self.assertIn('absent = no_such_module', result.stderr)

    def test_debug_log_says_why_a_definition_does_not_apply(self):
        (self.folder / 'theirs.py').write_text(THEIRS)
        self.install('theirs', {sources.NOVA_GROUP: {'acme': 'theirs'}})

        with self.assertLogs(sources.__name__, 'DEBUG') as log:
            known, _ = self.load()

        self.assertEqual(
            [
                'Ignoring the definition of hw:cpu_policy from acme, because '
                'nova has already defined it.'
            ],
            [record.getMessage() for record in log.records],
        )
        self.assertEqual(
            'is checked by the definition resources{group}:VCPU from nova, '
            'which outranks resources:VCPU from acme',
            known.explain('resources:VCPU'),
        )

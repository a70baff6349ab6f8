"""The rules that let one build run on several releases of OpenStack."""

import ast
import re
import unittest

from ironic_plugin import upstream as ironic_upstream
from outfitter import releases
import tests
from tools import run_checks

# These read the table itself, for a refusal or a report.
_SHARED = (
    'outfitter/releases.py',
    'outfitter/upstream.py',
    'outfitter/status',
)


def sources(*packages):
    for package in packages:
        for path in sorted((tests.ROOT / package).rglob('*.py')):
            yield str(path.relative_to(tests.ROOT)), path.read_text()


class ReleasesTest(unittest.TestCase):
    def test_only_compat_modules_ask_for_a_release(self):
        packages = {
            path.parent.name for path in tests.ROOT.glob('*/__init__.py')
        }
        self.assertEqual(
            [],
            [
                name
                for name, text in sources(*packages - {'tests'})
                if 'import releases' in text
                and not name.endswith('/compat.py')
                and not name.startswith(_SHARED)
            ],
        )

    def test_every_older_release_has_pins_and_is_tested(self):
        older = set(releases.VERSIONS) - {releases.NEWEST}
        self.assertEqual(older, set(run_checks.OLDER_RELEASES))
        for release, versions in releases.VERSIONS.items():
            suffix = f'-{release}' * (release in older)
            pins = (tests.ROOT / f'constraints{suffix}.txt').read_text()
            for service, major in versions.items():
                self.assertIn(f'\n{service}=={major}.', pins)

    def test_manual_has_the_table_of_versions(self):
        manual = (tests.ROOT / 'doc/source/releases.rst').read_text()
        for service in releases.VERSIONS[releases.NEWEST]:
            (row,) = re.findall(
                rf'^{service} +([\d ]+)$', manual, re.MULTILINE
            )
            self.assertEqual(
                [versions[service] for versions in releases.VERSIONS.values()],
                list(map(int, row.split())),
            )

    def test_every_function_of_ironics_that_is_replaced_is_a_hook(self):
        replaced = {
            target.attr
            for _, text in sources('ironic_plugin')
            for function in ast.parse(text).body
            if getattr(function, 'name', None) == 'install'
            for node in ast.walk(function)
            for target in getattr(node, 'targets', ())
            if isinstance(target, ast.Attribute)
        }
        hooks = {
            hook
            for contract in (ironic_upstream.API, ironic_upstream.CONDUCTOR)
            for names in contract.hooks.values()
            for hook in names.split()
        }
        self.assertIn('start_deploy', replaced)
        # These are objects, or exist only in later releases.
        others = {'indirection_api', 'states'}
        if not releases.at_least('ironic', releases.NEWEST):
            others |= {'log_step_flow_history', 'validate_user_steps_policy'}
        self.assertEqual(set(), replaced - hooks - others)

"""The rules on imports that ``.importlinter`` does not hold."""

import ast
import re
import sys
import unittest

import tests

SERVICES = {'cinder', 'ironic', 'neutron', 'neutron_lib', 'nova', 'placement'}
PRODUCTS = {
    'guest_udev': set(),
    'ironic_plugin': {'ironic', 'outfitter'},
    'neutron_ovs_ext': {'neutron', 'neutron_lib', 'outfitter'},
    'nova_plugin': {'guest_udev', 'nova', 'outfitter'},
    'osc_plugin': {'guest_udev', 'outfitter'},
    'outfitter': set(),
    'tempest_plugin': set(),
}


def names_imported_by(*paths):
    names = set()
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names.update(
                    f'{node.module}.{alias.name}' for alias in node.names
                )
    return names


def imported_by(*paths):
    return {name.partition('.')[0] for name in names_imported_by(*paths)}


class ImportTest(unittest.TestCase):
    def test_each_package_imports_its_own_service_and_no_other(self):
        guarded = {'cloud_sandbox', *SERVICES, *PRODUCTS}
        for package, allowed in PRODUCTS.items():
            found = imported_by(*(tests.ROOT / package).rglob('*.py'))
            self.assertEqual(allowed, found & guarded - {package}, package)

    def test_tempest_plugin_takes_only_tempests_stable_interfaces(self):
        found = names_imported_by(*tests.ROOT.glob('tempest_plugin/**/*.py'))
        self.assertEqual(
            {
                'tempest.config',
                'tempest.scenario.manager',
                'tempest.test_discover.plugins',
            },
            {name for name in found if re.match(r'tempest\.(?!lib\.)', name)},
        )

    def test_guest_tool_needs_only_the_standard_library_of_python_3_9(self):
        files = list((tests.ROOT / 'guest_udev').glob('*.py'))
        self.assertEqual(
            {'guest_udev'}, imported_by(*files) - sys.stdlib_module_names
        )
        for file in files:
            ast.parse(file.read_text(), feature_version=(3, 9))

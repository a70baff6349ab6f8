"""Which package may import which."""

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
    'nova_plugin': {'nova', 'outfitter'},
    'osc_plugin': {'guest_udev'},
    'outfitter': set(),
    'tempest_plugin': set(),
}
LOGIC = (
    'ironic_plugin/aliases.py',
    'ironic_plugin/merging.py',
    'ironic_plugin/planning.py',
    'ironic_plugin/raid.py',
    'ironic_plugin/rules.py',
    'ironic_plugin/support.py',
    'neutron_ovs_ext/addresses.py',
    'neutron_ovs_ext/flows.py',
    'neutron_ovs_ext/guests.py',
    'neutron_ovs_ext/proxy/config.py',
    'neutron_ovs_ext/records.py',
    'neutron_ovs_ext/upgrade_check.py',
    'nova_plugin/device_tags/addresses.py',
    'nova_plugin/device_tags/devices.py',
    'nova_plugin/device_tags/document.py',
    'nova_plugin/device_tags/domain.py',
    'nova_plugin/device_tags/inventory.py',
    'nova_plugin/extra_specs/checks.py',
    'nova_plugin/extra_specs/definitions.py',
    'nova_plugin/extra_specs/rules.py',
    'nova_plugin/extra_specs/suggestions.py',
    'nova_plugin/one_time_use/identity.py',
    'nova_plugin/one_time_use/keeper.py',
    'nova_plugin/one_time_use/ledger.py',
    'nova_plugin/one_time_use/records.py',
    'nova_plugin/upgrade_check.py',
    'outfitter/status/cmd.py',
)


def names_imported_by(*paths):
    names = set()
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names.update(f'{node.module}.{x.name}' for x in node.names)
    return names


def imported_by(*paths):
    return {x.partition('.')[0] for x in names_imported_by(*paths)}


def reached_from(path, seen):
    """Return what a module imports, itself or through our own modules."""
    for name in names_imported_by(path) - seen:
        seen.add(name)
        for module in (name, name.rpartition('.')[0]):
            source = tests.ROOT / f'{module.replace(".", "/")}.py'
            if source.is_file():
                reached_from(source, seen)
    return {x.partition('.')[0] for x in seen}


class ImportTest(unittest.TestCase):
    def test_each_package_imports_its_own_service_and_no_other(self):
        guarded = {'cloud_sandbox', *SERVICES, *PRODUCTS}
        for package, allowed in PRODUCTS.items():
            found = imported_by(*(tests.ROOT / package).rglob('*.py'))
            self.assertEqual(allowed, found & guarded - {package}, package)

    def test_logic_imports_no_service(self):
        for name in LOGIC:
            found = reached_from(tests.ROOT / name, set())
            self.assertEqual(set(), found & SERVICES, name)

    def test_tempest_plugin_takes_only_tempests_stable_interfaces(self):
        found = names_imported_by(*tests.ROOT.glob('tempest_plugin/**/*.py'))
        self.assertEqual(
            {
                'tempest.config',
                'tempest.scenario.manager',
                'tempest.test_discover.plugins',
            },
            {x for x in found if re.match(r'tempest\.(?!lib\.)', x)},
        )

    def test_guest_tool_needs_only_the_standard_library_of_python_3_9(self):
        files = list((tests.ROOT / 'guest_udev').glob('*.py'))
        self.assertEqual(
            {'guest_udev'}, imported_by(*files) - sys.stdlib_module_names
        )
        for file in files:
            ast.parse(file.read_text(), feature_version=(3, 9))

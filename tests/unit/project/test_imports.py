"""Which package may import which."""

import ast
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
)


def imported_by(*paths):
    names = set()
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names.add(node.module)
    return {name.partition('.')[0] for name in names}


class ImportTest(unittest.TestCase):
    def test_each_package_imports_its_own_service_and_no_other(self):
        guarded = {'cloud_sandbox', *SERVICES, *PRODUCTS}
        for package, allowed in PRODUCTS.items():
            found = imported_by(*(tests.ROOT / package).rglob('*.py'))
            self.assertEqual(allowed, found & guarded - {package}, package)

    def test_logic_imports_no_service(self):
        for name in LOGIC:
            found = imported_by(tests.ROOT / name)
            self.assertEqual(set(), found & SERVICES, name)

    def test_guest_tool_needs_only_the_standard_library_of_python_3_9(self):
        files = list((tests.ROOT / 'guest_udev').glob('*.py'))
        self.assertEqual(
            {'guest_udev'}, imported_by(*files) - sys.stdlib_module_names
        )
        for file in files:
            ast.parse(file.read_text(), feature_version=(3, 9))

import re
import unittest

from nova.api.validation.extra_specs import validators

from nova_plugin.extra_specs import checks
from nova_plugin.extra_specs import corrections
from nova_plugin.extra_specs import definitions
from nova_plugin.extra_specs import registry
from nova_plugin.extra_specs import sources
from outfitter.flavor_files import spec_names

REGISTRY = registry.Registry(sources.load().definitions)


class RegistryTest(unittest.TestCase):
    def test_novas_specs_and_every_required_spec_are_defined(self):
        names = {definition.name for definition in REGISTRY.definitions}
        self.assertLessEqual(set(validators.VALIDATORS), names)
        for definition in REGISTRY.definitions:
            for other in definition.requires:
                self.assertIn(other, names)
            self.assertEqual(
                definition.deprecated, bool(definition.replacement)
            )

    def test_reader_of_flavor_files_recognizes_every_definition(self):
        keys = [
            re.sub(r'\{\w+\}', 'A', definition.name)
            for definition in REGISTRY.definitions
            # A capability with no namespace can have any name.
            if not definition.name.startswith('{')
        ]
        self.assertEqual(
            [], [key for key in keys if not spec_names.is_extra_spec(key)]
        )

    def test_our_definitions_are_not_registered_with_nova(self):
        self.assertEqual(set(), validators.NAMESPACES & {'scs', 'outfitter'})

    def test_spec_that_works_has_no_finding(self):
        for key, value in (
            ('hw:maxphysaddr_mode', 'passthrough'),
            ('hw:maxphysaddr_bits', '46'),
            ('capabilities:boot_mode', 'uefi'),
            ('capabilities:secure_boot', 'true'),
            ('capabilities:disk_label', 'gpt'),
            ('capabilities:rack', '<or> a <or> b'),
            ('os:secure_boot', 'optional'),
            ('capabilities:nic:speed', '25'),
            ('capabilities:stats:gpu-model', 'a'),
            ('hw:numa_cpus.0', '0, 2 - 3'),
            ('hw:cpu_realtime_mask', '^0'),
            ('quota:cpu_limit', '-1'),
            ('resources_gpu:VGPU', '0'),
            ('trait1:CUSTOM_X', 'forbidden'),
            ('scs:name-v2', 'SCS-2V-4-20s'),
            ('scs:disk0-type', 'ssd'),
            ('outfitter:list_untagged_devices', 'true'),
        ):
            self.assertEqual((), REGISTRY.examine(key, value))

    def test_bad_value_is_answered_with_the_one_that_was_meant(self):
        for key, value, meant in (
            ('hw:cpu_policy', 'dedicatd', 'dedicated'),
            ('hw:cpu_policy', 'Shared', 'shared'),
            ('hw:cpu_policy', 'pinned', None),
            ('hw:mem_page_size', '1G', '1GB'),
            ('hw:mem_page_size', '2 mb', '2MB'),
            ('hw:mem_page_size', '1Gi', '1GiB'),
            ('hw:mem_page_size', '0', None),
            ('hw:cpu_dedicated_mask', '0,^3-1', '0,^1-3'),
            ('hw:cpu_dedicated_mask', '1-2-3', None),
            ('hw:numa_cpus.0', '0 1', '0,1'),
            ('hw:numa_cpus.0', '0-99999999999', None),
            ('hw:numa_nodes', '02', '2'),
            ('hw:pmu', 'enabled', 'true'),
            ('hw:tpm_version', '2', '2.0'),
            ('pci_passthrough:alias', 'a,b:1', 'a:1,b:1'),
            ('pci_passthrough:alias', 'a=2', 'a:2'),
            ('pci_passthrough:alias', 'a 2', 'a:2'),
            ('hw:pmem', 'SMALL:2', None),
            ('trait:CUSTOM_X', 'not required', None),
            ('resources:VCPU', '-1', None),
            ('scs:cpu-type', 'shared_core', 'shared-core'),
        ):
            (finding,) = REGISTRY.examine(key, value)
            self.assertEqual(
                (checks.Kind.BAD_VALUE, meant and f'Did you mean {meant!r}?'),
                (finding.kind, finding.fix),
                value,
            )

    def test_unknown_key_is_answered_with_the_one_that_was_meant(self):
        for meant, typos in {
            'hw:cpu_policy': 'hww:cpu_policy HW:cpu_policy hw_cpu_policy '
            'hw.cpu-policy cpu_policy hw:cpu_pollllicy hw::CPU_POLICY',
            'hw:numa_cpus.0': 'hw:numa_cpusX0 hw:numa_cpus',
            'hw:numa_cpus.3': 'hw_numa_cpus.3 hw:numa_cpu.3 hw:numa_cpus.03',
            'hw_rng:allowed': 'hw:rng_allowed hw_rng_allowed',
            'resources:CUSTOM_A_B': 'resource:CUSTOM_A_B resources:custom_a-b '
            'resources:A_B',
            'resources1:VCPU': 'resource1:VCPU Resources1:vcpu',
            'trait:CUSTOM_X': 'traits:CUSTOM_X',
            'trait:HW_CPU_X86_AVX2': 'trait:HW_CPU_X86_AVX22 trait:avx2',
            'trait1:CUSTOM_X': 'traits1:CUSTOM_X',
            'resources:VCPU': 'resources:VPCU resources:cpu',
            'resources:MEMORY_MB': 'resources:RAM',
            'capabilities:cpu_info:arch': 'capabilities:cpu_inf:arch',
            'capabilities:hypervisor_type': 'capabilities:hypervisor_typ',
            'aggregate_instance_extra_specs:ssd': (
                'aggregate_instance_extra_spec:ssd'
            ),
            'pci_passthrough:alias': 'pci:alias',
            'scs:name-v2': 'scs:name_v2',
            None: 'colour catalog:alias hw:numa_mempolicy hw:cpu_model',
        }.items():
            for key in typos.split():
                (finding,) = REGISTRY.examine(key, '1')
                self.assertEqual(
                    (
                        checks.Kind.UNKNOWN_KEY,
                        meant and f'Did you mean {meant!r}?',
                    ),
                    (finding.kind, finding.fix),
                    key,
                )

    def test_discouraged_spec_is_only_a_warning(self):
        for key, value, fix in (
            ('cpu_arch', 'x86_64', "Use 'capabilities:cpu_arch'."),
            ('hw:mem_page_size', '1Gb', "Did you mean '1GB'?"),
            ('hw:mem_page_size', '1.5GB', None),
            ('hw:mem_page_size', '2', None),
        ):
            (finding,) = REGISTRY.examine(key, value)
            self.assertEqual(fix, finding.fix)
            self.assertEqual(
                'warning', checks.severity(finding, checks.Mode.STRICT)
            )

    def test_site_prefix_exempts_only_keys_that_nova_does_not_define(self):
        site = registry.Registry(REGISTRY.definitions, ['', 'quota:', 'scs:'])
        for key, passes in {
            'quota:separate': True,
            'scs:cpu-type': True,
            'quota:cpu_shares': False,
            'other:key': False,
        }.items():
            self.assertEqual(passes, not site.examine(key, 'x'), key)

    def test_value_that_novas_database_cannot_hold_is_unstorable(self):
        for value in ('\ud800', 'a\U0001f600', 'a' * 256):
            (finding,) = REGISTRY.examine('capabilities:rack', value)
            self.assertEqual(checks.Kind.UNSTORABLE, finding.kind)
        self.assertEqual((), REGISTRY.examine('capabilities:rack', 'é\uffff'))

    def test_definition_that_nova_gains_replaces_ours(self):
        newer = definitions.Definition(
            'hw:maxphysaddr_bits', 'Its own.', source='nova'
        )
        defined_by = [
            definition.source
            for definition in corrections.apply([newer])
            if definition.name == newer.name
        ]
        self.assertEqual(['nova'], defined_by)

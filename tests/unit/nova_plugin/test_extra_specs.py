import unittest

from nova import objects
from nova.api.validation.extra_specs import validators

from nova_plugin.extra_specs import checks
from nova_plugin.extra_specs import combinations
from nova_plugin.extra_specs import corrections
from nova_plugin.extra_specs import definitions
from nova_plugin.extra_specs import registry
from nova_plugin.extra_specs import sources

KNOWN = registry.Registry(sources.load().definitions)


class RegistryTest(unittest.TestCase):
    def test_every_definition_of_nova_is_there_and_every_link_leads_to_one(
        self,
    ):
        names = {x.name for x in KNOWN.definitions}
        self.assertLessEqual(set(validators.VALIDATORS), names)
        for definition in KNOWN.definitions:
            for other in definition.requires:
                self.assertIn(other, names)
            self.assertEqual(
                definition.deprecated, bool(definition.replacement)
            )

    def test_stock_is_given_none_of_our_definitions(self):
        self.assertEqual(set(), validators.NAMESPACES & {'scs', 'outfitter'})

    def test_what_works_passes(self):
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
            self.assertEqual((), KNOWN.examine(key, value))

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
            (finding,) = KNOWN.examine(key, value)
            self.assertEqual(
                (checks.Kind.BAD_VALUE, meant and f'Did you mean {meant!r}?'),
                (finding.kind, finding.fix),
                value,
            )

    def test_unknown_key_is_answered_with_the_one_that_was_meant(self):
        for meant, slips in {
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
            for key in slips.split():
                (finding,) = KNOWN.examine(key, '1')
                self.assertEqual(
                    (
                        checks.Kind.UNKNOWN_KEY,
                        meant and f'Did you mean {meant!r}?',
                    ),
                    (finding.kind, finding.fix),
                    key,
                )

    def test_what_works_but_should_change_is_only_doubted(self):
        for key, value, fix in (
            ('cpu_arch', 'x86_64', "Use 'capabilities:cpu_arch'."),
            ('hw:mem_page_size', '1Gb', "Did you mean '1GB'?"),
            ('hw:mem_page_size', '1.5GB', None),
            ('hw:mem_page_size', '2', None),
        ):
            (finding,) = KNOWN.examine(key, value)
            self.assertEqual(fix, finding.fix)
            self.assertEqual(
                'warning', checks.severity(finding, checks.Mode.STRICT)
            )

    def test_sites_prefix_passes_all_but_what_nova_defines(self):
        site = registry.Registry(KNOWN.definitions, ['', 'quota:', 'scs:'])
        for key, passes in {
            'quota:separate': True,
            'scs:cpu-type': True,
            'quota:cpu_shares': False,
            'other:key': False,
        }.items():
            self.assertEqual(passes, not site.examine(key, 'x'), key)

    def test_novas_own_definition_ends_the_need_for_ours(self):

        newer = definitions.Definition(
            'hw:maxphysaddr_bits', 'Its own.', source='nova'
        )
        found = [
            x for x in corrections.corrected([newer]) if x.name == newer.name
        ]
        self.assertEqual(['nova'], [x.source for x in found])


class CombinationsTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        objects.register_all()

    def examine(self, text, vcpus=4, ram=4096, faulty=()):
        specs = dict(x.split('=') for x in text.split())
        sizes = {'vcpus': vcpus, 'ram': ram}
        return list(map(str, combinations.examine(sizes, specs, faulty)))

    def test_what_cannot_boot_is_reported_once(self):
        limits = ' '.join(
            f'hw:cpu_max_{x}=1' for x in ('sockets', 'cores', 'threads')
        )
        for text, said in {
            'hw:numa_nodes=3': 'cannot be evenly distributed',
            'hw:numa_nodes=2 hw:numa_cpus.0=0-3': 'for every node',
            'hw:cpu_thread_policy=isolate': 'Set hw:cpu_policy=dedicated.',
            'hw:cpu_policy=mixed': 'Set one of hw:cpu_dedicated_mask',
            'hw:cpu_policy=dedicated resources:PCPU=4': 'not possible to use',
            'hw:locked_memory=true': 'Set hw:mem_page_size.',
            'hw:mem_page_size=4GB hw:numa_nodes=2': 'whole number of 4194304',
            limits: 'impossible to satisfy',
            'hw:tpm_version=1.2 hw:tpm_model=tpm-crb group_policy=none': 'CRB',
            'pci_passthrough:alias=absent:1': 'is not defined',
            'resources1:VGPU=1 resources2:VGPU=1': 'no group_policy',
            'trait1:CUSTOM_A=required': "group '1', which has traits and no",
            'resources:VCPU=0 resources:MEMORY_MB=0': 'no resource at all',
        }.items():
            (finding,) = self.examine(text)
            self.assertIn(said, finding)

    def test_what_can_boot_is_not_reported(self):
        for text in (
            'hw:cpu_policy=dedicated hw:numa_nodes=2 hw:mem_page_size=1GB',
            'hw:cpu_policy=mixed hw:cpu_dedicated_mask=^0',
            'hw:mem_page_size=any',
            'hw:mem_encryption=true hw:numa_nodes=1 trait:CUSTOM_A=required',
            'resources:VCPU=0 resources:MEMORY_MB=0 resources:CUSTOM_METAL=1',
            'resources1:VGPU=1 resources2:VGPU=1 group_policy=none',
            'resources1:VGPU=1 resources2:VGPU=0',
        ):
            self.assertEqual([], self.examine(text))

    def test_bad_value_is_not_reported_again_as_a_combination(self):
        text = 'hw:cpu_policy=dedicatd hw:cpu_thread_policy=isolate'
        self.assertEqual([], self.examine(text, faulty=['hw:cpu_policy']))

    def test_vast_flavor_is_never_put_to_nova(self):
        self.assertEqual([], self.examine('hw:cpu_max_threads=2', vcpus=4096))
        (finding,) = self.examine('hw:numa_nodes=1', vcpus=2**31 - 1)
        self.assertIn('not checked whole', finding)

import unittest

from nova import objects

from nova_plugin.extra_specs import advice
from nova_plugin.extra_specs import registry
from nova_plugin.extra_specs import sources


class CombinationsTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        objects.register_all()
        cls.registry = registry.Registry(sources.load().definitions)

    def findings(self, text, vcpus=4, ram=4096):
        """Examine a flavor, in which a spec with no value is a template."""
        pairs = (spec.split('=') for spec in text.split())
        specs = {key: value or None for key, value in pairs}
        sizes = {'vcpus': vcpus, 'ram': ram}
        return list(advice.examine(self.registry, sizes, specs))

    def examine(self, text, **sizes):
        return list(map(str, self.findings(text, **sizes)))

    def keys(self, text, **sizes):
        return [finding.key for finding in self.findings(text, **sizes)]

    def test_numa_node_that_nova_ignores_is_reported(self):
        node_0 = 'hw:numa_cpus.0=0-3 hw:numa_mem.0=4096'
        node_1 = 'hw:numa_cpus.1=0-3 hw:numa_mem.1=4096'
        for text, ignored in {
            f'hw:numa_nodes=1 {node_1}': 'hw:numa_cpus.1, hw:numa_mem.1.',
            f'hw:numa_nodes=1 {node_0} hw:numa_mem.2=1': 'hw:numa_mem.2.',
            node_0: 'hw:numa_cpus.0, hw:numa_mem.0.',
        }.items():
            (finding,) = self.examine(text)
            self.assertIn(f'Nova ignores {ignored}', finding)
        self.assertEqual([], self.examine(f'hw:numa_nodes=1 {node_0}'))

    def test_what_cannot_boot_is_reported_once(self):
        limits = ' '.join(
            f'hw:cpu_max_{part}=1' for part in ('sockets', 'cores', 'threads')
        )
        for text, expected in {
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
            (finding,) = self.findings(text)
            self.assertIn(expected, str(finding))
            self.assertTrue(finding.unbootable)

    def test_key_that_lacks_its_partner_is_only_advice(self):
        for key in ('hw:tpm_model=tpm-tis', 'hw:cpu_realtime_mask=^0'):
            (finding,) = self.findings(key)
            self.assertIn('Nova ignores this without', finding.problem)
            self.assertFalse(finding.unbootable)
        self.assertEqual([], self.keys('hw:tpm_model=tpm-tis hw:tpm_version='))

    def test_count_that_no_host_can_have_is_reported_with_no_sizes(self):
        for key, value in {
            'hw:numa_nodes': '999999999',
            'pci_passthrough:alias': 'a:40000,b:40000',
            'resources:PCPU': '5000',
            'resources_a:CUSTOM_A': str(2**31),
        }.items():
            for sizes in ({}, {'vcpus': 4, 'ram': 4096}):
                (finding,) = advice.examine(self.registry, sizes, {key: value})
                self.assertIn('no host can give', finding.problem)
        self.assertEqual([], self.keys('resources:MEMORY_MB=5000'))

    def test_one_fault_hides_no_advice_that_does_not_depend_on_it(self):
        uneven, threads = 'hw:numa_nodes=3', 'hw:cpu_thread_policy=isolate'
        both = ['hw:cpu_thread_policy', 'hw:numa_nodes']
        for other in ('', 'hw:mem_page_size=1G', 'hw:cpu_realtime_mask=3-1'):
            self.assertEqual(
                both, self.keys(f'{uneven} {threads} {other}')[:2]
            )
        for policy in ('dedicatd', ''):
            self.assertEqual(
                both[1:],
                self.keys(f'{uneven} {threads} hw:cpu_policy={policy}'),
            )
        self.assertEqual(both, self.keys(f'{uneven} {threads}', ram=None))
        self.assertEqual(
            both[:1], self.keys(f'{uneven} {threads}', vcpus=None, ram=None)
        )

    def test_unknown_size_gives_no_false_advice(self):
        for text in (
            'hw:cpu_policy=mixed hw:cpu_dedicated_mask=4-7',
            'hw:numa_nodes=1 hw:numa_cpus.0=0-7 hw:numa_mem.0=7',
            'hw:cpu_policy=mixed hw:cpu_realtime=1 hw:cpu_realtime_mask=^0',
            'resources:PCPU=8',
            'hw:mem_page_size=1GB hw:numa_nodes=7',
        ):
            self.assertEqual(
                [], self.examine(text, vcpus=None, ram=None), text
            )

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
        self.assertEqual([], self.examine(text))

    def test_huge_flavor_is_never_passed_to_nova(self):
        self.assertEqual([], self.examine('hw:cpu_max_threads=2', vcpus=4096))
        (finding,) = self.examine('hw:numa_nodes=1', vcpus=2**31 - 1)
        self.assertIn('not checked in combination', finding)

import unittest

from nova import objects

from nova_plugin.extra_specs import combinations


class CombinationsTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        objects.register_all()

    def examine(self, text, vcpus=4, ram=4096, invalid_keys=()):
        specs = dict(spec.split('=') for spec in text.split())
        sizes = {'vcpus': vcpus, 'ram': ram}
        return list(map(str, combinations.examine(sizes, specs, invalid_keys)))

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
            (finding,) = self.examine(text)
            self.assertIn(expected, finding)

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
        self.assertEqual(
            [], self.examine(text, invalid_keys=['hw:cpu_policy'])
        )

    def test_huge_flavor_is_never_passed_to_nova(self):
        self.assertEqual([], self.examine('hw:cpu_max_threads=2', vcpus=4096))
        (finding,) = self.examine('hw:numa_nodes=1', vcpus=2**31 - 1)
        self.assertIn('not checked in combination', finding)

"""What is said of a flavor agrees with what a real boot does."""

import collections
import random

from tests.functional.nova_plugin.extra_specs import mixed_cloud
from tests.functional.nova_plugin.extra_specs.mixed_cloud import METAL
from tests.functional.nova_plugin.extra_specs.mixed_cloud import PINNED

# A flavor has one entry from each of a few of these lists.
SPECS = [
    [
        *[{'trait:CUSTOM_GOLD': value} for value in ('required', 'forbidden')]
        * 2,
        {'trait:CUSTOM_GOLDD': 'required'},
        {'trait:CUSTOM_ABSENT': 'forbidden'},
        {'trait:HW_CPU_X86_AVX512F': 'required'},
    ],
    [
        *[{'aggregate_instance_extra_specs:ssd': 'true'}] * 2,
        {'aggregate_instance_extra_specs:ssd': 'false'},
        {'ssd': 'true'},
    ],
    [{'hw:numa_nodes': count} for count in '1224'],
    [
        *[PINNED] * 3,
        PINNED | {'hw:cpu_thread_policy': 'require'},
        PINNED | {'hw:cpu_thread_policy': 'isolate'},
        PINNED | {'hw:emulator_threads_policy': 'isolate'},
        {'hw:cpu_policy': 'mixed', 'hw:cpu_dedicated_mask': '^0'},
        {'hw:cpu_thread_policy': 'prefer'},
    ],
    [{'hw:mem_page_size': size} for size in ('1GB', '2MB', 'large', 'small')],
    [
        *(
            {'pci_passthrough:alias': f'nvme:{count}'}
            for count in (1, 2, 2, 3, 5)
        ),
        {'pci_passthrough:alias': 'gpu:1'},
    ],
    [
        {
            f'hw:cpu_max_{part}': '1'
            for part in ('sockets', 'cores', 'threads')
        },
        {'capabilities:hypervisor_hostname': 'pinned'},
        {'resources1:VCPU': '1', 'resources2:MEMORY_MB': '512'},
        {'hw:tpm_version': '2.0'},
    ],
]
METAL_SPECS = [
    {},
    {'capabilities:boot_mode': 'uefi'},
    {'capabilities:boot_mode': 'bios'},
    {'capabilities:boot_mode': 'legacy'},
    {'trait:CUSTOM_GOLD': 'required'},
    {'resources:CUSTOM_METAL': '2'},
    {'resources:VCPU': '1'},
]
ALIAS, PAGES = 'pci_passthrough:alias', 'hw:mem_page_size'
# A flavor's specs and sizes, a zone, and what runs out first.
LIMITS = [
    ({}, {'ram': 12000}, None, 'MEMORY_MB'),
    ({}, {'disk': 60}, 'west', 'DISK_GB'),
    ({'trait:CUSTOM_GOLD': 'required'}, {'vcpus': 2}, 'east', 'VCPU'),
    ({'ssd': 'true'}, {'ram': 6000}, None, 'MEMORY_MB'),
    (PINNED, {'vcpus': 3}, None, 'NUMATopologyFilter'),
    (PINNED | {'hw:numa_nodes': '2'}, {'vcpus': 2}, None, 'NUMA'),
    ({PAGES: '1GB'}, {'ram': 2048}, None, 'NUMATopologyFilter'),
    ({'hw:numa_nodes': '1'}, {'ram': 5000}, 'west', 'NUMA'),
    ({ALIAS: 'nvme:2'}, {}, None, 'CUSTOM_NVME'),
    ({ALIAS: 'nvme:3'}, {}, None, 'CUSTOM_NVME'),
    (PINNED | {ALIAS: 'nvme:1'}, {'vcpus': 2}, None, 'PCPU'),
    (METAL, {}, None, 'CUSTOM_METAL'),
]


class MixedCloudTestCase(mixed_cloud.CloudTestCase):
    def setUp(self):
        super().setUp()
        self.flags(group='quota', instances=-1, cores=-1, ram=-1)
        self.hypervisor('plain', shared='0-3')
        self.hypervisor(
            'pinned', 2, dedicated='2-7', shared='0-1', gigabyte_pages=2
        )
        self.hypervisor('nvme', 2, dedicated='4-7', shared='0-3', devices=4)
        self.bare_metal()
        self.aggregate('east', ['plain', 'pinned'], zone='east')
        self.aggregate('west', ['nvme'], zone='west', ssd='true')
        for name in ('pinned', 'node-uefi'):
            self.add_trait(name, 'CUSTOM_GOLD')


class Verdicts:
    FLAVORS = None

    def make_request(self, chance, images):
        if chance.random() < 0.12:
            return self.flavor(METAL | chance.choice(METAL_SPECS)), {}
        specs = {}
        for choices in chance.sample(SPECS, chance.choice([1, 1, 1, 2, 2, 3])):
            specs |= chance.choice(choices)
        flavor = self.flavor(
            specs,
            vcpus=chance.choice([1, 2, 2, 2, 2, 2, 4, 4, 6]),
            ram=chance.choice([1024, *[2048] * 5, 4096, 6144, 12288]),
            disk=chance.choice([1] * 15 + [500]),
        )
        return flavor, {
            'image_id': chance.choice([None] * 12 + images),
            'availability_zone': chance.choice([None] * 8 + ['east', 'west']),
        }

    def test_verdict_agrees_with_a_real_boot(self):
        chance = random.Random(18)
        images = [
            self.image(**{'trait:CUSTOM_GOLD': 'required'}),
            self.image(hw_architecture='s390x'),
            self.image(hw_cpu_policy='dedicated'),
            self.image(min_ram=4096),
        ]
        verdicts, servers, waiting = collections.Counter(), [], []
        for _ in range(self.FLAVORS):
            flavor, options = self.make_request(chance, images)
            found = self.explain(flavor, **options)
            server = self.boot(flavor, **options)
            story = (self.nova.get_flavor(flavor).extra_specs, options, found)
            self.assertEqual(bool(server), found.verdict == 'now', story)
            verdicts[found.verdict] += 1
            if server:
                nodes = [host['node'] for host in found.hosts]
                node = server['OS-EXT-SRV-ATTR:hypervisor_hostname']
                self.assertIn(node, nodes, story)
                servers.append(server)
            else:
                waiting.append((flavor, options, found))
            # A few servers stay, so that some hosts are full.
            if len(servers) > 5:
                self.delete(servers.pop(0))

        for server in servers:
            self.delete(server)
        for flavor, options, found in waiting:
            # On empty hosts, what had to wait boots, and nothing else does.
            if found.scheduler:
                self.assertEqual(
                    {'not_now': 'now', 'never': 'never'}[found.verdict],
                    self.explain(flavor, **options).verdict,
                    found,
                )
        for verdict in ('now', 'not_now', 'never'):
            self.assertGreater(verdicts[verdict], self.FLAVORS / 20, verdicts)


class VerdictTest(Verdicts, MixedCloudTestCase):
    # The slow tier has 200.
    FLAVORS = 30


class Fits:
    CASES = None

    def test_exactly_as_many_boot_as_fit(self):
        for specs, sizes, zone, limit in self.CASES:
            story = (specs, sizes)
            flavor = self.flavor(specs, **sizes)
            found = self.capacity(flavor, availability_zone=zone)
            servers = self.fill(flavor, availability_zone=zone)
            self.assertEqual([], found.upper_bound_because, story)
            self.assertEqual(
                collections.Counter(
                    server['OS-EXT-SRV-ATTR:hypervisor_hostname']
                    for server in servers
                ),
                {host['node']: host['fits'] for host in found.hosts},
                story,
            )
            self.assertEqual(len(servers), found.fits, story)
            self.assertIn(limit, str(found.limited_by), story)
            full = self.capacity(flavor, availability_zone=zone)
            self.assertEqual(
                (0, 'full'), (full.fits, full.reasons[0]['kind']), story
            )
            for server in servers:
                self.delete(server)


class FitsTest(Fits, MixedCloudTestCase):
    # The slow tier has all of them.
    CASES = LIMITS[-4:]

"""Each correction, compared with the Nova code that reads the spec.

A value must be accepted exactly if Nova parses it and it has some effect.
"""

import collections
import re
import types
import unittest
from unittest import mock

import hypothesis
from hypothesis import strategies as st
from nova import exception
from nova import objects
from nova.api.validation.extra_specs import validators
from nova.pci import request
from nova.scheduler import host_manager
from nova.scheduler import utils as scheduler_utils
from nova.scheduler.filters import compute_capabilities_filter
from nova.virt import hardware
from nova.virt.libvirt import driver
from nova.virt.vmwareapi import vm_util

from nova_plugin.extra_specs import checks
from nova_plugin.extra_specs import nova_validators
from nova_plugin.extra_specs import registry
from nova_plugin.extra_specs import rules
from nova_plugin.extra_specs import sources

objects.register_all()
REGISTRY = registry.Registry(sources.load().definitions)
IMAGE = objects.ImageMeta(name='any', properties=objects.ImageMetaProps())
MANY_EXAMPLES = hypothesis.settings(max_examples=400)


def made_of(*pieces, most=6):
    return st.lists(st.sampled_from(pieces), max_size=most).map(''.join)


NUMBERS = made_of(
    '0', '1', '12', '-', '+', ' ', '.', '_', 'x', '\u0663', most=3
)


def accepts(key, value):
    fatal = (checks.Kind.BAD_VALUE, checks.Kind.UNKNOWN_KEY)
    return not any(
        finding.kind in fatal for finding in REGISTRY.examine(key, value)
    )


def make_flavor(specs):
    return objects.Flavor(name='f', vcpus=64, extra_specs=specs)


class CorrectionsTest(unittest.TestCase):
    def setUp(self):
        # Nova's parser logs each of the bad values that it is given here.
        self.enterContext(mock.patch.object(scheduler_utils, 'LOG'))

    def assert_agree(self, key, value, works):
        """works() is given a flavor, and says whether the spec took effect."""
        try:
            worked = bool(works(make_flavor({key: value})))
        except (exception.NovaException, ValueError):
            worked = False
        self.assertEqual(worked, accepts(key, value), repr(value))

    @MANY_EXAMPLES
    @hypothesis.given(
        made_of('0', '3', '12', ',', ',', '-', '^', ' ', '+', 'a')
    )
    def test_cpu_lists(self, value):
        hypothesis.assume(not re.search('[0-9]{5}', value))
        self.assert_agree(
            'hw:numa_cpus.0',
            value,
            lambda flavor: hardware._get_numa_cpu_constraint(flavor, IMAGE)[0],
        )
        # Whether a mask fits depends on the flavor's size, and is advice.
        whole = f'0-9999,{value}' if value.strip().startswith('^') else value
        for key in ('hw:cpu_dedicated_mask', 'hw:cpu_realtime_mask'):
            self.assert_agree(
                key, value, lambda _: hardware.parse_cpu_spec(whole)
            )

    @MANY_EXAMPLES
    @hypothesis.given(
        st.tuples(
            st.sampled_from(
                ['', '-', '0', '1', '2048', '1.5', '.5', '1.', '²']
            ),
            st.sampled_from(['', 'k', 'K', 'M', 'Gi', 'g', 'P', ' G']),
            st.sampled_from(['', 'B', 'b', 'bit', 'B\n', 'any', 'large']),
        ).map(''.join)
    )
    def test_page_sizes(self, value):
        def works(flavor):
            size = hardware._get_numa_pagesize_constraint(flavor, IMAGE)
            return size and (size >= 1 or value in ('any', 'large'))

        self.assert_agree('hw:mem_page_size', value, works)

    @MANY_EXAMPLES
    @hypothesis.given(made_of('a', 'a:1', 'b:2', ':', ',', ',', ' ', '0', '-'))
    def test_aliases(self, value):
        class EveryAlias(collections.UserDict):
            def __contains__(self, name):
                return bool(name)

            def __missing__(self, name):
                return 'legacy', [{}]

        def works(flavor):
            asked = request.get_pci_requests_from_flavor(flavor)
            return all(item.count > 0 for item in asked.requests)

        with mock.patch.object(request, 'get_alias_from_config', EveryAlias):
            self.assert_agree(
                'pci_passthrough:alias',
                value,
                works,
            )

    @hypothesis.given(made_of('A', '4GB', ',', ' ', '-'))
    def test_memory_labels(self, value):
        def works(flavor):
            labels = hardware.get_vpmems(flavor)
            return labels and not any(' ' in label for label in labels)

        self.assert_agree('hw:pmem', value, works)

    @MANY_EXAMPLES
    @hypothesis.given(NUMBERS)
    def test_numbers(self, value):
        def resources(flavor):
            asked = scheduler_utils.ResourceRequest()
            asked._process_extra_specs(flavor)
            return 'VCPU' in asked.merged_resources()

        def bits(flavor):
            flavor.extra_specs['hw:maxphysaddr_mode'] = 'emulate'
            config = driver.LibvirtDriver._get_guest_cpu_config_maxphysaddr
            return (config(None, flavor, IMAGE).bits or 0) > 0

        def limit(_):
            factory = types.SimpleNamespace(
                create=lambda _: types.SimpleNamespace()
            )
            given, unlimited = (
                vm_util._get_allocation_info(
                    factory, vm_util.Limits(amount), ''
                ).limit
                for amount in (int(value), None)
            )
            return given >= unlimited

        self.assert_agree('resources1:VCPU', value, resources)
        self.assert_agree('hw:maxphysaddr_bits', value, bits)
        self.assert_agree('quota:cpu_limit', value, limit)
        self.assert_agree(
            'hw:numa_nodes',
            value,
            lambda flavor: hardware._get_numa_node_count_constraint(
                flavor, IMAGE
            ),
        )

    @hypothesis.given(
        made_of(
            *('optional', 'required', 'disabled', 'emulate', 'passthrough'),
            *(' ', 'Optional'),
            most=2,
        )
    )
    def test_choices(self, value):
        for key, read in {
            'os:secure_boot': hardware.get_secure_boot_constraint,
            'hw:maxphysaddr_mode': hardware.get_maxphysaddr_mode,
        }.items():
            self.assert_agree(
                key, value, lambda flavor, read=read: read(flavor, IMAGE)
            )

    @MANY_EXAMPLES
    @hypothesis.given(st.sampled_from('.X_'), made_of(*'01289', most=3))
    def test_keys_of_numa_nodes(self, dot, number):
        key = f'hw:numa_mem{dot}{number}'
        specs = {f'hw:numa_mem.{node}': '1' for node in range(200)} | {
            key: '2'
        }
        read = hardware._get_numa_mem_constraint(make_flavor(specs), IMAGE)
        self.assertEqual(2 in read, accepts(key, '2'), key)

    @hypothesis.given(
        st.sampled_from(['boot_mode', 'disk_label', 'secure_boot'])
        | made_of('rack', 'x', '_', '7').filter(bool)
    )
    def test_capabilities_of_a_node(self, name):
        self.assert_selects(f'capabilities:{name}', name)

    def test_capabilities_with_no_namespace(self):
        pattern = REGISTRY.named('{capability}').regex
        host = host_manager.HostState('host', 'node', None)
        names = list(filter(pattern.fullmatch, (*vars(host), 'cpu_arch')))
        self.assertEqual(13, len(names))
        for name in names:
            self.assert_selects(name, name)
            self.assertTrue(accepts(f'capabilities:{name}', 'x'))

    def assert_selects(self, key, name):
        host = host_manager.HostState('host', 'node', None)
        host.stats = {name: 'x'}
        if hasattr(host, name):
            setattr(host, name, 'x')
        host_filter = compute_capabilities_filter.ComputeCapabilitiesFilter()
        self.assertEqual(
            [True, False],
            [
                host_filter._satisfies_extra_specs(
                    host, make_flavor({key: value})
                )
                for value in ('x', 'other')
            ],
        )
        self.assertTrue(accepts(key, 'x'))


class NovaValidatorsTest(unittest.TestCase):
    linear = nova_validators.Validators()

    @hypothesis.settings(max_examples=600)
    @hypothesis.given(
        st.sampled_from(
            [
                *('hw:pmem', 'hw:cpu_dedicated_mask', 'hw:cpu_realtime_mask'),
                *('hw:numa_cpus.0', 'pci_passthrough:alias') * 2,
                *('hw:numa_nodes', 'hw:other', 'other:key', 'key'),
            ]
        ),
        made_of(
            '1', '1', 'a', 'é', 'a:1', ',', '-2', ',^3', '^', ' ', ':', '\n'
        ),
    )
    def test_refusal_is_exactly_novas(self, key, value):
        try:
            validators.validate(key, value)
            expected = None
        except exception.ValidationError as exc:
            expected = exc.format_message()
        self.assertEqual(expected, self.linear.refusal(key, value))

    def test_every_pattern_of_novas_is_known_to_be_linear_or_replaced(self):
        # A slow pattern in a later Nova must not go unnoticed.
        patterns = {
            validator.value_regex
            for validator in validators.VALIDATORS.values()
        }
        page_size = validators.VALIDATORS['hw:mem_page_size'].value_regex
        self.assertEqual(
            {*nova_validators.LINEAR_PATTERNS, page_size, None}, patterns
        )
        self.assertEqual(
            {'outfitter'},
            {
                definition.source
                for definition in REGISTRY.definitions
                if isinstance(definition.rule, rules.Pattern)
            },
        )

"""No extra spec in a file is skipped in silence, whatever the layout."""

import io
import json
import textwrap
import unittest

import hypothesis
from hypothesis import strategies

from outfitter import yaml_files
from outfitter.flavor_files import flavor_file
from outfitter.flavor_files.flavors import Flavor

# With a flavor in it, a file is not refused for having none.
PLAIN = 'flavors: [{name: plain, ram: 512, vcpus: 1}]\n'
PLAIN_FLAVOR = Flavor('plain', {}, {'ram': 512, 'vcpus': 1})
PAGES = {'hw:mem_page_size': 'huge'}


def read(text):
    return flavor_file.read(io.BytesIO(textwrap.dedent(text).encode()))


def specs_in(text):
    return {
        pair for flavor in read(text) for pair in flavor.extra_specs.items()
    }


class LayoutTest(unittest.TestCase):
    def test_specs_given_once_belong_to_every_flavor(self):
        for holder in ('properties', 'extra_specs'):
            found = read(
                f"""
                {holder}: {{hw:mem_page_size: huge, ssd: 'yes'}}
                general:
                  g.one: {{vcpus: 1, ram: 512}}
                  g.two: {{vcpus: 2, ram: 512, properties: {{ssd: 'no'}}}}
                """
            )
            self.assertEqual(
                [
                    ('g.one', {**PAGES, 'ssd': 'yes'}, 1),
                    ('g.two', {**PAGES, 'ssd': 'no'}, 2),
                ],
                [
                    (flavor.name, flavor.extra_specs, flavor.sizes['vcpus'])
                    for flavor in found
                ],
            )

    def test_group_of_flavors_may_have_any_name(self):
        for label in ('gpu_nodes', 'boot_from_volume'):
            for holder in ('properties', 'extra_specs'):
                (flavor,) = read(
                    f"""
                    {label}:
                      {holder}: {{trait:CUSTOM_GPU: requird}}
                      flavors: [{{name: a, ram: 512, vcpus: 1}}]
                    """
                )
                self.assertEqual(
                    {'trait:CUSTOM_GPU': 'requird'}, flavor.extra_specs
                )

    def test_name_and_description_may_look_like_a_spec(self):
        self.assertEqual(
            [Flavor('hw:pinned', {}, {'ram': 1, 'vcpus': 1})],
            read(
                """
                - {name: "hw:pinned", ram: 1, vcpus: 1,
                   description: "hw:cpu_policy=dedicated/shared"}
                """
            ),
        )

    def test_shared_specs_reach_no_flavor_outside_their_group(self):
        found = read(
            """
            - properties: {hw:mem_page_size: huge}
              sizes: [{name: inside, vcpus: 1, ram: 512}]
            - {name: outside, vcpus: 1, ram: 512}
            """
        )
        self.assertEqual(
            {'inside': PAGES, 'outside': {}},
            {flavor.name: flavor.extra_specs for flavor in found},
        )

    def test_shared_spec_that_every_flavor_overrides_is_checked(self):
        self.assertEqual(
            {('ssd', 'shared'), ('ssd', 'own')},
            specs_in(
                """
                properties: {ssd: shared}
                one: {vcpus: 1, ram: 512, properties: {ssd: own}}
                """
            ),
        )

    def test_named_sets_are_each_checked(self):
        self.assertEqual(
            [
                Flavor('large_pages (line 4)', PAGES, {}, is_flavor=False),
                Flavor('local (line 5)', {'ssd': 'yes'}, {}, is_flavor=False),
            ],
            read(
                """
                flavor_settings:
                  extra_specs:
                    large_pages: {hw:mem_page_size: huge}
                    local: {ssd: 'yes'}
                """
            ),
        )

    def test_flavor_has_the_set_that_it_names_and_the_files_defaults(self):
        sets = 'sets: {big: {hw:mem_page_size: huge}, pmu: {hw:pmu: 1}}'
        for field, others in (
            ('extra_specs: big', sets),
            ('extra_specs: [big]', sets),
            ('spec_set: big', sets),
            ('id: 1', 'defaults: {extra_specs: {hw:mem_page_size: huge}}'),
            ('id: 1', 'default_extra_specs: {hw:mem_page_size: huge}'),
        ):
            found = read(
                f'flavors: [{{name: a, ram: 1, vcpus: 1, {field}}}]\n{others}'
            )
            self.assertEqual(
                [Flavor('a', PAGES, {'ram': 1, 'vcpus': 1})],
                [flavor for flavor in found if flavor.is_flavor],
            )
        (flavor,) = read('{name: a, extra_specs: elsewhere}')
        self.assertEqual(['<<'], list(flavor.templates()))

    def test_specs_may_be_a_list_of_names_and_values(self):
        for item in (
            '{name: "hw:mem_page_size", value: huge}',
            '{Key: "hw:mem_page_size", Value: huge}',
            '{hw:mem_page_size: huge}',
        ):
            self.assertEqual(
                [Flavor('a', PAGES, {'ram': 512, 'vcpus': 1})],
                read(f'{{name: a, ram: 512, vcpus: 1, extraSpecs: [{item}]}}'),
            )

    def test_variable_of_the_same_file_is_followed(self):
        self.assertEqual(
            [Flavor('big', PAGES, {'ram': 512, 'vcpus': 1})],
            read(
                """
                site_flavors: ["{{ big }}"]
                big: {name: big, ram: 512, vcpus: 1, extra_specs: "{{pages}}"}
                pages: {hw:mem_page_size: "{{ size }}"}
                size: huge
                """
            ),
        )

    def test_specs_outside_any_flavor_are_checked(self):
        pages, ssd = ('hw:mem_page_size', 'huge'), ('ssd', 'on')
        for text, expected in {
            'fast: {hw:mem_page_size: huge, ssd: on}': {pages, ssd},
            'fast: {name: a, hw:mem_page_size: huge}': {pages},
            'hw:mem_page_size: huge\nregion: north': {pages},
            'fast: [hw:mem_page_size=huge, ssd=on]': {pages, ssd},
            'fast: [{key: "hw:mem_page_size", value: huge}, '
            '{key: ssd, value: on}]': {pages, ssd},
            'fast: {HWW:pages: huge}': {('HWW:pages', 'huge')},
            'fast: {traits:CUSTOM_A: a}': {('traits:CUSTOM_A', 'a')},
            'fast: {resources_NIC:VGPU: 1}': {('resources_NIC:VGPU', '1')},
            'fast: {group_policy: none}': {('group_policy', 'none')},
            'base_extra_specs: {ssd: on}': {ssd},
            'compute_node_extra_specs: {ssd: on}': {ssd},
            'site: {extra_specs: {gpu_node: {ssd: on}}}': {ssd},
            'defaults: {hw:mem_page_size: huge, disk: 10}': {pages},
            'labels: {os:family: a, owner: me}': {('os:family', 'a')},
            'base_extra_specs: [ssd=on]': {ssd},
            'defaults: {properties: {ssd: on}}': {ssd},
            'more: {ram: 1, vcpus: 1, extra_spec: {ssd: on}}': {ssd},
            'gpu_nodes: [{extra_specs: {hw:mem_page_size: huge, ssd: on}}]': {
                pages,
                ssd,
            },
            'more: {ram: 1, vcpus: 1, extra_specs: {ssd: on}, '
            'also: {hw:mem_page_size: huge}}': {pages, ssd},
            'stack: {type: OS::Site::Flavor, '
            'properties: {count: 2, specs: {hw:mem_page_size: huge}}}': {
                pages
            },
            '---\nheat_template_version: 1\n'
            'parameters: {extra_specs: {type: json, default: {ssd: on}}}': {
                ssd
            },
            'sets: {{{ name }}: {hw:mem_page_size: huge}}': {pages},
            '---\nfast: {hw:mem_page_size: huge}': {pages},
        }.items():
            with self.subTest(text):
                self.assertEqual(expected, specs_in(PLAIN + text))

    def test_specs_that_cannot_be_read_stop_the_command(self):
        unreadable = 'this text has extra'
        for text, message in {
            'run: openstack flavor set a --property ssd=on': unreadable,
            'run: nova flavor-key a set ssd=on': unreadable,
            'file: |\n  a:\n    "hw:mem_page_size": huge': unreadable,
            'fast: hw:mem_page_size=huge, hw:numa_nodes=2': unreadable,
            'fast: [["hw:mem_page_size", huge]]': unreadable,
            'specs: trait:CUSTOM_A=requird,os:secure_boot=a': unreadable,
            'property: --property trait:CUSTOM_A=requird': unreadable,
            'fast: {hw: {mem_page_size: huge}}': unreadable,
        }.items():
            with (
                self.subTest(text),
                self.assertRaisesRegex(
                    yaml_files.BadFile, f'line 2: {message}'
                ),
            ):
                read(PLAIN + text)

    def test_other_contents_of_ansible_variables_are_ignored(self):
        others = """
            images:
              - {name: debian, properties: {hw_disk_bus: scsi, os:type: a}}
            volume_types:
              - name: fast
                extra_specs: {capabilities:thin: a, vmware:vmdk_type: thin}
            cinder_extra_specs: {volume_backend_name: "{{ backend }}"}
            aggregates:
              - {name: gpu, metadata: {trait:CUSTOM_GPU: required, ssd: a}}
            nodes:
              - {name: a, properties: {capabilities: "boot_mode:uefi"}}
            networks: [{name: public, provider:network_type: flat}]
            policy: {os_compute_api:servers:create: "role:member"}
            hieradata: {nova::compute::enabled: true}
            ports: {"8080:80": tcp, "fa:16:3e:00:00:01": a}
            environment: [{name: LANG, value: C}, PATH=/bin]
            manage_extra_specs: true
            kafka_default_properties: {log.dirs: /srv}
            limits: {resources: {cpu: 1}, quota: {ram: 1}}
            tasks:
              - name: Explain why hw:cpu_policy=dedicated is slow to boot
                when: item.extra_specs['hw:cpu_policy'] == 'dedicated'
                command: openstack image set a --property hw_disk_bus=scsi
              - shell: openstack aggregate set a --property trait:A=required
            """
        self.assertEqual([PLAIN_FLAVOR], read(PLAIN + textwrap.dedent(others)))

    def test_other_contents_of_a_heat_template_are_ignored(self):
        found = read(
            """
            heat_template_version: 2021-04-16
            description: "Sets no hw:cpu_policy: the default will do."
            parameters:
              flavor:
                type: string
                constraints: [{custom_constraint: nova.flavor}]
              extra_specs: {type: json, description: For later, default: {}}
            resources:
              plain:
                type: OS::Nova::Flavor
                properties: {ram: 512, vcpus: 1}
              shared:
                type: OS::Neutron::Port
                properties: {binding:vnic_type: direct, network: a}
              default:
                type: OS::Cinder::VolumeType
                properties: {metadata: {capabilities:thin: a}}
              flavor_user:
                type: server.yaml
                properties: {flavor: {get_resource: plain}, count: 2}
              flavor_test:
                type: OS::Nova::Server
                properties: {flavor: {get_param: flavor}, name: a}
            outputs:
              flavor_extra_specs:
                description: What the flavor has
                value: {get_attr: [plain, extra_specs]}
            """
        )
        self.assertEqual([PLAIN_FLAVOR], found)

    def test_specs_shared_by_too_many_flavors_are_refused(self):
        shared = {f'key{number}': 'a' for number in range(1001)}
        sizes = [{'ram': 1, 'vcpus': 1}] * 1000
        with self.assertRaisesRegex(
            yaml_files.BadFile, 'over 1,000,000 extra'
        ):
            read(json.dumps({'properties': shared, 'sizes': sizes}))

    @hypothesis.settings(max_examples=300)
    @hypothesis.given(
        strategies.sampled_from(
            [
                PAGES,
                ['hw:mem_page_size=huge'],
                [{'name': 'hw:mem_page_size', 'value': 'huge'}],
            ]
        ),
        strategies.lists(
            strategies.tuples(
                strategies.sampled_from(
                    [
                        'properties',
                        'extra_specs',
                        'flavors',
                        'images',
                        'nodes',
                        'value',
                        'name',
                        'description',
                        'spec',
                        'other',
                    ]
                ),
                strategies.sampled_from(
                    [
                        {},
                        {'name': 'a'},
                        {'ram': 1, 'vcpus': 1},
                        {'extra_specs': {'a': 'b'}},
                        {'key': 'quota:cpu_shares', 'value': 1},
                        {'type': 'OS::Nova::Server', 'properties': {}},
                        {'type': 'OS::Nova::Flavor', 'properties': {}},
                    ]
                ),
                strategies.booleans(),
            ),
            max_size=4,
        ),
    )
    def test_spec_is_read_or_refused_wherever_it_is(self, content, wrappers):
        for label, siblings, in_list in wrappers:
            content = {**siblings, label: [content] if in_list else content}
        try:
            found = specs_in(f'{PLAIN}---\n{json.dumps(content)}')
        except yaml_files.BadFile as error:
            self.assertRegex(str(error), '^line 3: ')
        else:
            self.assertIn(('hw:mem_page_size', 'huge'), found)

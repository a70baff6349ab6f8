import io
import json
import textwrap
import unittest

import hypothesis
from hypothesis import strategies as st
import yaml

from osc_plugin import documents
from osc_plugin import flavor_file
from osc_plugin.flavor_file import Flavor

SPECS = {'hw:numa_nodes': '2', 'hw_rng:allowed': 'true'}
SMALL = Flavor('small', SPECS, {'vcpus': 2, 'ram': 1024})
INLINE = 'hw:numa_nodes: 2, hw_rng:allowed: true'
SHAPES = {
    'ansible variables': """
        images: [{name: debian, properties: {hw_disk_bus: scsi}}]
        volume_types: [{name: fast, extra_specs: {backend: ssd}}]
        quota: {cores: 10, ram: 4096}
        owner: "{{ user }}"
        openstack_flavors:
          - name: small
            ram: 1024
            vcpus: "2"
            extra_specs:
              "hw:numa_nodes": 2  # Two sockets
              hw_rng:allowed: true
        """,
    'ansible task': """
        - hosts: localhost
          tasks:
            - openstack.cloud.volume_type: {name: fast, extra_specs: {a: b}}
            - name: Make it
              openstack.cloud.compute_flavor:
                {name: small, ram: 1024, vcpus: 2, extra_specs: {INLINE}}
        """,
    'keyed': 'flavors: {small: {ram: 1024.0, vcpus: 2, properties: {INLINE}}}',
    'arguments': """
        - {name: small, ram: 1024, vcpus: 2,
           properties: ['hw:numa_nodes=2', 'hw_rng:allowed=true']}
        """,
    'scs': """
        reference: [{field: name}, {field: 'scs:cpu-type', default: x}]
        mandatory:
          - {name: small, cpus: 2, ram: 1024, disk: 0, INLINE}
        """,
    'heat': """
        heat_template_version: 2021-04-16
        resources:
          fast:
            type: OS::Cinder::VolumeType
            properties: {name: fast, extra_specs: {a: b}}
          small:
            type: OS::Nova::Flavor
            properties: {ram: 1024, vcpus: 2, extra_specs: {INLINE}}
        """,
    'anchors and documents': """
        ---
        note: nothing here
        ---
        rng: &rng {hw_rng:allowed: true, hw:numa_nodes: 1}
        size: &size {ram: 1024}
        flavors:
          - &small
            <<: [*size, {ram: 1, vcpus: 2}]
            name: small
            extra_specs: {<<: *rng, hw:numa_nodes: 2}
        again: *small
        """,
    'flavor list': json.dumps(
        [
            {
                **{'ID': '1', 'Name': 'small', 'RAM': 1024, 'VCPUs': 2},
                **{'Is Public': True, 'Swap': '', 'Properties': SPECS},
            }
        ],
        indent='\t',
    ),
    'flavor show, of an older client': json.dumps(
        {
            **{'OS-FLV-DISABLED:disabled': False, 'name': 'small', 'vcpus': 2},
            **{'os-flavor-access:is_public': True, 'ram': 1024, 'swap': None},
            'properties': "hw:numa_nodes='2', hw_rng:allowed='true'",
            'description': '\U0001f600 \\ud83d',
        }
    ),
}


def read(text, encoding='utf-8'):
    text = textwrap.dedent(text).replace('INLINE', INLINE)
    return flavor_file.read(io.BytesIO(text.encode(encoding)))


class FlavorFileTest(unittest.TestCase):
    def test_every_shape_gives_the_same_flavor_however_it_is_saved(self):
        for shape, text in SHAPES.items():
            windows = textwrap.dedent(text).replace('\n', '\r\n')
            for encoding in ('utf-8', 'utf-8-sig', 'utf-16', 'utf-16-be'):
                for saved in (text, windows):
                    self.assertEqual([SMALL], read(saved, encoding), shape)

    def test_flavor_with_no_size_or_no_specs_is_still_one(self):
        self.assertEqual(
            [
                Flavor('a', {'k': '2.0'}, {}),
                Flavor('b', {}, {'ram': 1, 'vcpus': 1}),
            ],
            read(
                """
                - {name: a, extra_specs: {k: 2.0}}
                - {name: b, ram: 1, vcpus: 1, extra_specs: }
                """
            ),
        )

    def test_no_flavor_is_passed_over_for_its_name_or_its_neighbours(self):
        found = read(
            """
            extra_specs: {a:b: shared}
            gpu-node: {ram: 1, vcpus: 1, extra_specs: {a:b: node}}
            shared_cpu: [{name: c, extra_specs: {a:b: listed}}]
            flavors:
              d: {ram: 1, vcpus: 1, group_policy: inline}
              e: {a:b: labelled}
            """
        )
        self.assertEqual(
            ['shared', 'node', 'listed', 'inline', 'labelled'],
            [y for x in found for y in x.extra_specs.values()],
        )

    def test_what_cannot_be_read_is_refused_with_its_line(self):
        head = 'flavors:\n- name: a\n  extra_specs:\n'
        for text, message in {
            f'{head}    k: "{{{{ x }}}}"': 'line 4: this is a template',
            f'{head}    k: {{{{ x }}}}': 'line 4: this is a template',
            f'{head}    "{{{{ x }}}}": 1': 'line 4: this is a template',
            f'{head}    k: {{get_param: x}}': 'line 4: this is a template',
            f'{head}    k: !vault x': 'line 4: this is a template',
            f'{head}{{% if x %}}\n    k: 1\n': 'line 4: this is a template',
            f'{head}    k: 1\n- "{{{{ b }}}}"': 'line 5: this is a template',
            'all_flavors: "{{ a + b }}"': 'line 1: this is a template',
            f'{head}    k: 1\n    k: 2': "line 5: 'k' is given twice",
            f'{head}    k: 010': 'line 4: YAML reads 010 as 8',
            f'{head}    k: 1.10': 'line 4: YAML reads 1.10 as 1.1',
            f'{head}    k:': "line 4: 'k' has no text",
            f'{head}    k: [1]': "line 4: 'k' has no text",
            f'{head}  properties: {{}}': 'line 2: this flavor has both',
            f'{head}  ram: 4G': "line 4: ram is '4G'",
            f'{head}\tk: 1': 'line 4: this is not YAML .* has a tab',
            '[{"RAM": 1, "VCPUs": 1, "Is Public": true}]': 'with --long',
            '{ram: 1, vcpus: 1, specs: {a:b: c}}': 'and not specs',
            'flavors: {a: {extra_specs: {}}, b: "{{ b }}"}': 'is a template',
            'defs: [{extra_specs: {}}, "{{ b }}"]': 'is a template',
            '&a {<<: *a}': 'merges itself',
            '\0\0\0\0\0\0\0\0': 'not YAML or JSON',
            '': 'no flavor was found',
            'flavors: []': 'no flavor was found',
            'openstack flavor create --property a=b c': 'no flavor was found',
        }.items():
            with self.assertRaisesRegex(documents.BadFile, message, msg=text):
                read(text)
        with self.assertRaisesRegex(
            documents.BadFile, 'line 2: this is not UTF'
        ):
            read('a: 1\nb: é', 'latin-1')

    def test_vast_file_is_refused_and_an_alias_bomb_is_harmless(self):
        keys = ', '.join(f'k{x}: 1' for x in range(2000))
        for text, message in {
            '#' * (documents.MAX_BYTES + 1): 'larger than 4 MiB',
            '[' * 51 + ']' * 51: 'nested over 50 deep',
            '[' * 100_000: 'nested over 50 deep|nesting depth',
            f'- &a {{{keys}}}\n' + '- {<<: *a}\n' * 600: 'merges come to over',
        }.items():
            with self.assertRaisesRegex(documents.BadFile, message):
                read(text)
        bomb = 'l0: &l0 {name: a, extra_specs: {}}\n' + ''.join(
            f'l{x + 1}: &l{x + 1} [*l{x}, *l{x}, *l{x}]\n' for x in range(40)
        )
        self.assertEqual([Flavor('a', {}, {})], read(bomb))

    @hypothesis.given(
        st.dictionaries(
            st.text('abc:_.-09', min_size=1, max_size=8),
            st.text(st.characters(exclude_characters='{%', codec='utf-8'))
            | st.integers(),
        )
    )
    def test_what_a_program_wrote_is_read_back(self, specs):
        written = {'name': 'a', 'extra_specs': specs}
        expected = Flavor('a', {x: str(y) for x, y in specs.items()}, {})
        for text in (json.dumps(written), yaml.safe_dump(written)):
            self.assertEqual(
                [expected], flavor_file.read(io.BytesIO(text.encode()))
            )

    @hypothesis.settings(max_examples=500)
    @hypothesis.given(
        st.lists(
            st.sampled_from(
                [
                    *(
                        'extra_specs: ',
                        'flavors: ',
                        'ram: ',
                        'vcpus: ',
                        'a:b: ',
                    ),
                    *('type: OS::Nova::Flavor', 'properties: ', '<<: ', '? '),
                    *(
                        '\n',
                        '\n  ',
                        '- ',
                        '{',
                        '}',
                        '[',
                        ']',
                        ', ',
                        '&a ',
                        '*a ',
                    ),
                    *('1', 'x', '!!int ', '~'),
                ]
            )
        ).map(''.join)
    )
    def test_any_text_is_read_or_refused(self, text):
        try:
            self.assertTrue(flavor_file.read(io.BytesIO(text.encode())))
        except documents.BadFile as exc:
            self.assertTrue(str(exc).endswith('.'))

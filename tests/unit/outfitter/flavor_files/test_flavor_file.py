import io
import json
import textwrap
import unittest

import hypothesis
from hypothesis import strategies
import yaml

from outfitter import yaml_files
from outfitter.flavor_files import flavor_file
from outfitter.flavor_files.flavors import Flavor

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
    'kubernetes': """
        kind: Flavor
        metadata: {name: small}
        spec: {resource: {ram: 1024, vcpus: 2, extraSpecs: {INLINE}}}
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


def read(text, encoding='utf-8', byte_order_mark=''):
    text = byte_order_mark + textwrap.dedent(text).replace('INLINE', INLINE)
    return flavor_file.read(io.BytesIO(text.encode(encoding)))


class FlavorFileTest(unittest.TestCase):
    def test_every_shape_gives_the_same_flavor_however_it_is_saved(self):
        for shape, text in SHAPES.items():
            windows = textwrap.dedent(text).replace('\n', '\r\n')
            for mark, encoding in (
                ('', 'utf-8'),
                ('\ufeff', 'utf-8'),
                ('\ufeff', 'utf-16-le'),
                ('\ufeff', 'utf-16-be'),
            ):
                for saved in (text, windows):
                    self.assertEqual(
                        [SMALL], read(saved, encoding, mark), shape
                    )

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

    def test_no_flavor_is_skipped_for_its_name_or_its_neighbours(self):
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
            {
                'gpu-node': {'a:b': 'node'},
                'c': {'a:b': 'listed'},
                'd': {'a:b': 'shared', 'group_policy': 'inline'},
                'e': {'a:b': 'labelled'},
            },
            {flavor.name: flavor.extra_specs for flavor in found},
        )

    def test_template_in_one_field_hides_no_other(self):
        head = 'flavors:\n- name: a\n  extra_specs:\n    j: 1\n'
        for text, template in {
            '    k: "{{ x }}"': 'k',
            '    k: {{ x }}': 'k',
            '    k: "${x}MB"': 'k',
            '    k: {get_param: x}': 'k',
            '    k: !vault x': 'k',
            '    "{{ x }}": 1': '<<',
            '    {{ x }}: 1': '<<',
            '    <<: "{{ x }}"': '<<',
            '  ram: "{{ x }}"': 'ram',
            '  vcpus: {get_param: x}': 'vcpus',
            '- "{{ b }}"': '<<',
            '- {name: b, extra_specs: "{{ a | combine(b) }}"}': '<<',
            '- {name: b, extra_specs: {get_param: x}}': '<<',
            '- {name: b, properties: ["k={{ x }}"]}': 'k',
            '- {name: b, properties: ["{{ x }}"]}': '<<',
            '- {name: b, properties: [{name: k, value: "{{ x }}"}]}': 'k',
            '- {name: b, properties: [{name: {{ x }}, value: 1}]}': '<<',
            'all_flavors: "{{ a + b }}"': '<<',
            'defs: [{extra_specs: {}}, "{{ b }}"]': '<<',
            'b: {type: OS::Nova::Flavor, properties: {get_param: x}}': '<<',
            'fast: {hw:pmu: {get_param: size}}': 'hw:pmu',
            'base_extra_specs: "{{ base_extra_specs }}"': '<<',
            'properties: "{{ elsewhere }}"': '<<',
        }.items():
            with self.subTest(text):
                found = read(head + text)
                self.assertEqual('1', found[0].extra_specs['j'])
                self.assertEqual(
                    [(template, 5)],
                    [
                        (name, flavor.line_of(name))
                        for flavor in found
                        for name in flavor.templates()
                    ],
                )

    def test_specs_among_a_functions_arguments_are_read(self):
        _, loose = read(
            """
            name: a
            extra_specs: {map_merge: [{get_param: x}, {hw:pmu: maybe}]}
            """
        )
        self.assertEqual({'hw:pmu': 'maybe'}, loose.extra_specs)

    def test_what_cannot_be_read_is_refused_with_its_line(self):
        head = 'flavors:\n- name: a\n  extra_specs:\n'
        for text, message in {
            f'{head}{{% if x %}}\n    k: 1\n': 'line 4: this is a template',
            f'{head}    k: 1\n    k: 2': "line 5: 'k' is given twice",
            f'{head}    k: 010': 'line 4: YAML reads 010 as 8',
            f'{head}    k: 1.10': 'line 4: YAML reads 1.10 as 1.1',
            f'{head}    k: 1:30': 'line 4: YAML reads 1:30 as 90',
            f'{head}    k: 1{":59" * 400}.5': 'line 4: .* over 255 char',
            f'{head}    k: 1{":59" * 100_000}': 'line 4: .* over 255 char',
            f'{head}  ram: {"9" * 5000}': 'line 4: .* over 255 char',
            f'{head}    k: !!int "!!bool a"': 'line 4: .* is not valid',
            f'{head}    k: "\\ud83d"': 'line 4: .* half of a surrogate',
            '{"extra_specs": {"k": "\\ud83d\\u0041"}}': 'half of a surrogate',
            f'{head}    k:': "line 4: 'k' has no text",
            f'{head}    k: [1]': "line 4: 'k' has no text",
            f'{head}  properties: {{}}': 'line 2: this flavor has both',
            f'{head}  ram: 4G': "line 4: ram is '4G'",
            f'{head}\tk: 1': 'line 4: this is not YAML .* has a tab',
            '[{"RAM": 1, "VCPUs": 1, "Is Public": true}]': 'with --long',
            '{ram: 1, vcpus: 1, specs: {a:b: c}}': 'and not specs',
            '&a {<<: *a}': 'merges itself',
            '\0\0\0\0\0\0\0\0': 'not YAML or JSON',
            '': 'no flavor was found',
            'flavors: []': 'no flavor was found',
            'openstack flavor create --property a=b c': 'this text has extra',
            f'{head}    k: 1\n  ram: 0': 'line 5: ram is 0',
        }.items():
            with self.assertRaisesRegex(yaml_files.BadFile, message, msg=text):
                read(text)
        with self.assertRaisesRegex(
            yaml_files.BadFile, 'line 2: this is not UTF'
        ):
            read('a: 1\nb: é', 'latin-1')

    def test_huge_file_is_refused_and_an_alias_bomb_is_harmless(self):
        keys = ', '.join(f'k{number}: 1' for number in range(2000))
        for text, message in {
            '#' * (yaml_files.MAX_BYTES + 1): 'larger than 4 MiB',
            '[' * 51 + ']' * 51: 'nested over 50 deep',
            '[' * 100_000: 'nested over 50 deep|nesting depth',
            f'- &a {{{keys}}}\n' + '- {<<: *a}\n' * 600: 'merges come to over',
        }.items():
            with self.assertRaisesRegex(yaml_files.BadFile, message):
                read(text)
        bomb = 'l0: &l0 {name: a, extra_specs: {}}\n' + ''.join(
            f'l{level + 1}: &l{level + 1} [*l{level}, *l{level}, *l{level}]\n'
            for level in range(40)
        )
        self.assertEqual([Flavor('a', {}, {})], read(bomb))

    @hypothesis.given(
        strategies.dictionaries(
            strategies.text('abc:_.-09', min_size=1, max_size=8),
            strategies.text(
                strategies.characters(exclude_characters='{%', codec='utf-8')
            )
            | strategies.integers(),
        )
    )
    def test_what_a_program_wrote_is_read_back(self, specs):
        written = {'name': 'a', 'extra_specs': specs}
        expected = Flavor(
            'a', {key: str(value) for key, value in specs.items()}, {}
        )
        for text in (json.dumps(written), yaml.safe_dump(written)):
            self.assertEqual(
                [expected], flavor_file.read(io.BytesIO(text.encode()))
            )

    @hypothesis.settings(max_examples=500)
    @hypothesis.given(
        strategies.lists(
            strategies.sampled_from(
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
                    *('1', 'x', '!!int ', '!!float ', '~', ':1', '"\\ud83d'),
                ]
            )
        ).map(''.join)
    )
    def test_any_text_is_read_or_refused(self, text):
        try:
            self.assertTrue(flavor_file.read(io.BytesIO(text.encode())))
        except yaml_files.BadFile as exc:
            self.assertTrue(str(exc).endswith('.'))

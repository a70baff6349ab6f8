"""What the manual promises to programs exists, and its samples have tests."""

import dataclasses
import importlib
from importlib import metadata
from importlib import resources
import re
import unittest

import tests
from tests import manual

PAGE = (manual.SOURCE / 'python-interface.rst').read_text()
MODULES = {
    'nova_plugin.extra_specs.definitions',
    'nova_plugin.extra_specs.rules',
    'nova_plugin.extra_specs.sphinxext',
    'nova_plugin.one_time_use.cleaners.base',
    'osc_plugin.baremetal',
    'osc_plugin.extra_specs',
    'osc_plugin.flavors',
    'osc_plugin.otu_history',
    'osc_plugin.resources',
    'osc_plugin.services',
}


def terms_by_section():
    """Return the literal terms of the definition lists under each heading."""
    _, *parts = re.split(r'^(.+)\n[=-]{4,}\n', PAGE, flags=re.MULTILINE)
    sections = {}
    for title, text in zip(parts[::2], parts[1::2], strict=True):
        lines = re.findall(r'^(``.+``)\n   \S', text, re.MULTILINE)
        if terms := re.findall(r'``(.+?)``', ' '.join(lines)):
            sections[title.strip('`')] = terms
    return sections


def source_of(*folders):
    return '\n'.join(
        path.read_text()
        for folder in folders
        for path in (tests.ROOT / folder).rglob('*.py')
    )


class PythonInterfaceTest(unittest.TestCase):
    def setUp(self):
        self.sections = terms_by_section()

    def test_every_section_is_one_that_is_checked(self):
        self.assertEqual(
            {
                *MODULES,
                'Groups that Outfitter reads',
                'Entry points that Outfitter provides',
                'Files',
            },
            set(self.sections),
        )

    def test_every_name_exists(self):
        for module_name in MODULES:
            module = importlib.import_module(module_name)
            for term in self.sections[module_name]:
                class_name, _, name = term.rpartition('.')
                owner = getattr(module, class_name) if class_name else module
                names = dir(owner)
                if dataclasses.is_dataclass(owner):
                    names += [
                        field.name for field in dataclasses.fields(owner)
                    ]
                self.assertIn(name, names, f'{module_name}.{term}')

    def test_every_group_is_named_by_the_code(self):
        source = source_of('nova_plugin')
        for group in self.sections['Groups that Outfitter reads']:
            self.assertTrue(f"'{group}'" in source, group)

    def test_every_entry_point_is_installed(self):
        installed = {
            f'{entry_point.group}:{entry_point.name}'
            for entry_point in metadata.distribution('outfitter').entry_points
        }
        listed = self.sections['Entry points that Outfitter provides']
        self.assertEqual(set(), set(listed) - installed)

    def test_every_file_exists(self):
        for path in self.sections['Files']:
            package, _, rest = path.partition('/')
            self.assertTrue((resources.files(package) / rest).is_file(), path)


class SamplesTest(unittest.TestCase):
    def test_every_python_block_has_a_name_and_a_test(self):
        tested = re.findall(
            r"manual\.(?:run_)?sample\(\s*'([\w-]+)'",
            source_of('tests/functional'),
        )
        self.assertCountEqual(
            set(tested), [name for name, _ in manual.samples()]
        )

    def test_block_is_found_without_a_name_and_within_a_list(self):
        text = '* Item\n\n  .. code:: python\n\n     if a:\n       b\n\n  Text'
        self.assertEqual(
            [(None, '\nif a:\n  b\n\n')], list(manual.samples_in(text))
        )

    def test_every_python_file_is_used_by_a_test(self):
        source = source_of('tests/unit', 'tests/functional', 'tests/system')
        folder = manual.SOURCE / 'samples'
        used = set(re.findall(r"doc/source/samples/([\w.-]+)'", source))
        self.assertEqual(
            set(),
            {
                path.relative_to(folder).parts[0]
                for path in folder.rglob('*.py')
            }
            - used,
        )

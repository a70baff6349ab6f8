"""Operators' definitions, and the manual that is made from them."""

import os
import pathlib
import sys
import tempfile
import tomllib
import unittest
from unittest import mock

from nova.objects import image_meta

from nova_plugin.extra_specs import registry
from nova_plugin.extra_specs import sources
import tests
from tests import helpers

SAMPLE = tests.ROOT / 'doc/source/samples/site-extra-specs'
THEIRS = """
from nova.api.validation.extra_specs import base

def define(name, **parameter):
    return base.ExtraSpecValidator(
        name, 'Theirs.', {'type': int, 'max': 3},
        parameters=[{'name': 'x', **parameter}] if parameter else [],
    )

def register():
    return [
        *map(define, ['old:key', 'hw:cpu_policy', 'resources:VCPU']),
        define('capabilities:rack'),
        define('hw:{x}', pattern='.+'),
    ]

NOT_DEFINITIONS = [define('half:key'), 'a text']
BAD_PATTERN = [define('bad:{x}', pattern='(')]
"""


class SiteTestCase(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(
            self.enterContext(tempfile.TemporaryDirectory())
        )
        self.path = [str(self.folder), str(SAMPLE)]
        project = tomllib.loads((SAMPLE / 'pyproject.toml').read_text())
        self.install('site', project['project']['entry-points'])

    def install(self, name, groups):
        """Leave what pip would. The slow tier runs pip itself."""
        record = self.folder / f'{name}-1.0.dist-info'
        record.mkdir()
        (record / 'METADATA').write_text(f'Name: {name}\nVersion: 1.0\n')
        (record / 'entry_points.txt').write_text(
            ''.join(
                f'[{group}]\n'
                + ''.join(f'{x} = {y}\n' for x, y in points.items())
                for group, points in groups.items()
            )
        )

    def attempt(self, *command):
        path = os.pathsep.join(self.path)
        return helpers.attempt(*command, env=os.environ | {'PYTHONPATH': path})


class SourcesTest(SiteTestCase):
    def load(self):
        with mock.patch.object(sys, 'path', [*self.path, *sys.path]):
            loaded = sources.load.__wrapped__()
        return registry.Registry(loaded.definitions), loaded.problems

    def test_sample_package_defines_its_specs(self):
        known, problems = self.load()
        self.assertEqual([], problems)
        self.assertEqual((), known.examine('site:tier', 'gold'))
        for key, value, fix in (
            ('site:tier', 'golf', "Did you mean 'gold'?"),
            ('site_tier', 'gold', "Did you mean 'site:tier'?"),
            ('site:gold', 'true', "Use 'site:tier'."),
        ):
            self.assertEqual([fix], [x.fix for x in known.examine(key, value)])

    def test_operators_rank_below_nova_and_a_broken_one_is_named(self):
        (self.folder / 'theirs.py').write_text(THEIRS)
        broken = {
            'absent': 'no_such_module:LIST',
            'mixed': 'theirs:NOT_DEFINITIONS',
            'pattern': 'theirs:BAD_PATTERN',
        }
        self.install(
            'theirs',
            {sources.STOCK_GROUP: {'a': 'theirs'}, sources.GROUP: broken},
        )

        known, problems = self.load()

        for key, source in {
            'old:key': 'a',
            'hw:new': 'a',
            'capabilities:rack': 'a',
            'hw:cpu_policy': 'nova',
            'hw:numa_cpus.0': 'nova',
            'resources:VCPU': 'nova',
            'site:tier': 'site',
        }.items():
            self.assertEqual(source, known.find(key).source, key)
        self.assertIsNone(known.find('half:key'))
        for problem, point in zip(problems, broken.items(), strict=True):
            self.assertIn(' = '.join(point), problem)
        result = self.attempt('outfitter-metadefs', self.folder / 'out')
        self.assertEqual(1, result.returncode)
        self.assertIn('absent = no_such_module', result.stderr)


class SphinxTest(SiteTestCase):
    def build(self, text):
        (self.folder / 'conf.py').write_text(
            "extensions = ['nova_plugin.extra_specs.sphinxext']"
        )
        (self.folder / 'index.rst').write_text(text)
        return self.attempt(
            'sphinx-build', '-qW', self.folder, self.folder / 'html'
        )

    def test_any_manual_can_describe_and_refer_to_everything(self):
        result = self.build(
            ':extra-spec:`hw:numa_cpus.0`, :extra-spec:`the tier <site:tier>` '
            'and :image-property:`hw_disk_bus`.\n\n'
            '.. extra-specs::\n\n.. image-properties::\n'
        )
        self.assertEqual(0, result.returncode, result.stderr)
        page = (self.folder / 'html/index.html').read_text()
        for target in (
            'extra-spec-hw-numa_cpus.-num',
            'extra-spec-site-tier',
            'image-property-hw_disk_bus',
        ):
            self.assertIn(f'id="{target}"', page)
            self.assertIn(f'reference internal" href="#{target}"', page)
        self.assertEqual(
            len(image_meta.ImageMetaProps.fields),
            page.count('class="std image-property"'),
        )
        self.assertRegex(
            page, r'(?s)id="image-property-hw_disk_bus".{,2000}>virtio<'
        )

    def test_slip_in_a_reference_or_a_prefix_is_reported(self):
        result = self.build(
            ':extra-spec:`hw:cpu_polcy`\n\n.. extra-specs:: hw: hww:\n'
        )
        self.assertIn('target not found: hw:cpu_polcy', result.stderr)
        self.assertIn("No extra-spec starts with 'hww:'", result.stderr)

"""A base for tests that install an operator's definitions."""

import os
import pathlib
import tempfile
import tomllib
import unittest

import tests
from tests import helpers

SAMPLE = tests.ROOT / 'doc/source/samples/site-extra-specs'


class SiteTestCase(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(
            self.enterContext(tempfile.TemporaryDirectory())
        )
        self.path = [str(self.folder), str(SAMPLE)]
        project = tomllib.loads((SAMPLE / 'pyproject.toml').read_text())
        self.install('site', project['project']['entry-points'])

    def install(self, name, groups):
        """Write the metadata that pip would. The slow tier runs pip itself."""
        record = self.folder / f'{name}-1.0.dist-info'
        record.mkdir()
        (record / 'METADATA').write_text(f'Name: {name}\nVersion: 1.0\n')
        (record / 'entry_points.txt').write_text(
            ''.join(
                f'[{group}]\n'
                + ''.join(
                    f'{name} = {target}\n' for name, target in points.items()
                )
                for group, points in groups.items()
            )
        )

    def attempt(self, *command):
        path = os.pathsep.join(self.path)
        return helpers.attempt(*command, env=os.environ | {'PYTHONPATH': path})

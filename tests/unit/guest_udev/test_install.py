import ast
import base64
import gzip
import io
import pathlib
import subprocess
import sys
import tempfile
import zipfile

import yaml

from guest_udev import cli
from guest_udev import install
import tests
from tests.unit.guest_udev import machines

# The maxLength of user_data in Nova's schema, which applies after base64.
USER_DATA_LIMIT = 65535


def code_of(source):
    """Return a module's statements and their line numbers, less docstrings."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, ast.ClassDef, ast.FunctionDef)):
            node.body = node.body[ast.get_docstring(node) is not None :]
    lines = [getattr(node, 'lineno', None) for node in ast.walk(tree)]
    return ast.dump(tree), lines


class InstallTest(machines.TestCase):
    def test_user_data_has_the_program_and_leaves_room_for_the_users_own(self):
        text = install.cloud_config()
        ((*_, script),) = yaml.safe_load(text)['bootcmd']
        payload = script.partition('\n')[2].partition('\nEND\n')[0]

        program = gzip.decompress(base64.b64decode(payload))
        self.assertEqual(install.program(), program)
        self.assertLess(
            len(base64.b64encode(text.encode())), USER_DATA_LIMIT / 2
        )

    def test_program_has_all_of_the_code_and_none_of_the_prose(self):
        archive = zipfile.ZipFile(io.BytesIO(install.program()))
        sources = list(tests.ROOT.glob('guest_udev/*.py'))
        self.assertIn(pathlib.Path(cli.__file__).resolve(), sources)
        for source in sources:
            packed = archive.read(f'guest_udev/{source.name}')
            self.assertEqual(code_of(source.read_bytes()), code_of(packed))
            self.assertEqual('', ast.get_docstring(ast.parse(packed)))
            self.assertNotRegex(packed, rb'(?m)^ *#:? ')

    def test_program_in_an_image_runs_alone_and_installs_the_same_files(self):
        images = []
        for _ in range(2):
            folder = self.enterContext(tempfile.TemporaryDirectory())
            images.append(pathlib.Path(folder))
            (images[-1] / 'etc').mkdir()

        self.assertEqual(0, cli.main(['install', '--root', str(images[0])]))
        program = images[0] / 'usr/local/bin/outfitter-udev'
        python = [sys.executable, '-I', '-S']
        subprocess.run(
            [*python, program, 'install', '--root', images[1]], check=True
        )

        first, second = (
            {
                path.relative_to(image): path.read_bytes()
                for path in image.rglob('*')
                if path.is_file()
            }
            for image in images
        )
        self.assertEqual(4, len(first))
        self.assertEqual(first, second)

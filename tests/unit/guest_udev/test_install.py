import base64
import gzip
import pathlib
import sys
import tempfile
import unittest

import yaml

from guest_udev import cli
from guest_udev import install
from tests import helpers

NOVAS_LIMIT = 65535


class InstallTest(unittest.TestCase):
    def test_user_data_has_the_program_and_leaves_room_for_the_users_own(self):
        text = install.cloud_config()
        ((*_, script),) = yaml.safe_load(text)['bootcmd']
        payload = script.partition('\n')[2].partition('END\n')[0]

        program = gzip.decompress(base64.b64decode(payload))
        self.assertEqual(install.program(), program)
        self.assertLess(len(base64.b64encode(text.encode())), NOVAS_LIMIT / 2)

    def test_program_in_an_image_runs_alone_and_installs_the_same_files(self):
        images = []
        for _ in range(2):
            folder = self.enterContext(tempfile.TemporaryDirectory())
            images.append(pathlib.Path(folder))
            (images[-1] / 'etc').mkdir()

        self.assertEqual(0, cli.main(['install', '--root', str(images[0])]))
        helpers.run(
            *(sys.executable, '-I', '-S'),
            images[0] / 'usr/local/bin/outfitter-udev',
            *('install', '--root', images[1]),
        )

        first, second = (
            {
                x.relative_to(image): x.read_bytes()
                for x in image.rglob('*')
                if x.is_file()
            }
            for image in images
        )
        self.assertEqual(3, len(first))
        self.assertEqual(first, second)

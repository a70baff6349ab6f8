"""The guest tool's packages, as dpkg and rpm read them."""

import pathlib
import shutil
import tempfile
import unittest

from tests import helpers

COMMAND = 'outfitter-udev-packages'
SHARED = {
    '/usr/bin/outfitter-udev',
    '/usr/lib/dracut/modules.d/50outfitter-udev/module-setup.sh',
    '/usr/lib/outfitter-udev/early-rules',
    '/usr/lib/systemd/system/outfitter-udev.service',
    '/usr/lib/udev/rules.d/99-outfitter.rules',
}


@unittest.skipUnless(shutil.which('rpmbuild'), 'It needs rpmbuild.')
class PackagesTest(unittest.TestCase):
    def test_one_command_builds_both_with_the_program_and_its_hooks(self):
        folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))

        deb, rpm = helpers.run(COMMAND, folder / 'new one').splitlines()

        in_rpm = helpers.run('rpm', '--dbpath', folder / 'db', '-qlp', rpm)
        self.assertLess(SHARED, set(in_rpm.split()))
        helpers.run('dpkg-deb', '--extract', deb, folder)
        for path in (
            *SHARED,
            '/usr/share/initramfs-tools/hooks/outfitter-udev',
        ):
            self.assertTrue((folder / path[1:]).is_file(), path)
        self.assertIn(
            'refresh', helpers.run(folder / 'usr/bin/outfitter-udev', '--help')
        )

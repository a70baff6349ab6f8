import ast
import base64
import io
import os
import pathlib
import subprocess
import sys
import tempfile
from unittest import mock
import zipfile

import yaml

from guest_udev import archive
from guest_udev import cli
from guest_udev import errors
from guest_udev import install
from guest_udev import settings
from guest_udev.packaging import user_data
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


class UserDataTest(machines.TestCase):
    def test_users_own_keys_are_appended_and_leave_the_installer_alone(self):
        text = user_data.render([settings.Setting.AZIMUTH_NAMES])
        (command,) = yaml.safe_load(text)['bootcmd']

        config = yaml.safe_load(text + 'bootcmd: [echo café]\n')

        self.assertEqual(['echo café'], config['bootcmd'])
        self.assertEqual(command, config['random_seed']['command'])
        unpack, _, rest = command[-1].partition('\nEND\n')
        unpacked = subprocess.check_output(
            ['sh', '-c', unpack.replace('>/run/outfitter-udev.pyz', '')]
        )
        self.assertEqual(archive.program(), unpacked)
        self.assertIn('.pyz install --azimuth-names\n', rest)

    def test_half_of_novas_limit_is_left_for_the_user(self):
        text = user_data.render(settings.Setting)
        self.assertLess(
            len(base64.b64encode(text.encode())), USER_DATA_LIMIT / 2
        )


class InstallTest(machines.TestCase):
    def folder(self):
        return pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))

    def install(self, image, *options):
        (image / 'etc').mkdir(exist_ok=True)
        words = ['install', '--root', str(image), *options]
        self.assertEqual(0, cli.main(words))

    def test_program_has_all_of_the_code_and_none_of_the_prose(self):
        packed_files = zipfile.ZipFile(io.BytesIO(archive.program()))
        sources = list(tests.ROOT.glob('guest_udev/*.py'))
        self.assertIn(pathlib.Path(cli.__file__).resolve(), sources)
        for source in sources:
            packed = packed_files.read(f'guest_udev/{source.name}')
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
        program = images[0] / 'usr/bin/outfitter-udev'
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

    def test_older_python_gets_a_sentence(self):
        program = self.folder() / 'program'
        program.write_bytes(archive.program())
        pretend = (
            'import runpy, sys; sys.version_info = (3, 6, 8); '
            'runpy.run_path(sys.argv[1])'
        )
        result = subprocess.run(
            [sys.executable, '-I', '-c', pretend, program],
            capture_output=True,
            text=True,
        )
        self.assertEqual(
            (
                1,
                'outfitter-udev: It needs Python 3.9 or later, and python3 '
                'is 3.6.\n',
            ),
            (result.returncode, result.stderr),
        )

    def test_no_link_leads_out_of_the_image(self):
        image, outside = self.folder(), self.folder()
        victim = outside / 'victim'
        victim.write_text('mine')
        (image / 'etc/udev/rules.d').mkdir(parents=True)
        (image / 'usr').symlink_to(outside)
        (image / 'etc/systemd').symlink_to('../' * 20 + str(outside))
        for name in ('99-outfitter.rules', '.99-outfitter.rules.new'):
            (image / 'etc/udev/rules.d' / name).symlink_to(victim)

        self.install(image)

        self.assertEqual([victim], list(outside.iterdir()))
        self.assertEqual('mine', victim.read_text())
        inside = image / outside.relative_to('/')
        self.assertTrue((inside / 'bin/outfitter-udev').is_file())
        self.assertTrue((inside / 'system/outfitter-udev.service').is_file())

    def test_loop_of_links_is_an_error(self):
        image = self.folder()
        (image / 'usr').symlink_to('/usr')
        with self.assertRaisesRegex(errors.Error, 'loop of links'):
            install.write(image, [])

    def test_files_and_folders_get_the_selinux_label_of_their_folder(self):
        image = self.folder()
        labels = {'etc': b'u:r:etc_t\0', 'usr/bin': b'u:r:bin_t\0'}
        try:
            for path, label in labels.items():
                (image / path).mkdir(parents=True)
                os.setxattr(image / path, 'security.selinux', label)
        except OSError as exc:
            self.skipTest(f'No label can be set here: {exc}')

        self.install(image)

        for path, label in labels.items():
            self.assertEqual(
                {label},
                {
                    os.getxattr(each, 'security.selinux')
                    for each in (image / path).rglob('*')
                },
            )

    def test_copy_in_usr_local_becomes_a_link_to_the_new_program(self):
        image = self.folder()
        old = image / 'usr/local/bin/outfitter-udev'
        old.parent.mkdir(parents=True)
        old.write_text('old')
        self.install(image)
        self.assertEqual('/usr/bin/outfitter-udev', os.readlink(old))

    def test_program_goes_to_etc_where_usr_is_read_only(self):
        image = self.folder()
        (image / 'var/usrlocal/bin').mkdir(parents=True)
        (image / 'usr').mkdir()
        (image / 'usr/local').symlink_to('../var/usrlocal')
        with mock.patch('os.statvfs') as statvfs:
            statvfs.return_value.f_flag = os.ST_RDONLY
            self.install(image)

        program = os.readlink(image / 'var/usrlocal/bin/outfitter-udev')
        self.assertEqual('/etc/outfitter-udev/outfitter-udev', program)
        self.assertEqual(archive.program(), (image / program[1:]).read_bytes())
        for name in install.configuration('etc'):
            self.assertIn(program, (image / name).read_text())

    def test_option_turns_its_setting_on(self):
        image = self.folder()
        self.install(image, '--openstack-guest')
        self.assertEqual(
            [settings.Setting.OPENSTACK_GUEST],
            [setting for setting in settings.Setting if setting.is_on(image)],
        )

from importlib import metadata
import json
import pathlib
import sys
import tempfile
import unittest
from unittest import mock

from nova import exception
from nova.pci import whitelist
from oslo_config import cfg
import stevedore

from nova_plugin import conf
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.cleaning import profiles
from nova_plugin.one_time_use.tracker import device_spec


def check_spelling(**tags):
    spec = json.dumps({'vendor_id': '8086', **tags})
    device_spec.check_spelling(whitelist.Whitelist([spec]).specs)


class FlagTest(unittest.TestCase):
    def test_typos_are_refused_with_the_right_name(self):
        for key in (
            *('one-time-use', 'One_Time_Use', 'oneTimeUse', 'one time use'),
            *('one_time_use ', 'one_time', 'on_time_use', 'one_tim_use'),
            *('one_time_used', '1_time_use', 'single_use', 'OTU'),
        ):
            with self.assertRaisesRegex(
                exception.InvalidConfiguration, "Did you mean 'one_time_use'"
            ):
                check_spelling(**{key: 'true'})

    def test_null_is_refused(self):
        with self.assertRaisesRegex(
            exception.InvalidConfiguration, 'one_time_use is neither'
        ):
            check_spelling(one_time_use=None)

    def test_tags_that_operators_use_pass(self):
        check_spelling(
            **dict.fromkeys(
                (
                    *('physical_network', 'trusted', 'device_type', 'managed'),
                    *('resource_class', 'traits', 'live_migratable', 'name'),
                    *('numa_node', 'dev_type', 'use', 'owner', 'runtime'),
                ),
                'false',
            ),
            one_time_use=False,
        )


class ProfilesTest(unittest.TestCase):
    def load(self, **sections):
        text = f'[outfitter]\ncleaning_profiles = {", ".join(sections)}\n'
        for name, lines in sections.items():
            text += f'[outfitter_cleaning_{name}]\n{lines}\n'
        folder = self.enterContext(tempfile.TemporaryDirectory())
        path = pathlib.Path(folder, 'nova.conf')
        path.write_text(text)
        options = cfg.ConfigOpts()
        conf.register(options)
        options([], default_config_files=[str(path)])
        return profiles.load(options)

    def test_one_profile_may_match_and_its_chain_keeps_its_order(self):
        found = self.load(
            gpus='resource_classes = custom_gpu\ncleaners = pci-reset',
            slot='addresses = 0000:8A:*.*\ncleaners = pci-reset, command\n'
            'command = /bin/true',
        )

        def chain(address, name):
            device = records.Device(address, '', resource_class=name, id='')
            profile = profiles.choose(found, device)
            return profile and list(profile.cleaners)

        self.assertEqual(
            ['pci-reset', 'command'], chain('0000:8a:00.0', 'CUSTOM_NVME')
        )
        with self.assertRaisesRegex(profiles.Ambiguous, 'gpus and slot match'):
            chain('0000:8a:00.0', 'CUSTOM_GPU')
        self.assertEqual(['pci-reset'], chain('0000:01:00.0', 'CUSTOM_GPU'))
        self.assertIsNone(chain('0000:01:00.0', 'CUSTOM_NVME'))

    def test_profile_that_cannot_work_is_refused_with_the_cause(self):
        named = 'resource_classes = CUSTOM_X\ncleaners = '
        for lines, cause in {
            '': 'set cleaners',
            'cleaners = nvme': 'resource_classes or addresses',
            f'{named}nvm': "'nvm' is not one of command, nvme, pci-reset",
            f'{named}pci-reset, pci-reset': 'twice',
            f'{named}command': 'names no program',
            f'{named}command\ncommand = true': 'absolute path',
            f'{named}command\ncommand = /bin/true "x': 'quotation',
            f'{named}nvme\nnvme_minimum_method = best': 'crypto-sanitize',
            f'{named}pci-reset\ntimeout = 0': 'timeout is not valid',
            f'{named}command\ncommand = /bin/true $X': r'Write \$\$',
            f'{named}pci-reset\naddresses = 81:00.0': 'such as 0000:81:00.0',
        }.items():
            with self.assertRaisesRegex(
                profiles.BadProfile, rf'\[outfitter_cleaning_bad\].*{cause}'
            ):
                self.load(bad=lines)

    def test_cleaner_that_cannot_be_imported_stops_only_its_own_profiles(self):
        module = 'nova_plugin.one_time_use.cleaners.command'
        self.enterContext(mock.patch.dict(sys.modules, {module: None}))
        named = 'addresses = 0000:8*:00.0\ncleaners = '

        (profile,) = self.load(gpus=f'{named}pci-reset')

        self.assertEqual(['pci-reset'], list(profile.cleaners))
        with self.assertRaisesRegex(
            profiles.BadProfile, "'command' cannot be loaded: ModuleNotFound"
        ):
            self.load(gpus=f'{named}command')

    def test_name_that_two_packages_give_to_cleaners_is_refused(self):
        package = 'nova_plugin.one_time_use.cleaners'
        installed = [
            metadata.EntryPoint(
                'erase', f'{package}.{target}', profiles.NAMESPACE
            )
            for target in ('nvme:NvmeCleaner', 'pci_reset:ResetCleaner')
        ]
        self.enterContext(
            mock.patch.dict(
                stevedore.ExtensionManager.ENTRY_POINT_CACHE,
                {profiles.NAMESPACE: installed},
            )
        )

        with self.assertRaisesRegex(
            profiles.BadProfile, 'nvme:NvmeCleaner, .*pci_reset:ResetCleaner'
        ):
            self.load(drives='addresses = 0000:8*:00.0\ncleaners = erase')

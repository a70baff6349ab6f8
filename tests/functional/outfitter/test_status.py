"""``outfitter-status``, on written files and on stand-ins for the services."""

import functools
import os
import pathlib
import sqlite3
import subprocess
import sys
import tempfile
import unittest

import sqlalchemy as sa

from cloud_sandbox import compat
from cloud_sandbox import config
from nova_plugin.one_time_use.store import presence
from tests import helpers
from tests.unit.nova_plugin.one_time_use.audit import histories

SUCCESS, WARNING, FAILURE = range(3)
TAGS, SPECS = 'Device tags', 'Extra spec validation'
DEVICES, TEMPLATES = 'One-time-use devices', 'Deploy templates'
METADATA = 'Distributed metadata'

API = '[api_database]\nconnection = mysql://db/nova_api\n'
OUR_DRIVER = '[DEFAULT]\ncompute_driver = outfitter.LibvirtDriver\n'
NOVAS_DRIVER = '[DEFAULT]\ncompute_driver = libvirt.LibvirtDriver\n'
FLAGGED = """
[pci]
report_in_placement = true
device_spec = [{"vendor_id": "1b36", "one_time_use": "yes"}]
[filter_scheduler]
pci_in_placement = true
"""
IRONIC = """
[DEFAULT]
enabled_vendor_interfaces = no-vendor,outfitter
[api]
middleware = outfitter
"""
# The contracts take seconds to check, and test_releases is about them.
WITHOUT_CONTRACTS = """
import sys
from outfitter.status import cmd, probe
probe.problems = lambda contracts: []
sys.exit(cmd.main())
"""
status = functools.partial(
    helpers.status, command=(sys.executable, '-c', WITHOUT_CONTRACTS)
)
needs_the_flag = unittest.skipUnless(
    compat.has_one_time_use(), 'This Nova has no one_time_use flag.'
)


class StatusTest(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(
            self.enterContext(tempfile.TemporaryDirectory())
        )
        self.file = self.folder / 'service.conf'

    def check(self, text, **options):
        self.file.write_text(text)
        return status('--config-file', self.file, **options)

    def paste(self, stock):
        text = config.Renderer(stock).nova_paste()
        (self.folder / 'api-paste.ini').write_text(text)

    def assert_says(self, found, code, *parts):
        self.assertEqual(code, found[0], found)
        for part in parts:
            self.assertIn(part, found[1])

    def start(self, command, *options):
        """Run a process whose command line looks like that of a service."""
        options = options or [f'--config-file={self.file.name}']
        (self.folder / command).write_text('print(flush=True); input()')
        service = self.enterContext(
            subprocess.Popen(
                [sys.executable, command, *options],
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
        )
        self.addCleanup(service.kill)
        service.stdout.readline()

    def test_host_without_outfitter_has_five_features_off(self):
        self.paste(stock=True)
        self.assertEqual(
            [(SUCCESS, 'Off.')] * 5,
            list(self.check(API + NOVAS_DRIVER).values()),
        )

    def test_api_alone_is_said_to_refuse_duplicate_tags_only_if_it_does(self):
        section = '[app:osapi_compute_app_v21]\nuse = egg:outfitter#compute\n'
        (self.folder / 'api-paste.ini').write_text(section)
        self.assert_says(self.check(API)[TAGS], SUCCESS, 'refuses duplicate')
        allowed = f'{API}[outfitter]\nunique_device_tags = false\n'
        self.assertEqual((SUCCESS, 'Off.'), self.check(allowed)[TAGS])

    @needs_the_flag
    def test_nova_is_on_and_each_missing_part_is_named(self):
        self.paste(stock=False)
        found = self.check(API + OUR_DRIVER + FLAGGED)
        self.assertEqual((SUCCESS, 'On.'), found[TAGS])
        self.assert_says(found[SPECS], SUCCESS, 'On.', '= permissive')
        self.assert_says(found[DEVICES], SUCCESS, 'On.', 'cleaning_profiles')

        self.paste(stock=True)
        mode = '[outfitter]\ndefault_validation = strict\n'
        found = self.check(API + OUR_DRIVER + FLAGGED + mode)
        for name in (TAGS, SPECS, DEVICES):
            self.assert_says(
                found[name], WARNING, 'Half enabled.', 'egg:outfitter#compute'
            )
        self.assertIn('egg:outfitter#metadata', found[TAGS][1])

    @needs_the_flag
    def test_missing_tables_of_the_audit_trail_are_named(self):
        self.paste(stock=False)
        url = f'sqlite:///{self.folder}/api.sqlite'
        text = f'[api_database]\nconnection = {url}\n{OUR_DRIVER}{FLAGGED}'
        engine = sa.create_engine(url, poolclass=sa.NullPool)
        engine.connect().close()
        self.assert_says(
            self.check(text)[DEVICES], WARNING, 'outfitter-nova-dbsync upgrade'
        )
        histories.add_tables(engine)
        found = self.check(text)[DEVICES]
        self.assertEqual(SUCCESS, found[0])
        self.assertNotIn('audit trail', found[1])

    def test_compute_host_is_not_blamed_for_a_packaged_paste_file(self):
        self.paste(stock=True)
        self.assertEqual((SUCCESS, 'On.'), self.check(OUR_DRIVER)[TAGS])

    @needs_the_flag
    def test_unprotected_devices_are_named_with_the_fix(self):
        def without(option):
            return OUR_DRIVER + FLAGGED.replace(f'{option} = true', '')

        for text, code, expected in (
            (NOVAS_DRIVER + FLAGGED, FAILURE, 'Run outfitter-nova-compute'),
            (
                NOVAS_DRIVER.replace('.', '.driver.') + FLAGGED,
                FAILURE,
                'Plain',
            ),
            (
                OUR_DRIVER + FLAGGED.replace('yes', 'ture'),
                FAILURE,
                'true or false',
            ),
            (without('report_in_placement'), FAILURE, 'report_in_placement'),
            (without('pci_in_placement'), WARNING, 'pci_in_placement = true'),
            (
                OUR_DRIVER + FLAGGED.replace('_time_', '-time-'),
                FAILURE,
                'write one_',
            ),
        ):
            self.assert_says(
                self.check(text)[DEVICES], code, 'Half enabled.', expected
            )

    @needs_the_flag
    def test_plain_service_that_runs_is_seen_whatever_its_driver(self):
        self.start('nova-compute')
        for driver in (
            OUR_DRIVER,
            '[DEFAULT]\ncompute_driver = fake.FakeDriver\n',
        ):
            self.assert_says(
                self.check(driver + FLAGGED)[DEVICES], FAILURE, 'Plain nova'
            )

    @needs_the_flag
    def test_options_are_read_as_oslo_config_reads_them(self):
        self.file.write_text(OUR_DRIVER + FLAGGED)
        self.start('nova-compute', '--config', 'is-ambiguous')
        found = status('--config-f', self.file)
        self.assert_says(found[DEVICES], SUCCESS, 'On.')

        self.start('nova-compute', '--debug', '--config-fi', self.file.name)
        found = status('--config-f', self.file)
        self.assert_says(found[DEVICES], FAILURE, 'Plain nova')

    @needs_the_flag
    def test_cleaner_that_is_configured_has_to_run(self):
        text = (
            f'{OUR_DRIVER}{FLAGGED}[outfitter]\ncleaning_profiles = drives\n'
        )
        self.assert_says(
            self.check(text)[DEVICES], FAILURE, 'drives] cleaners'
        )
        text += '[outfitter_cleaning_drives]\ncleaners = nvme\n'
        self.start('outfitter-nova-compute')
        self.assert_says(self.check(text)[DEVICES], WARNING, 'Start outfitter')
        self.start('outfitter-device-cleaner')
        self.assertEqual((SUCCESS, 'On.'), self.check(text)[DEVICES])

    @needs_the_flag
    def test_cleaner_in_another_container_is_seen_by_its_lock(self):
        text = (
            f'{OUR_DRIVER}host = compute1\n{FLAGGED}'
            f'[outfitter]\ncleaning_profiles = drives\n'
            f'device_ledger_path = {self.folder}\n'
            f'[outfitter_cleaning_drives]\ncleaners = nvme\n'
        )
        self.start('outfitter-nova-compute')
        (self.folder / 'compute1').mkdir()
        cleaner = presence.Presence(self.folder / 'compute1')
        cleaner.hold()
        self.assertEqual((SUCCESS, 'On.'), self.check(text)[DEVICES])
        cleaner.release()
        self.assert_says(self.check(text)[DEVICES], WARNING, 'Start outfitter')

    @needs_the_flag
    def test_default_folder_is_read_with_named_files_and_the_last_wins(self):
        folder = self.folder / '.nova/nova.conf.d'
        folder.mkdir(parents=True)
        (folder / 'pci.conf').write_text(NOVAS_DRIVER + FLAGGED)
        found = self.check('', prefix=('env', f'HOME={self.folder}'))
        self.assert_says(found[DEVICES], FAILURE, 'Plain nova-compute')

        self.file.write_text(OUR_DRIVER)
        found = status('--config-dir', folder, '--config-file', self.file)
        self.assert_says(found[DEVICES], SUCCESS, 'On.')

    def test_novas_paste_file_is_not_read_for_another_services_files(self):
        (self.folder / '.nova').mkdir()
        text = config.Renderer(stock=False).nova_paste()
        (self.folder / '.nova/api-paste.ini').write_text(text)
        home = ('env', f'HOME={self.folder}')
        self.assertEqual('Off.', self.check(IRONIC, prefix=home)[TAGS][1])
        self.assertEqual('On.', self.check(API, prefix=home)[TAGS][1])

    def test_feature_that_is_expected_fails_unless_it_is_whole(self):
        expect = ('--expect', 'device_tags', '--expect=one-time-use_devices')
        self.file.write_text(OUR_DRIVER)
        found = status('--config-file', self.file, *expect)
        self.assertEqual((SUCCESS, 'On.'), found[TAGS])
        self.assertEqual((SUCCESS, 'Off.'), found[METADATA])
        self.assert_says(found[DEVICES], FAILURE, 'Off. It is expected')
        self.paste(stock=True)
        self.file.write_text(API + OUR_DRIVER)
        found = status('--config-file', self.file, *expect)
        self.assert_says(found[TAGS], FAILURE, 'Half enabled.')
        typo = helpers.attempt(
            'outfitter-status', 'upgrade', 'check', '--expect', 'device-tags'
        )
        self.assertEqual(FAILURE, typo.returncode)
        self.assertIn('distributed_metadata', typo.stderr)

    def test_paste_file_is_the_one_that_nova_loads(self):
        self.paste(stock=False)
        (self.folder / 'api-paste.ini').rename(self.folder / 'other.ini')
        self.paste(stock=True)
        text = f'{API}[wsgi]\napi_paste_config = other.ini\n'
        self.assertEqual('Off.', self.check(text)[TAGS][1])
        variable = ('env', 'OS_NOVA_CONFIG_FILES=other.ini;nova.conf')
        self.assertEqual('On.', self.check(API, prefix=variable)[TAGS][1])
        self.start('nova-api')
        self.assertEqual('On.', self.check(text)[TAGS][1])

    def test_typo_in_one_of_our_names_is_not_reported_as_off(self):
        found = self.check(OUR_DRIVER.replace('Libvirt', 'LibVirt'))
        self.assert_says(found[TAGS], FAILURE, 'not outfitter.LibvirtDriver')
        (self.folder / 'api-paste.ini').write_text(
            '[app:metaapp]\nuse = egg:outfitter#compute\n'
        )
        self.assert_says(self.check('')[TAGS], FAILURE, 'outfitter#metadata')

    def test_both_metadata_extensions_at_once_fail(self):
        found = self.check(
            '[AGENT]\r\nextensions = metadata_path, distributed_metadata\r\n'
            '[ovs]\r\nbridge_mappings = public:br-ex, meta:br-meta\r\n'
        )
        self.assert_says(
            found[METADATA],
            FAILURE,
            'Remove one of the two',
            'bridge_mappings',
        )

    def test_ironic_needs_both_options_and_its_other_interfaces(self):
        for old, new, code, expected in (
            ('middleware = outfitter', '', WARNING, '[api] middleware'),
            (',outfitter', '', WARNING, 'Append outfitter'),
            ('no-vendor,', '', FAILURE, 'of your hardware types'),
        ):
            found = self.check(IRONIC.replace(old, new))[TEMPLATES]
            self.assert_says(found, code, 'Half enabled.', expected)
        found = self.check(
            f'{IRONIC}[outfitter]\nunrequested_templates = no\n'
        )
        self.assert_says(found[TEMPLATES], FAILURE, 'templates is not valid')

    def test_schema_that_is_behind_fails_until_it_is_upgraded(self):
        path = self.folder / 'ironic.sqlite'
        text = f'{IRONIC}[database]\nconnection = sqlite:///{path}\n'
        self.assert_says(self.check(text)[TEMPLATES], FAILURE, 'no table')
        self.assertFalse(path.exists())
        with sqlite3.connect(path) as database:
            database.execute('CREATE TABLE deploy_templates (id INTEGER)')
        self.assert_says(
            self.check(text)[TEMPLATES], FAILURE, 'ironic-dbsync upgrade'
        )

        helpers.run(
            'outfitter-ironic-dbsync', '--config-file', self.file, 'upgrade'
        )

        if not compat.ironic_loads_middleware():
            self.start('gunicorn', 'ironic_plugin.wsgi:application')
        self.assertEqual((SUCCESS, 'On.'), self.check(text)[TEMPLATES])

    def test_database_that_fails_is_a_warning_with_no_password(self):
        for url in ('mysql+pymysql://u:hunter2@127.0.0.1:1/x', 'u:hunter2@x'):
            found = self.check(f'{IRONIC}[database]\nconnection = {url}\n')
            self.assert_says(found[TEMPLATES], WARNING, 'schema is unknown')
            self.assertNotIn('hunter2', str(found))

    @unittest.skipIf(compat.has_one_time_use(), 'This Nova has the flag.')
    def test_flag_that_nova_would_ignore_fails(self):
        self.assert_says(
            self.check(OUR_DRIVER + FLAGGED)[DEVICES], FAILURE, 'Nova 2025.2'
        )

    @unittest.skipIf(compat.has_one_time_use(), 'This Nova has the flag.')
    def test_ledger_that_would_stop_the_service_fails(self):
        (self.folder / 'outfitter/compute1').mkdir(parents=True)
        found = self.check(
            f'{OUR_DRIVER}host = compute1\nstate_path = {self.folder}\n'
            f'[pci]\ndevice_spec = {{"vendor_id": "1b36"}}\n'
        )
        self.assert_says(found[DEVICES], FAILURE, 'has had such devices')

    @unittest.skipIf(compat.ironic_loads_middleware(), 'It needs no launcher.')
    def test_ironic_api_that_runs_without_the_launcher_is_seen(self):
        self.start('ironic-api')
        found = self.check(IRONIC)[TEMPLATES]
        self.assert_says(found, WARNING, 'outfitter-ironic-api')
        self.start('outfitter-ironic-api')
        self.assertEqual((SUCCESS, 'On.'), self.check(IRONIC)[TEMPLATES])

    def test_bad_input_is_named_and_gets_no_traceback(self):
        (self.folder / 'api-paste.ini').write_text('use = x')
        self.assert_says(self.check('')[SPECS], FAILURE, 'api-paste.ini')
        self.paste(stock=False)
        found = self.check(
            '[pci]\ndevice_spec = {x}\n[outfitter]\ndefault_validation = on\n'
        )
        self.assert_says(found[DEVICES], FAILURE, 'device_spec')
        self.assert_says(found[SPECS], FAILURE, 'default_validation')
        found = self.check(
            f'[pci]\ndevice_spec = {"[" * 50_000}\n'
            f'[outfitter]\ndefault_validation = $default_validation\n'
        )
        self.assert_says(found[DEVICES], FAILURE, 'not a JSON object')
        self.assert_says(found[SPECS], FAILURE, 'cannot be read')
        self.file.write_text('nonsense')
        for words, expected in (
            ((), 'upgrade check'),
            (('upgrade', 'check', '--config-file'), 'expected one argument'),
            (('--config-file', self.file, 'upgrade', 'check'), 'nonsense'),
            (('--config-file', f'{os.devnull}x', 'upgrade', 'check'), 'find'),
        ):
            result = helpers.attempt('outfitter-status', *words)
            self.assertNotEqual(0, result.returncode)
            self.assertIn(expected, result.stderr)
            self.assertNotIn('Traceback', result.stderr)

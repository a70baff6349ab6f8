"""The SDK, the commands and the manual's samples, against Nova's API."""

import json
import pathlib
import sys
import types
from unittest import mock

import fixtures
from openstack import exceptions as sdk_exceptions
from osc_lib import exceptions
from oslo_config import cfg
from stevedore import extension

from nova_plugin import conf
from nova_plugin.one_time_use.cleaners import base as cleaners
from nova_plugin.one_time_use.cleaning import profiles
from osc_plugin import extra_specs
from osc_plugin import resources
from outfitter import errors
from outfitter import microversion
from tests import clients
from tests import manual
from tests.functional.nova_plugin import base
from tests.functional.nova_plugin.device_tags import definitions
from tests.functional.nova_plugin.device_tags import tags
from tests.functional.nova_plugin.one_time_use import otu

VERSION_1_4 = microversion.Version(1, 4)


class ClientMixin:
    def connect(self):
        self.transport = clients.Transport(
            self.api_fixture.app(),
            {
                'X-Auth-User': 'admin',
                'X-Auth-Project-Id': self.api.project_id,
                'X-Roles': 'admin,member,reader',
            },
        )
        self.cloud = clients.connect(self.transport)
        self.nova = self.cloud.compute
        self.transport.sent.clear()

    def openstack(self, name, *arguments):
        return clients.run_command(name, *arguments, compute=self.nova)

    def refusal(self, exception_class, call, *arguments):
        error = self.assertRaises(exception_class, call, *arguments)
        self.assertIs(exception_class, type(error))
        return error


class ExtraSpecsTest(ClientMixin, base.NovaTestCase):
    def setUp(self):
        super().setUp()
        self.connect()
        self.flavor = self.nova.create_flavor(
            name='m1', vcpus=4, ram=4096, disk=1
        )

    def stored(self):
        return self.nova.fetch_flavor_extra_specs(self.flavor).extra_specs

    def code_for_unknown_key(self):
        return self.refusal(
            sdk_exceptions.NotFoundException,
            *(extra_specs.ExtraSpec.of, self.nova, 'site:none'),
        ).error_code

    def versions_sent(self):
        sent, self.transport.sent = self.transport.sent, []
        return [
            version or path
            for path, version in sent
            if version or path.endswith('/outfitter')
        ]

    def test_sample_reads_a_definition_and_stores_the_specs(self):
        (description,) = manual.run_sample(
            'sample-extra-specs', cloud=self.cloud, flavor=self.flavor
        )
        self.assertIn('NUMA nodes', description)
        self.assertEqual({'hw:numa_nodes': '2'}, self.stored())

    def test_sample_prints_the_code_of_a_refusal(self):
        self.assertEqual(
            [errors.Code.HOST_NOT_FOUND],
            manual.run_sample('sample-error-code', cloud=self.cloud),
        )

    def test_version_is_the_newest_that_both_have_and_is_agreed_once(self):
        for maximum, agreed, has_code in (
            (VERSION_1_4, '1.4', False),
            (microversion.MAXIMUM, str(microversion.MAXIMUM), True),
            (microversion.Version(1, 99), str(microversion.MAXIMUM), True),
        ):
            self.connect()
            self.transport.maximum = maximum
            self.assertEqual(has_code, self.code_for_unknown_key() is not None)
            self.assertTrue(list(extra_specs.ExtraSpec.list(self.nova)))
            self.assertEqual(
                ['/v2.1/outfitter', agreed, agreed], self.versions_sent()
            )

    def test_call_works_when_it_reaches_an_older_api_worker(self):
        self.code_for_unknown_key()
        self.transport.maximum = VERSION_1_4
        self.versions_sent()

        for _ in range(2):
            spec = extra_specs.ExtraSpec.of(self.nova, 'hw:pmu')
            self.assertEqual('hw:pmu', spec.name)

        self.assertEqual(
            [str(microversion.MAXIMUM), '1.3', '/v2.1/outfitter', '1.4'],
            self.versions_sent(),
        )

    def test_call_works_when_policy_hides_the_versions(self):
        # The first request registers the plugin's default rules.
        self.code_for_unknown_key()
        self.connect()
        self.policy.set_rules({'outfitter:versions:show': '!'}, False)
        for _ in range(2):
            self.assertIsNone(self.code_for_unknown_key())
        self.assertEqual(
            ['/v2.1/outfitter', '1.3', '1.3'], self.versions_sent()
        )

    def test_write_follows_its_mode_or_else_the_clouds_default(self):
        self.flags(default_validation='permissive', group='outfitter')
        write = (resources.set_extra_specs, self.nova, self.flavor.id)
        error = self.refusal(
            sdk_exceptions.BadRequestException, *write, {'a': '1'}, 'strict'
        )
        self.assertEqual(400, errors.Code(error.error_code).status)

        resources.set_extra_specs(self.nova, self.flavor.id, {'b': '1'}, None)
        self.openstack('flavor set', 'm1', '--property=c=1')
        self.openstack(
            'flavor set', 'm1', '--property=hw:pmu=2', '--validation=off'
        )

        self.assertEqual({'b': '1', 'c': '1', 'hw:pmu': '2'}, self.stored())

    def test_audit_reads_the_specs_at_any_compute_microversion(self):
        resources.set_extra_specs(self.nova, self.flavor.id, {'a': '1'}, 'off')
        for version in (None, '2.60', '2.61'):
            self.nova.default_microversion = version
            rows = json.loads(
                self.openstack('flavor validate', '--all', '-f', 'json')
            )
            self.assertIn(
                ('m1', 'a'), [(row['Flavor'], row['Key']) for row in rows]
            )

    def test_commands_tell_a_missing_version_from_a_missing_resource(self):
        for maximum in (VERSION_1_4, microversion.MAXIMUM):
            self.transport.maximum = maximum
            with self.assertRaisesRegex(exceptions.CommandError, 'compute9'):
                self.openstack('otu device show', 'compute9', '0000:81:00.0')
        self.transport.maximum = VERSION_1_4
        with self.assertRaisesRegex(
            exceptions.CommandError, 'needs Outfitter API 1.5'
        ):
            self.openstack('otu device list', '--new')


class WithoutOutfitterTest(ClientMixin, base.NovaTestCase):
    PLUGINS = False

    def test_command_says_that_the_cloud_lacks_the_plugin(self):
        self.connect()
        self.assertFalse(extra_specs.is_offered(self.nova))
        with self.assertRaisesRegex(
            exceptions.CommandError, 'needs Outfitter API 1.3'
        ):
            self.openstack('extra spec list')


class ServerDevicesTest(ClientMixin, tags.TagsTestCase):
    def setUp(self):
        super().setUp()
        definitions.keep(self)
        self.boot(nics=['web'])
        self.connect()

    def test_sample_tags_the_root_disk(self):
        manual.run_sample(
            'sample-server-devices',
            cloud=self.cloud,
            server=types.SimpleNamespace(id=self.server['id']),
        )
        self.assertEqual(
            {'port': 'web', 'root': 'system', 'ephemeral': None},
            {
                found['source']: found['tag']
                for found in self.devices().values()
            },
        )

    def test_device_is_found_by_its_tag_or_its_volumes_or_ports_name(self):
        self.attach_volume('db')
        others = mock.Mock()
        others.block_storage.get_volume.return_value.name = 'data-1'
        others.network.get_port.return_value.name = 'port-1'

        def set_tag(device, tag):
            clients.run_command(
                *('server device set', self.server['id'], device),
                f'--tag={tag}',
                compute=self.nova,
                sdk_connection=others,
            )

        for device, tag, source in (
            ('db', 'first', 'volume'),
            ('data-1', 'second', 'volume'),
            ('port-1', 'data-1', 'port'),
        ):
            set_tag(device, tag)
            self.assertEqual(source, self.devices()[tag]['source'])
        with self.assertRaisesRegex(exceptions.CommandError, '^2 devices'):
            set_tag('data-1', 'third')

    def test_command_says_when_udev_rules_get_a_change(self):
        log = self.useFixture(fixtures.FakeLogger('osc_plugin'))
        set_tag = ('server device set', self.server['id'], '/dev/vda')
        self.openstack(*set_tag, '--tag=first')
        self.assertEqual('', log.output)

        self.api.post_server_metadata(
            self.server['id'], {'outfitter:udev_rules': 'true'}
        )
        self.openstack(*set_tag, '--tag=second')
        self.assertIn('No udev rule can name this device', log.output)
        self.openstack('server device unset', *set_tag[1:], '--tag')
        self.assertIn('when the server is next started', log.output)

    def test_control_characters_of_a_tag_are_escaped_in_an_error(self):
        set_tag = ('server device set', self.server['id'], '--tag=a\x1b[2J\nb')
        self.openstack(*set_tag, '/dev/vda')

        error = self.assertRaises(
            exceptions.CommandError, self.openstack, *set_tag, '/dev/vdb'
        )

        self.assertIn(r"'a\x1b[2J\nb'", str(error))
        self.assertTrue(str(error).isprintable())


class OtuDevicesTest(ClientMixin, otu.OtuTestCase):
    def test_sample_cleans_quarantined_devices_and_releases_new_ones(self):
        self.start('compute1', count=1, release=False)
        self.connect()
        # The second host starts after the survey, so that nothing cleans it.
        survey = resources.OtuDevice.survey

        def survey_then_start(*args, **kwargs):
            found = survey(*args, **kwargs)
            self.start('compute2', count=1, release=False)
            return found

        with mock.patch.object(
            resources.OtuDevice, 'survey', survey_then_start
        ):
            manual.run_sample('sample-otu-devices', cloud=self.cloud)

        self.assertEqual(
            {'0000:81:00.0': 'dirty', '0000:82:00.0': 'available'},
            self.states(),
        )

    def install_sample_cleaner(self):
        """Leave what pip would, and load it as a cleaning profile does."""
        folder = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        for name, text in {
            'vendor_cleaner.py': manual.sample('sample-cleaner'),
            'vendor-1.dist-info/METADATA': 'Name: vendor\nVersion: 1\n',
            'vendor-1.dist-info/entry_points.txt': (
                '[outfitter.device_cleaners]\n'
                'vendor = vendor_cleaner:VendorCleaner\n'
            ),
            'vendor-erase': (
                '#!/bin/sh\n[ "$1" = 0000:81:00.0 ] || echo worn out\n'
            ),
            'nova.conf': (
                '[outfitter]\ncleaning_profiles = site\n'
                '[outfitter_cleaning_site]\n'
                'addresses = *:*:*.*\ncleaners = vendor\n'
            ),
        }.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        (folder / 'vendor-erase').chmod(0o755)
        self.addCleanup(sys.modules.pop, 'vendor_cleaner', None)
        for patch in (
            mock.patch.object(cleaners, 'PATH', f'{folder}:{cleaners.PATH}'),
            mock.patch.object(sys, 'path', [str(folder), *sys.path]),
            mock.patch.object(
                extension.ExtensionManager, 'ENTRY_POINT_CACHE', {}
            ),
        ):
            self.enterContext(patch)
        options = cfg.ConfigOpts()
        conf.register(options)
        options([], default_config_files=[str(folder / 'nova.conf')])
        (profile,) = profiles.load(options)
        return profile.cleaners['vendor']

    def test_sample_cleaner_cleans_one_device_and_quarantines_another(self):
        self.eraser = self.install_sample_cleaner()
        self.start(release=False)
        self.clean_quarantined()

        self.clean()
        self.poll()

        cleaned, worn = sorted(self.states())
        self.assertEqual(
            {cleaned: 'available', worn: 'quarantined'}, self.states()
        )
        self.assertIn('The device is worn out.', self.show(worn)['reason'])
        self.assertEqual(
            ['vendor-erase'],
            [
                event['clean']['method']
                for event in self.show(cleaned)['history']
                if event['clean'] and event['clean']['result'] == 'succeeded'
            ],
        )

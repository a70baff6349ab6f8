"""The commands, with a service that is not as its contracts have it."""

from importlib import util
import pathlib
import shutil
import tempfile
import unittest

from outfitter import releases
from tests import helpers

SUCCESS, WARNING, FAILURE = range(3)
AGENT = 'plugins/ml2/drivers/openvswitch/agent/ovs_neutron_agent.py'
ENABLED = '[agent]\nextensions = distributed_metadata\n'
ALLOWED = '[outfitter]\nallow_unknown_release = true\n'
METADATA = 'Distributed metadata'


class OtherReleaseTest(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(
            self.enterContext(tempfile.TemporaryDirectory())
        )
        self.file = self.folder / 'service.conf'
        # The status check also asks for HAProxy, which it never starts.
        (self.folder / 'haproxy').touch(mode=0o755)
        self.prefix = (
            *('sh', '-c', 'PYTHONPATH="$0" PATH="$PATH:$0" exec "$@"'),
            self.folder,
        )

    def rename(self, service, version):
        about = self.folder / f'{service}-{version}.dist-info'
        about.mkdir()
        (about / 'METADATA').write_text(
            f'Name: {service}\nVersion: {version}\n'
        )

    def edit_neutron(self, file, old, new):
        """Put a copy of Neutron, with one change, before the real one."""
        (installed,) = util.find_spec('neutron').submodule_search_locations
        copy = self.folder / 'neutron'
        shutil.copytree(
            installed, copy, ignore=shutil.ignore_patterns('tests', 'locale')
        )
        text = (copy / file).read_text()
        self.assertIn(old, text)
        (copy / file).write_text(text.replace(old, new))

    def status(self, text):
        self.file.write_text(text)
        return helpers.status('--config-file', self.file, prefix=self.prefix)

    def contracts(self, *arguments):
        result = helpers.attempt(
            *self.prefix, 'outfitter-contracts', *arguments
        )
        return result.returncode, result.stdout + result.stderr

    def test_unknown_release_fails_what_is_on_and_warns_of_the_rest(self):
        self.rename('nova', '99.0.0')
        found = self.status(
            '[DEFAULT]\ncompute_driver = outfitter.LibvirtDriver\n'
        )
        for name, code in (
            ('Device tags', FAILURE),
            ('Extra spec validation', WARNING),
        ):
            self.assertEqual(code, found[name][0])
            self.assertRegex(found[name][1], '99.0.0.*nova 31, 32, 33 or 34')
        for command in ('nova-compute', 'device-cleaner', 'metadefs'):
            result = helpers.attempt(*self.prefix, f'outfitter-{command}')
            self.assertEqual(1, result.returncode)
            self.assertRegex(
                result.stderr,
                r'^Outfitter does not know nova 99.*allow_unknown.*\n$',
            )

    def test_unknown_release_can_be_tried_with_a_warning(self):
        self.rename('neutron', '99.0.0')
        code, details = self.status(ENABLED + ALLOWED)[METADATA]
        self.assertEqual(WARNING, code)
        self.assertRegex(details, '^On. .*not been tested with neutron 99')

        result = helpers.attempt(
            *self.prefix,
            *('outfitter-metadata', '--config-file', self.file, '--help'),
        )
        self.assertEqual(0, result.returncode, result.stderr)
        self.assertIn('not been tested with neutron 99', result.stderr)

    def test_event_that_is_never_sent_fails_even_if_allowed(self):
        self.rename('neutron', '99.0.0')
        self.edit_neutron(AGENT, 'events.OVS_RESTARTED', 'events.AFTER_INIT')

        code, details = self.status(ENABLED + ALLOWED)[METADATA]

        self.assertEqual(FAILURE, code)
        self.assertIn('never calls OVS_RESTARTED', details)

    def test_missing_option_breaks_the_contract(self):
        self.edit_neutron(
            'conf/plugins/ml2/drivers/ovs_conf.py', 'provider_cidr', 'cidr'
        )
        code, output = self.contracts('neutron')
        self.assertEqual(2, code)
        self.assertIn('the option METADATA.provider_cidr is missing', output)

    def test_changed_function_that_is_repeated_needs_a_review(self):
        self.edit_neutron('common/utils.py', 'sha256', 'sha512')
        code, output = self.contracts('neutron')
        self.assertEqual(1, code)
        self.assertIn('sign_instance_id has changed', output)

    def test_contracts_hold_for_the_installed_release(self):
        version = releases.installed_version('neutron')
        code, output = self.contracts('neutron')
        self.assertEqual(0, code)
        self.assertIn(f'neutron-agent: holds for neutron {version} (', output)

    def test_unknown_contract_is_answered_with_the_known_ones(self):
        code, output = self.contracts('cinder')
        self.assertEqual(2, code)
        self.assertRegex(output, 'Choose from: .*nova-compute')

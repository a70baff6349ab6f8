import configparser
from importlib import metadata
import re
import unittest

from packaging import requirements
from packaging import utils

from cloud_sandbox import compat
from cloud_sandbox import prerequisites
from outfitter import releases
import tests

SERVICES = {'ironic', 'neutron', 'nova'}


def needed_by(name, extras=(), seen=None):
    """Return every distribution that installing this one brings."""
    seen = set() if seen is None else seen
    for line in metadata.requires(name) or ():
        need = requirements.Requirement(line)
        key = (utils.canonicalize_name(need.name), frozenset(need.extras))
        applies = not need.marker or any(
            need.marker.evaluate({'extra': extra}) for extra in ('', *extras)
        )
        if applies and key not in seen:
            seen.add(key)
            needed_by(need.name, need.extras, seen)
    return {name for name, _ in seen}


class PackagingTest(unittest.TestCase):
    def test_each_extra_brings_its_own_service_only(self):
        for extra in (*SERVICES, 'client', 'tempest', ''):
            self.assertEqual(
                SERVICES & {extra}, SERVICES & needed_by('outfitter', [extra])
            )

    def test_service_needs_no_extra_since_deployment_tools_install_none(self):
        for service in SERVICES:
            self.assertEqual(
                {service},
                needed_by('outfitter', [service])
                - needed_by('outfitter')
                - needed_by(service),
            )

    def test_every_package_is_in_the_wheel(self):
        setup = configparser.ConfigParser()
        setup.read(tests.ROOT / 'setup.cfg')
        found = {path.parent.name for path in tests.ROOT.glob('*/__init__.py')}
        self.assertEqual(
            found - {'tests'}, set(setup['files']['packages'].split())
        )

    def test_constraints_pin_all_that_the_services_need(self):
        release = compat.release()
        suffix = '' if release == releases.NEWEST else f'-{release}'
        text = (tests.ROOT / f'constraints{suffix}.txt').read_text()
        pinned = re.findall(r'^([\w.-]+)==', text, re.MULTILINE)
        self.assertEqual(
            set(),
            needed_by('outfitter', [*SERVICES, 'client', 'tempest'])
            - set(map(utils.canonicalize_name, pinned)),
        )

    def test_bindep_has_every_program_that_the_sandbox_asks_for(self):
        text = (tests.ROOT / 'bindep.txt').read_text()
        listed = re.findall(r'^(\S+) \[sandbox\]$', text, re.MULTILINE)
        self.assertEqual(
            set(), set(prerequisites.PROGRAMS.values()) - set(listed)
        )

    def test_nothing_is_registered_where_a_service_loads_all_it_finds(self):
        # A service loads from these groups only what its settings name.
        by_name = {
            'ironic.api.middleware',
            'ironic.hardware.interfaces.vendor',
            'neutron.agent.l2.extensions',
            'outfitter.device_cleaners',
            'paste.app_factory',
        }
        for_tools = {
            'console_scripts',
            'openstack.cli.baremetal_deploy_template_create',
            'openstack.cli.baremetal_deploy_template_list',
            'openstack.cli.baremetal_deploy_template_set',
            'openstack.cli.baremetal_deploy_template_show',
            'openstack.cli.extension',
            'openstack.cli.flavor_create',
            'openstack.cli.flavor_set',
            'openstack.outfitter.v1',
            'oslo.config.opts',
            'oslo.policy.policies',
            'outfitter.contracts',
            'outfitter.upgrade_checks',
            'tempest.test_plugins',
        }
        self.assertEqual(
            by_name | for_tools,
            metadata.distribution('outfitter').entry_points.groups,
        )

"""The deployment tools' own code, from PyPI, and what the tests share."""

import collections
import pathlib
import sys
import tempfile

from oslo_config import iniparser

import tests
from tests import helpers

RECIPES = tests.ROOT / 'deploy'
TAGS, SPECS = 'device_tags', 'extra_spec_validation'
DEVICES, TEMPLATES = 'one-time-use_devices', 'deploy_templates'
METADATA = 'distributed_metadata'
FEATURES = [TAGS, SPECS, DEVICES, TEMPLATES, METADATA]

# The sandbox has no ipmitool.
VENDORS = {'outfitter_ironic_vendor_interfaces': ['redfish', 'no-vendor']}
AGENT_FILE = 'neutron/plugins/ml2/openvswitch_agent.ini'

KOLLA = {
    '2025.1': ('kolla==20.6.0', 'kolla-ansible==20.6.0', 'ansible==11.*'),
    '2025.2': ('kolla==21.3.0', 'kolla-ansible==21.3.0', 'ansible==11.*'),
    '2026.1': ('kolla==22.2.0', 'kolla-ansible==22.2.0', 'ansible==12.*'),
    '2026.2': ('kolla==23.0.0',),
}
# OpenStack-Ansible's roles are not on PyPI, but the code that merges is.
OPENSTACK_ANSIBLE = ('ansible-config-template==2.1.1', 'ansible-core==2.18.*')


def install(test, packages):
    """Return a new Python environment that has these packages."""
    folder = test.enterContext(tempfile.TemporaryDirectory(dir='/var/tmp'))
    helpers.run(sys.executable, '-m', 'venv', '--without-pip', folder)
    helpers.run(
        *('uv', 'pip', 'install', '--quiet', '--python', folder),
        *(*packages, 'setuptools<81'),
    )
    return pathlib.Path(folder)


class _Options(iniparser.BaseParser):
    def __init__(self):
        self.found = collections.defaultdict(set)

    def new_section(self, section):
        self._section = section

    def assignment(self, key, value):
        self.found[self._section, key].add(tuple(value))


def options(text):
    """Return the values of each option. config_template reorders them."""
    parser = _Options()
    parser.parse(text.splitlines())
    return parser.found

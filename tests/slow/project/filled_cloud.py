"""A cloud with something of every feature in it, for an upgrade to keep.

The scenarios run inside the sandbox that they upgrade.
"""

import json
import os
import pathlib
import shlex

from cloud_sandbox import catalog
from cloud_sandbox import process
from cloud_sandbox import supervisor
from tests import helpers
from tests.slow import debian_guest
from tests.slow.cloud_sandbox import base

#: The variable that names the ``bin`` whose commands a scenario runs.
PROGRAMS = 'OUTFITTER_UPGRADED_PROGRAMS'

CLEANER = 'device-cleaner'
OPERATORS_REASON = 'Checked by hand, see "ticket 7"'
# It prints a line for each request: the identity that it got, or the error.
ASKER = """
import json, time, urllib.request
url = 'http://169.254.169.254/openstack/latest/meta_data.json'
while True:
    try:
        answer = json.load(urllib.request.urlopen(url, timeout=60))['uuid']
    except Exception as error:
        answer = f'{time.ctime()} {error!r}'
    print(answer, flush=True)
    time.sleep(0.2)
"""


def run(program, *arguments):
    """Run a program of the upgraded environment, away from the checkout."""
    path = pathlib.Path(os.environ[PROGRAMS], program)
    return helpers.run(path, *arguments, cwd='/')


def openstack(line):
    return run('openstack', *shlex.split(line))


def data(line):
    return json.loads(openstack(f'{line} -f json'))


def restart(*services):
    for service in services:
        run('python', '-m', 'cloud_sandbox.inside', 'restart', service)


def otu_devices():
    return {
        device['Address']: data(
            f'otu device show {catalog.PCI_HOST} {device["Address"]}'
        )
        for device in data('otu device list')
    }


def wait_for_states(*expected):
    process.wait_until(
        lambda: (
            sorted(expected)
            == sorted(device['State'] for device in data('otu device list'))
        ),
        f'the devices are {expected}',
    )


def wait_for_outcomes(*expected):
    process.wait_until(
        lambda: (
            sorted(expected)
            == sorted(use['Outcome'] for use in data('otu device history'))
        ),
        f'the audit trail has the outcomes {expected}',
    )


def without(keys, row):
    return {key: value for key, value in row.items() if key not in keys}


class UpgradeTestCase(debian_guest.DebianTestCase):
    maxDiff = None

    def setUp(self):
        super().setUp()
        self.fill_ledger()
        self.deploy_a_node()
        self.start_guest()

    def fill_ledger(self):
        """Leave devices that are in use, cleaned, released and dirty."""
        for count in (1, 3):
            openstack(
                f'flavor create nvme-{count} --disk 1 '
                f'--property pci_passthrough:alias=nvme:{count}'
            )
        create = 'server create --image tiny --no-network --wait --flavor'
        openstack(f'{create} nvme-1 holder')
        openstack(f'{create} nvme-3 brief')
        openstack('server delete --wait brief')
        wait_for_states('in-use', 'available', 'available', 'available')
        # The release notes have the cleaner stopped for the upgrade.
        supervisor.Supervisor(init_pid=1).stop(CLEANER)
        openstack(f'{create} nvme-3 brief')
        openstack('server delete --wait brief')
        wait_for_states('in-use', 'dirty', 'dirty', 'dirty')
        dirty, *_ = data('otu device list --state dirty')
        openstack(
            f'otu device release {catalog.PCI_HOST} {dirty["Address"]} '
            f'--reason {shlex.quote(OPERATORS_REASON)}'
        )
        wait_for_states('in-use', 'available', 'dirty', 'dirty')

    def deploy_a_node(self):
        openstack(
            f'baremetal deploy template create CUSTOM_SMT --alias CUSTOM_SAFE '
            f'--steps {shlex.quote(base.BIOS)}'
        )
        image = data('image show metal')['id']
        openstack('baremetal node add trait node-0 CUSTOM_SAFE')
        openstack(
            f'baremetal node set node-0 --instance-info image_source={image} '
            f'--instance-info \'traits=["CUSTOM_SAFE"]\''
        )
        openstack('baremetal node deploy node-0 --wait')

    def start_guest(self):
        self.start()
        self.attach_volume(self.volume, 'db')
        self.await_shell('[ -b /dev/disk/by-tag/db ]')
        # Unlike "scratch", a disk that is tagged after the boot has no serial.
        self.untagged_disk().set_tag(self.nova, 'logs')
        self.await_shell(
            'outfitter-udev refresh && [ -b /dev/disk/by-tag/logs ]'
        )

    def holdings(self):
        """Return what has to be the same after the upgrade."""
        (port,) = json.loads(run('outfitter-metadata', 'status', '--json'))
        template = data('baremetal deploy template show CUSTOM_SMT')
        found = {
            'devices': data(f'server device list {self.server.id}'),
            'serials in the guest': sorted(
                self.shell('lsblk -dno SIZE,SERIAL').splitlines()
            ),
            'tags in the guest': self.tags_in_guest('outfitter-udev'),
            'meta addresses': [
                port[key] for key in ('meta_ipv4', 'meta_ipv6', 'meta_mac')
            ],
            'template': [
                template[key] for key in ('uuid', 'aliases', 'steps')
            ],
            'last deploy': data('baremetal deploy plan show node-0 --last'),
        }
        self.assertEqual(['CUSTOM_SAFE'], template['aliases'])
        self.assertIn(
            'CUSTOM_SMT', [step['Source'] for step in found['last deploy']]
        )
        self.assertEqual(
            {'first', 'scratch', 'db', 'logs'},
            {tag['tag'] for tag in found['tags in the guest'] if tag['name']},
        )
        return found

    def tags_in_guest(self, program):
        # The kernel may give a disk another name at the next boot.
        return [
            without({'device'}, tag)
            for tag in json.loads(self.shell(f'{program} list --json'))['tags']
        ]

    def start_asking(self):
        """Have the guest ask for its metadata until the test ends."""
        self.shell(
            f'python3 -c {shlex.quote(ASKER)} </dev/null >/run/answers 2>&1 &'
        )
        self.wait_for_more_answers()

    def assert_every_request_was_answered(self):
        self.wait_for_more_answers()
        self.assertEqual({self.server.id}, set(self.answers()))

    def answers(self):
        return self.shell('cat /run/answers').splitlines()

    def wait_for_more_answers(self):
        enough = len(self.answers()) + 10
        process.wait_until(
            lambda: len(self.answers()) > enough, 'the guest has asked again'
        )

    def assert_every_feature_is_on(self):
        status = run('outfitter-status', 'upgrade', 'check', '--json')
        self.assertEqual(
            [(0, 'On.')] * 5,
            [
                (check['result'], check['details'])
                for check in json.loads(status)['checks']
            ],
        )

"""The part of ``test_upgrade`` that runs inside the last release's sandbox.

This module is the checkout's. The services and the commands that it runs are
those of the environment that it upgrades.
"""

import io
import json
import os
import pathlib
import shlex
import signal
import tempfile

import psutil

from cloud_sandbox import catalog
from cloud_sandbox import process
from cloud_sandbox import supervisor
from tests import helpers
from tests.slow import debian_guest
from tests.slow.cloud_sandbox import base

#: The variables that name that environment's ``bin``, and the new wheel.
PROGRAMS = 'OUTFITTER_UPGRADED_PROGRAMS'
WHEEL = 'OUTFITTER_UPGRADE_WHEEL'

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


def operators_events(devices):
    """Return the events whose reason has the operator's own words."""
    return [
        (address, event['time'], event['state'], event['reason'])
        for address, device in devices.items()
        for event in device['history']
        if OPERATORS_REASON in (event['reason'] or '')
    ]


def without(keys, row):
    return {key: value for key, value in row.items() if key not in keys}


class UpgradeScenario(debian_guest.DebianTestCase):
    maxDiff = None

    def test_upgrade(self):
        self.fill_ledger()
        self.deploy_a_node()
        self.start_guest()
        ledger, before = otu_devices(), self.holdings()
        self.shell(
            f'python3 -c {shlex.quote(ASKER)} </dev/null >/run/answers 2>&1 &'
        )
        self.wait_for_more_answers()

        self.upgrade_cloud()
        self.wait_for_more_answers()
        self.assertEqual({self.server.id}, set(self.answers()))
        self.assertEqual(before, self.holdings())
        self.assert_ledger_is_kept(ledger)
        self.assert_audit_trail_is_whole(ledger)
        self.assertEqual(
            [(0, 'On.')] * 5,
            [
                (check['result'], check['details'])
                for check in json.loads(
                    run('outfitter-status', 'upgrade', 'check', '--json')
                )['checks']
            ],
        )

        self.upgrade_guest_tool(before['tags in the guest'])
        self.hard_reboot()
        self.shell('cloud-init status --wait')
        self.assert_scratch_is_mounted()
        self.shell('outfitter-udev refresh')
        # A new domain may have other PCI addresses, and has a new tap device.
        renewed = {'devices', 'meta addresses'}
        self.assertEqual(
            without(renewed, before), without(renewed, self.holdings())
        )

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

    def answers(self):
        return self.shell('cat /run/answers').splitlines()

    def wait_for_more_answers(self):
        enough = len(self.answers()) + 10
        process.wait_until(
            lambda: len(self.answers()) > enough, 'the guest has asked again'
        )

    def upgrade_cloud(self):
        """Follow the manual's steps."""
        run('pip', 'install', '--no-index', f'{os.environ[WHEEL]}[sandbox]')
        run('outfitter-ironic-dbsync', 'upgrade')
        run('outfitter-nova-dbsync', 'upgrade')
        restart('ironic-conductor', 'ironic-api', 'nova-api')
        self.reload_metadata_api()
        # A new API works with the hosts of the last release.
        wait_for_states('in-use', 'available', 'dirty', 'dirty')
        self.assertEqual([], data('otu device history'))
        disk = next(disk for disk in self.devices() if disk.tag == 'logs')
        disk.set_tag(self.nova, 'logs')
        restart('nova-compute', 'nova-compute-pci', 'nova-compute-metal')
        restart('neutron-openvswitch-agent')

    def reload_metadata_api(self):
        """Replace the worker behind an open socket, as a WSGI server does.

        The sandbox has one metadata API, and no load balancer before it.
        """
        server, old_worker = (
            found
            for found in psutil.process_iter(['cmdline'])
            if 'nova.wsgi.metadata' in ' '.join(found.info['cmdline'] or ())
        )
        server.send_signal(signal.SIGHUP)
        process.wait_until(
            lambda: not old_worker.is_running(), 'the old worker has ended'
        )

    def assert_ledger_is_kept(self, before):
        after = otu_devices()
        self.assertEqual(list(before), list(after))
        for address, old in before.items():
            new = after[address]
            for old_row, new_row in zip(
                [old, *old['history']], [new, *new['history']], strict=True
            ):
                # A reason is a sentence, which a release may reword.
                facts = without({'reason', 'history'}, old_row)
                if clean := facts.get('clean'):
                    # API 1.5 adds this key, which the release did not record.
                    facts['clean'] = clean | {'uncovered_bytes': None}
                self.assertEqual(facts, {key: new_row[key] for key in facts})
                self.assertTrue(new_row['reason'] or not old_row['reason'])
        self.assertNotEqual([], operators_events(before))
        self.assertEqual(operators_events(before), operators_events(after))
        restart(CLEANER)
        wait_for_states('in-use', 'available', 'available', 'available')

    def assert_audit_trail_is_whole(self, before):
        """The uses from before the upgrade arrive, each with its outcome."""
        # Two of the five were dirty, and have been erased since the upgrade.
        expected = ['erased'] * 5 + ['in use', 'released by operator']
        process.wait_until(
            lambda: (
                expected
                == sorted(use['Outcome'] for use in data('otu device history'))
            ),
            f'the audit trail has the outcomes {expected}',
        )
        uses = data('otu device history')
        self.assertEqual(
            {
                (address, event['instance_id'], event['project_id'])
                for address, device in before.items()
                for event in device['history']
                if event['state'] == 'in-use'
            },
            {(use['Device'], use['Server'], use['Project']) for use in uses},
        )
        (released,) = (use for use in uses if use['Operator'])
        self.assertIn(OPERATORS_REASON, released['Reason'])

    def upgrade_guest_tool(self, tags):
        root = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        (root / 'etc').mkdir()
        run('outfitter-udev', 'install', '--root', root)
        program = (root / 'usr/local/bin/outfitter-udev').read_bytes()
        with self.client.open_sftp() as files:
            files.putfo(io.BytesIO(program), '/root/new')
            files.chmod('/root/new', 0o755)
        # "list" asks nobody: it reads what the earlier tool stored.
        stored = json.loads(
            self.shell('cat /run/outfitter-udev/document.json')
        )
        self.assertEqual(1, stored['version'])
        self.assertEqual(tags, self.tags_in_guest('/root/new'))
        self.shell('/root/new install && sync')

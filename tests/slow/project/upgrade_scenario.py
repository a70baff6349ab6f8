"""The part of ``test_upgrade`` that runs inside the last release's sandbox.

This module is the checkout's. The services and the commands that it runs are
those of the environment that it upgrades.
"""

import io
import json
import os
import pathlib
import signal
import tempfile

import psutil

from cloud_sandbox import process
from tests.slow.project import filled_cloud
from tests.slow.project.filled_cloud import CLEANER
from tests.slow.project.filled_cloud import data
from tests.slow.project.filled_cloud import OPERATORS_REASON
from tests.slow.project.filled_cloud import otu_devices
from tests.slow.project.filled_cloud import restart
from tests.slow.project.filled_cloud import run
from tests.slow.project.filled_cloud import wait_for_outcomes
from tests.slow.project.filled_cloud import wait_for_states
from tests.slow.project.filled_cloud import without

#: The variable that names the new wheel.
WHEEL = 'OUTFITTER_UPGRADE_WHEEL'
# What an operator installs. The sandbox's own hardware is not upgraded.
EXTRAS = 'nova,neutron,ironic,client'


def operators_events(devices):
    """Return the events whose reason has the operator's own words."""
    return [
        (address, event['time'], event['state'], event['reason'])
        for address, device in devices.items()
        for event in device['history']
        if OPERATORS_REASON in (event['reason'] or '')
    ]


class UpgradeScenario(filled_cloud.UpgradeTestCase):
    # In the last release, that would keep the tool from being installed.
    HAS_OWN_BOOTCMD = False

    def test_upgrade(self):
        ledger, before = otu_devices(), self.holdings()
        self.start_asking()

        self.upgrade_cloud()
        self.assert_every_request_was_answered()
        self.assertEqual(before, self.holdings())
        self.assert_ledger_is_kept(ledger)
        self.assert_audit_trail_is_whole(ledger)
        self.assert_every_feature_is_on()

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

    def upgrade_cloud(self):
        """Follow the manual's steps."""
        run('pip', 'install', '--no-index', f'{os.environ[WHEEL]}[{EXTRAS}]')
        run('outfitter-ironic-dbsync', 'upgrade')
        run('outfitter-nova-dbsync', 'upgrade')
        restart('ironic-conductor', 'ironic-api', 'nova-api', 'nova-scheduler')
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
        wait_for_outcomes(*['erased'] * 5, 'in use', 'released by operator')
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
        program = (root / 'usr/bin/outfitter-udev').read_bytes()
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

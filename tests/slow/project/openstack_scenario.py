"""The part of ``test_upgrade`` that runs inside a sandbox of OpenStack 2026.1.

It moves the services, one by one, to the environment that runs this module.
"""

import pathlib
import re
import sys
import sysconfig

from cloud_sandbox import catalog
from cloud_sandbox import config
from cloud_sandbox import process
from cloud_sandbox import state
from cloud_sandbox import supervisor
from tests.slow.project import filled_cloud
from tests.slow.project.filled_cloud import CLEANER
from tests.slow.project.filled_cloud import data
from tests.slow.project.filled_cloud import openstack
from tests.slow.project.filled_cloud import otu_devices
from tests.slow.project.filled_cloud import restart
from tests.slow.project.filled_cloud import run
from tests.slow.project.filled_cloud import wait_for_outcomes
from tests.slow.project.filled_cloud import wait_for_states

OLD_RELEASE = '2026.1'
ETC = state.INSIDE.etc
SUPERVISORD = ETC / 'system/supervisord.conf'
NEW_PROGRAMS = sysconfig.get_path('scripts')


def configure(*files):
    """Give some files the content that they have in the new release."""
    for name in files:
        (ETC / name).write_text(config.Renderer(stock=False).render(name))


def append(name, text):
    with (ETC / name).open('a') as file:
        file.write(text)


def upgrade(*services):
    """Restart services from the new environment."""
    new = config.Renderer(stock=False).render('system/supervisord.conf')
    for service in services:
        pattern = rf'(?<=\[program:{service}\]\ncommand = ).*'
        command = (
            f'env "PATH={process.SEARCH_PATH}" {re.search(pattern, new)[0]}'
        )
        SUPERVISORD.write_text(
            re.sub(pattern, command, SUPERVISORD.read_text())
        )
        restart(service)


def is_upgraded(service):
    """Say whether a service's process is from the new environment."""
    api = supervisor.Supervisor(init_pid=1)._api
    pid = api.getProcessInfo(service)['pid']
    # Some services rewrite their command line, but all load C extensions.
    return f'{sys.prefix}/' in pathlib.Path(f'/proc/{pid}/maps').read_text()


class OpenStackScenario(filled_cloud.UpgradeTestCase):
    def test_upgrade(self):
        ledger, before = otu_devices(), self.holdings()
        self.assert_only_clean_devices_are_offered()

        self.upgrade_the_services_that_nova_uses()
        self.upgrade_ironic(before)
        self.upgrade_novas_control_plane()
        self.assertEqual(ledger, otu_devices())
        self.assertEqual(before, self.holdings())
        self.use_the_old_hosts()

        ledger = otu_devices()
        self.start_asking()
        upgrade('nova-compute', 'nova-compute-metal', 'nova-compute-pci')
        upgrade('neutron-openvswitch-agent', 'neutron-l3-agent')
        self.log_in()
        self.assert_every_request_was_answered()
        for service in ('nova-compute', 'nova-compute-pci'):
            self.assertTrue(is_upgraded(service))
        self.assertEqual(ledger, otu_devices())
        self.assert_only_clean_devices_are_offered()
        upgrade(CLEANER)
        wait_for_states('in-use', *['available'] * 3)

        run('nova-manage', 'db', 'online_data_migrations')
        self.assertEqual(before, self.holdings())
        wait_for_outcomes(*['erased'] * 6, 'in use', 'released by operator')
        self.assert_every_feature_is_on()
        self.retag('after')

    def upgrade_the_services_that_nova_uses(self):
        configure(
            *('cinder/cinder.conf', 'glance/glance-api.conf'),
            'neutron/neutron.conf',
        )
        run('keystone-manage', 'db_sync')
        upgrade('keystone')
        run('glance-manage', 'db', 'sync')
        upgrade('glance')
        run('placement-manage', 'db', 'sync')
        upgrade('placement')
        self.assert_only_clean_devices_are_offered()
        run('neutron-db-manage', 'upgrade', 'heads')
        upgrade('neutron-rpc-server', 'neutron-api')
        # Neutron 29 fails to list ports as a worker's first query.
        openstack('network list')
        run('cinder-manage', 'db', 'sync')
        upgrade('cinder-scheduler', 'cinder-volume', 'cinder-api')

    def upgrade_ironic(self, before):
        run('ironic-dbsync', 'upgrade')
        append(
            'ironic/ironic.conf',
            f'[DEFAULT]\npin_release_version = {OLD_RELEASE}\n',
        )
        upgrade('ironic-conductor', 'ironic-api')
        self.assertEqual(before, self.holdings())
        configure('ironic/ironic.conf')
        restart('ironic-conductor', 'ironic-api')
        run('ironic-dbsync', 'online_data_migrations')

    def upgrade_novas_control_plane(self):
        append('nova/nova.conf', '[upgrade_levels]\ncompute = auto\n')
        (ETC / 'nova/api-paste.ini').write_text(
            config.Renderer(stock=False).nova_paste()
        )
        run('nova-manage', 'api_db', 'sync')
        run('nova-manage', 'db', 'sync')
        upgrade(
            'nova-conductor', 'nova-scheduler', 'nova-api', 'nova-metadata'
        )
        self.assertTrue(is_upgraded('nova-api'))
        self.assert_only_clean_devices_are_offered()

    def use_the_old_hosts(self):
        """Change tags, and clean and use devices, under the new API."""
        self.retag('between')
        restart(CLEANER)
        wait_for_states('in-use', *['available'] * 3)
        for service in ('nova-compute', 'nova-compute-pci', CLEANER):
            self.assertFalse(is_upgraded(service))
        supervisor.Supervisor(init_pid=1).stop(CLEANER)
        openstack(
            'server create --image tiny --no-network --wait --flavor nvme-1 '
            'brief'
        )
        openstack('server delete --wait brief')
        wait_for_states('in-use', 'available', 'available', 'dirty')
        self.assert_only_clean_devices_are_offered()

    def retag(self, tag):
        """Give a disk another tag, and then its own again."""
        disk = next(disk for disk in self.devices() if disk.tag == 'logs')
        for new in (tag, 'logs'):
            disk.set_tag(self.nova, new)
            self.await_shell(
                f'outfitter-udev refresh && [ -b /dev/disk/by-tag/{new} ]'
            )

    def assert_only_clean_devices_are_offered(self):
        placement = self.admin.placement
        candidates = placement.get(
            '/allocation_candidates?resources=CUSTOM_NVME:1',
            microversion='1.29',
        ).json()['allocation_requests']
        self.assertCountEqual(
            [
                f'{catalog.PCI_HOST}_{device["Address"].upper()}'
                for device in data('otu device list --state available')
            ],
            [
                placement.get_resource_provider(provider).name
                for candidate in candidates
                for provider in candidate['allocations']
            ],
        )

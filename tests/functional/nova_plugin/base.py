"""Nova's API, conductor, scheduler and compute services, with Placement.

Nova's own fixtures stand in for libvirt, Neutron, Cinder and Glance.
"""

import gc
import json
import sys
from unittest import mock

import fixtures
from nova import service
import nova.conf
from nova.tests.functional.libvirt import base
from sqlalchemy import pool

from cloud_sandbox import config
from nova_plugin import conf
from nova_plugin import rpcapi
from nova_plugin.compute import cmd

# Importing the command's module would choose Nova's concurrency mode again.
SCHEDULER = 'nova_plugin.scheduler.manager.SchedulerManager'


class UnlimitedPool(pool.QueuePool):
    def __init__(self, creator, **options):
        super().__init__(creator, **options | {'max_overflow': -1})


class NovaTestCase(base.ServersTestBase):
    #: False runs stock Nova, to show the gap that a plugin closes.
    PLUGINS = True
    ADMIN_API = True
    microversion = '2.100'

    def setUp(self):
        # Many tests' garbage at once would stop a later test for seconds.
        gc.collect()
        if not gc.get_freeze_count():
            # The imported modules are most of what each search would look at.
            gc.freeze()
        # oslo.db pools MySQL's connections, but opens an SQLite file for each
        # transaction, which then spends longer on the schema than on its work.
        self.enterContext(mock.patch.object(pool, 'NullPool', UnlimitedPool))
        # Nova's fixtures make each cast a call, and nobody answers this one.
        self.check_queue = self.enterContext(
            mock.patch.object(rpcapi.Client, 'check_queue')
        )
        super().setUp()
        # The fake libvirt sends no event when it has detached a disk.
        self.flags(device_detach_timeout=1, group='libvirt')

    def _setup_services(self):
        conf.register(nova.conf.CONF)
        etc = self.useFixture(fixtures.TempDir())
        with open(etc.join('api-paste.ini'), 'w') as file:
            file.write(config.Renderer(not self.PLUGINS).nova_paste())
        self.flags(api_paste_config=file.name, group='wsgi')
        # The tests poll when they choose to.
        self.flags(
            group='outfitter',
            device_ledger_path=etc.join('ledgers'),
            device_poll_interval=3600,
        )
        super()._setup_services()

    def _setup_scheduler_service(self):
        if self.PLUGINS:
            self.enterContext(
                mock.patch.dict(
                    service.SERVICE_MANAGERS, {'nova-scheduler': SCHEDULER}
                )
            )
        return super()._setup_scheduler_service()

    def _setup_compute_service(self):
        super()._setup_compute_service()
        if self.PLUGINS:
            cmd.register_driver()
            self.addCleanup(sys.modules.pop, 'nova.virt.outfitter')
            self.flags(compute_driver='outfitter.LibvirtDriver')
            self.enterContext(
                mock.patch.dict(
                    service.SERVICE_MANAGERS, {'nova-compute': cmd.MANAGER}
                )
            )

    def request(self, method, path, body=None, client=None, **headers):
        return (client or self.api).api_request(
            path,
            method=method,
            body=None if body is None else json.dumps(body),
            headers={
                name.replace('_', '-'): value
                for name, value in headers.items()
            },
        )

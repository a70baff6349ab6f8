"""A deploy that cannot start leaves the node and its last record in order."""

import sqlite3
import unittest
from unittest import mock

from ironic.common import exception
from ironic.common import states
from ironic.conductor import deployments
from ironic.drivers.modules import agent
from oslo_db import exception as db_exception
import sqlalchemy as sa

from ironic_plugin import compat
from ironic_plugin.db import api as db
from tests.functional.ironic_plugin import base
from tests.steps import bios
from tests.steps import step


class RefusalTestCase(base.IronicTestCase):
    def without_workers(self):
        return mock.patch.object(
            self.service,
            '_spawn_worker',
            side_effect=exception.NoFreeConductorWorker,
        )


class RecordTest(RefusalTestCase):
    def setUp(self):
        super().setUp()
        self.config(automated_clean=False, group='conductor')
        self.start_conductor()
        self.enroll(['CUSTOM_A'], network_interface='noop')
        self.create('CUSTOM_A', bios(Password='hunter2'))

    def test_deploy_with_no_free_worker_keeps_the_last_record(self):
        self.deploy()
        last = self.plan('?last=true')
        self.provision('deleted')
        self.set_traits()
        with self.without_workers():
            self.deploy(503)
        self.assertEqual(last, self.plan('?last=true'))

    def test_busy_database_is_tried_again(self):
        locked = sqlite3.OperationalError('database is locked')
        errors = [
            db_exception.DBDeadlock(),
            sa.exc.OperationalError('UPDATE', {}, locked),
        ]
        transaction = db.transaction

        def busy():
            if errors:
                raise errors.pop()
            return transaction()

        self.patch(db, 'transaction', busy)
        self.config(sqlite_retries=True, group='database')
        self.deploy()
        self.assertEqual([], errors)
        self.assertEqual('succeeded', self.plan('?last=true')['result'])

    def test_database_that_stays_busy_fails_the_deploy(self):
        worker = deployments.do_node_deploy
        for name in ('put_deploy', 'get_deploy', 'bios_settings_of'):

            def with_fault(*args, name=name):
                error = db_exception.DBError('UPDATE hunter2')
                with (
                    mock.patch.object(db, name, side_effect=error),
                    mock.patch.object(db, 'password_names', side_effect=error),
                ):
                    worker(*args)

            with mock.patch.object(deployments, 'do_node_deploy', with_fault):
                self.provision('active')
            self.assertEqual(
                states.DEPLOYFAIL, self.node.provision_state, name
            )
            self.assertIn('because of DBError', self.node.last_error)
            self.assertNotIn('hunter2', self.node.last_error)
        self.deploy()


@unittest.skipUnless(compat.HAS_AUTODETECT, 'This Ironic has no autodetect.')
class AutodetectTest(RefusalTestCase):
    def test_refused_deploy_leaves_the_node_on_autodetect(self):
        self.config(
            enabled_deploy_interfaces=['fake', 'autodetect', 'direct'],
            autodetect_deploy_interfaces=['direct'],
        )
        self.enterContext(mock.patch.object(agent.AgentDeploy, 'validate'))
        self.start_conductor()
        self.enroll(['CUSTOM_A'], deploy_interface='autodetect')
        with self.without_workers():
            self.deploy(503)
        self.assertEqual('autodetect', self.node.deploy_interface)

        self.create('CUSTOM_A', step('deploy.erase_devices_metadata', 70))
        self.assertIn('would destroy the image', self.deploy(400))
        self.assertEqual('autodetect', self.node.deploy_interface)
        self.assertNotIn(
            'original_deploy_interface', self.node.driver_internal_info
        )

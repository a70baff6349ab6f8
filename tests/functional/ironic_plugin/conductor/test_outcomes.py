"""However a deploy ends, its record says so and keeps no secret."""

import json
import unittest
from unittest import mock

from ironic.common import exception
from ironic.common import states
from ironic.conductor import utils
import sqlalchemy as sa

from ironic_plugin.db import api as db
from outfitter import releases
from tests.functional.ironic_plugin import bmc
from tests.steps import bios


class OutcomeTest(bmc.RedfishTestCase):
    def setUp(self):
        super().setUp()
        self.bmc.hides_passwords = False
        self.create('CUSTOM_A', bios(SetupPassword='hunter2'))
        self.start('CUSTOM_A')

    def assert_failed(self, message):
        last = self.plan('?last=true')
        self.assertEqual(
            ('failed', ['failed', 'not run']),
            (last['result'], [step['status'] for step in last['steps']]),
        )
        self.assertIn(message, last['error'])
        self.assertIsNotNone(last['finished_at'])
        self.assertNotIn('hunter2', json.dumps(db.get_deploy(self.node.id)))
        self.node.refresh()
        self.assertNotIn('outfitter_deploy', self.node.driver_internal_info)

    def fail_as_upstream(self, state, worker):
        self.dbapi.update_node(self.node.id, {'provision_state': state})
        self.service._fail_if_in_state(
            *(self.context, {}, state, 'provision_updated_at'),
            callback_method=worker,
            err_handler=utils.provisioning_error_handler,
        )

    def test_take_over_is_recorded(self):
        self.fail_as_upstream(
            states.DEPLOYING, utils.abort_on_conductor_take_over
        )
        self.assert_failed('conductor take over')

    def test_conductors_restart_is_recorded(self):
        self.dbapi.update_node(
            self.node.id, {'provision_state': states.DEPLOYING}
        )
        self.service._fail_transient_state(states.DEPLOYING, 'It restarted.')
        self.assert_failed('It restarted.')

    def test_timeout_is_recorded(self):
        self.fail_as_upstream(states.DEPLOYWAIT, utils.cleanup_after_timeout)
        self.assert_failed('Timeout reached')

    @unittest.skipUnless(
        releases.at_least('ironic', '2026.1'), 'It cannot abort a deploy.'
    )
    def test_abort_is_recorded(self):
        self.node.deploy_step = {**self.node.deploy_step, 'abortable': True}
        self.node.save()
        self.service.do_provisioning_action(
            self.context, self.node.uuid, 'abort'
        )
        self.assert_failed('By request')

    def test_undeploy_is_recorded_only_once_a_worker_takes_it(self):
        busy = exception.NoFreeConductorWorker()
        with mock.patch.object(
            self.service, '_spawn_worker', side_effect=busy
        ):
            self.provision('deleted', 503)
        self.assertEqual('running', self.plan('?last=true')['result'])
        self.provision('deleted')
        self.assert_failed('It was stopped.')

    def test_transient_error_does_not_make_a_success_a_failure(self):
        self.node.last_error = 'The agent did not answer at first.'
        self.node.save()
        self.finish()
        last = self.plan('?last=true')
        self.assertEqual(('succeeded', None), (last['result'], last['error']))

    def test_adoption_takes_the_place_of_the_deploy_before(self):
        self.finish()
        for target in ('deleted', 'manage', 'adopt'):
            self.provision(target)

        last = self.plan('?last=true')
        self.assertEqual(
            ('succeeded', [], []),
            (last['result'], last['templates'], last['steps']),
        )
        self.assertTrue(last['adopted'])
        path = f'/deploy-plans/{self.node.uuid}?last=true'
        self.assertNotIn('adopted', self.call('get', path, version='1.4').json)

    def test_deploy_fails_if_its_record_is_lost(self):
        with db.transaction() as session:
            session.execute(sa.text('DELETE FROM outfitter_deploys'))
        message = 'record of this deploy is not in the database'
        self.assertIn(message, self.validation()['reason'])
        self.finish(states.DEPLOYFAIL)
        self.assertIn(message, self.node.last_error)

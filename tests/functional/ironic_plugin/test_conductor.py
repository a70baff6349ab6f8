"""Ironic's conductor and database, with its fake hardware type."""

import uuid

from ironic import objects
from ironic.common import exception
from ironic.common import states
from ironic.conductor import steps
from ironic.drivers import base
from ironic.drivers.modules import fake
from ironic.tests.unit.conductor import mgr_utils
from ironic.tests.unit.db import base as db_base
from ironic.tests.unit.objects import utils
from oslo_messaging.rpc import dispatcher

from ironic_plugin import upstream


class DeployableBIOS(fake.FakeBIOS):
    """Real BIOS interfaces offer this as a deploy step; the fake does not."""

    @base.deploy_step(priority=0, argsinfo={'settings': {'description': ''}})
    def apply_configuration(self, task, settings):
        objects.BIOSSettingList.create(task.context, task.node.id, settings)


class DeployTestCase(mgr_utils.ServiceSetUpMixin, db_base.DbTestCase):
    VENDOR_INTERFACES = ['fake', 'no-vendor', 'outfitter']

    def setUp(self):
        super().setUp()
        # Undo the hook afterwards, as it is installed for good.
        for name in (
            '_get_all_deployment_steps',
            'validate_user_deploy_steps_and_templates',
        ):
            self.patch(steps, name, getattr(steps, name))
        self.config(enabled_vendor_interfaces=self.VENDOR_INTERFACES)
        self.patch(fake, 'FakeBIOS', DeployableBIOS)
        self._start_service()

    def deploy(self, **templates):
        """Deploy with these BIOS values, and return what the node has."""
        for number, (name, values) in enumerate(templates.items()):
            settings = [{'name': x, 'value': y} for x, y in values.items()]
            step = {
                'interface': 'bios',
                'step': 'apply_configuration',
                'priority': 110 + number,
                'args': {'settings': settings},
            }
            objects.DeployTemplate(
                self.context, uuid=str(uuid.uuid4()), name=name, steps=[step]
            ).create()
        self.node = utils.create_test_node(
            self.context,
            driver='fake-hardware',
            provision_state=states.AVAILABLE,
            instance_info={'traits': list(templates)},
        )
        objects.TraitList.create(self.context, self.node.id, list(templates))
        self.service.do_node_deploy(self.context, self.node.uuid)
        self.node.refresh()
        self.assertEqual(
            states.ACTIVE, self.node.provision_state, self.node.last_error
        )
        found = objects.BIOSSettingList.get_by_node_id(
            self.context, self.node.id
        )
        return {setting.name: setting.value for setting in found}

    def refusal(self, **templates):
        error = self.assertRaises(
            dispatcher.ExpectedException, self.deploy, **templates
        ).exc_info[1]
        self.assertIsInstance(error, exception.InstanceDeployFailure)
        self.node.refresh()
        self.assertEqual(states.AVAILABLE, self.node.provision_state)
        return str(error)


class StockTest(DeployTestCase):
    VENDOR_INTERFACES = ['fake', 'no-vendor']

    def test_installed_but_not_enabled_two_bios_templates_are_refused(self):
        self.assertIn(
            'Duplicate', self.refusal(CUSTOM_A={'a': '1'}, CUSTOM_B={'b': '2'})
        )

    def test_ironic_has_every_private_name_that_we_use(self):
        self.assertEqual([], upstream.CONDUCTOR.problems())
        self.assertEqual([], upstream.API.problems())


class MergingTest(DeployTestCase):
    def test_two_templates_both_set_their_bios_values(self):
        self.assertEqual(
            {'a': '1', 'b': '2'},
            self.deploy(CUSTOM_A={'a': '1'}, CUSTOM_B={'b': '2'}),
        )

    def test_contradiction_is_refused_before_the_deploy_starts(self):
        self.assertIn(
            'CUSTOM_A and CUSTOM_B give BIOS setting a different values',
            self.refusal(CUSTOM_A={'a': '1'}, CUSTOM_B={'a': '2'}),
        )

    def test_stocks_rules_apply_while_ironic_is_pinned(self):
        self.config(pin_release_version='2026.1')
        self.assertIn(
            'Duplicate', self.refusal(CUSTOM_A={'a': '1'}, CUSTOM_B={'b': '2'})
        )

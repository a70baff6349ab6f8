"""A simulated BMC behind Ironic's real Redfish BIOS interface."""

import types
from unittest import mock

from ironic.common import states
from ironic.drivers.modules import deploy_utils
from ironic.drivers.modules.redfish import utils as redfish_utils
import sushy

from tests.functional.ironic_plugin import base

FACTORY = {
    'LogicalProc': 'Enabled',
    'SriovGlobalEnable': 'Disabled',
    'QuietBoot': True,
    'PowerCapWatts': 500,
    'PasswordStatus': 'Unlocked',
    'SetupPassword': None,
    'SETUP001': None,
}

WAITING = {
    states.CLEANING: states.CLEANWAIT,
    states.DEPLOYING: states.DEPLOYWAIT,
    states.SERVICING: states.SERVICEWAIT,
}


class Bios:
    """As in Redfish, values have types and are pending until a reboot.

    A password reads as null. There is no registry unless a test gives one.
    """

    supported_apply_times = None

    def __init__(self):
        self.values = dict(FACTORY)
        self.pending_attributes = {}
        self.hides_passwords = True
        self.reboots = 0
        self.registry = None

    @property
    def attributes(self):
        hidden = {'SetupPassword': None} if self.hides_passwords else {}
        return {**self.values, **hidden}

    def get_attribute_registry(self):
        return self.registry

    def refresh(self, force):
        pass

    def set_attributes(self, attributes, apply_time):
        for name, value in attributes.items():
            if type(value) is not type(FACTORY[name] or ''):
                raise sushy.exceptions.SushyError(f'{value!r} is no {name}')
        self.pending_attributes.update(attributes)

    def reset_bios(self):
        self.pending_attributes = dict(FACTORY)

    def reboot(self):
        self.values.update(self.pending_attributes)
        self.pending_attributes = {}
        self.reboots += 1


class RedfishTestCase(base.IronicTestCase):
    def setUp(self):
        super().setUp()
        self.config(enabled_bios_interfaces=['fake', 'no-bios', 'redfish'])
        self.config(automated_clean=False, group='conductor')
        self.bmc = Bios()
        self.get_system = mock.Mock(
            return_value=types.SimpleNamespace(bios=self.bmc)
        )
        self.patch(redfish_utils, 'get_system', self.get_system)
        self.patch(
            deploy_utils,
            'reboot_to_finish_step',
            lambda task: WAITING[task.node.provision_state],
        )
        self.start_conductor()
        self.enroll([], bios_interface='redfish', network_interface='noop')

    def start(self, *traits, target='active', **body):
        """Start a deploy, which waits at its first reboot."""
        self.set_traits(*traits)
        self.provision(target, **body)

    def finish(self, expected=states.ACTIVE):
        while self.node.provision_state == states.DEPLOYWAIT:
            self.bmc.reboot()
            self.resume()
        self.assertEqual(
            expected, self.node.provision_state, self.node.last_error
        )

    def lease(self, *traits, **body):
        """Deploy and undeploy, and return what the instance's BIOS had."""
        self.start(*traits, **body)
        self.finish()
        self.provision('deleted')
        return self.bmc.values

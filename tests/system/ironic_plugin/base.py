"""Real Ironic and CLI on MariaDB. The BMCs and the agent are simulated."""

import pathlib
import sys
import unittest

import openstack
import requests

from cloud_sandbox import catalog
from cloud_sandbox import process
from osc_plugin import baremetal
from tests import helpers
from tests.steps import step

MACHINE = catalog.MACHINES[1]
EMULATOR = f'http://127.0.0.1:{catalog.REDFISH_PORT}'
BIOS = f'{EMULATOR}/redfish/v1/Systems/{MACHINE.uuid}/BIOS'
CONSOLE = f'{EMULATOR}/agents/{MACHINE.uuid}/console'


def cli(*words):
    return helpers.attempt('openstack', 'baremetal', 'deploy', *words)


def files(name):
    return step('deploy.inject_files', 50, files=[{'path': name}])


def restart(service):
    helpers.run(
        sys.executable, '-m', 'cloud_sandbox.inside', 'restart', service
    )


class DeployTestCase(unittest.TestCase):
    def setUp(self):
        self.cloud = self.enterContext(openstack.connect(cloud='admin'))
        self.ironic = self.cloud.baremetal
        requests.post(f'{BIOS}/Actions/Bios.ResetBios', timeout=30)
        self.console(steps=[], is_slow=False)
        self.addCleanup(self.reset)

    def reset(self):
        self.console(is_slow=False)
        if self.ironic.get_node(MACHINE.uuid).provision_state != 'available':
            self.ironic.set_node_provision_state(
                MACHINE.uuid, 'deleted', wait=True
            )
        for machine in catalog.MACHINES:
            self.ironic.set_node_traits(machine.uuid, [])
        self.ironic.update_node(MACHINE.uuid, instance_info={})
        for template in baremetal.DeployTemplate.list(self.ironic):
            template.delete(self.ironic)

    def console(self, **changes):
        return requests.patch(CONSOLE, json=changes, timeout=30).json()[
            'steps'
        ]

    def template(self, name, *steps, aliases=()):
        return baremetal.DeployTemplate(
            name=name, steps=list(steps), aliases=list(aliases)
        ).create(self.ironic)

    def request(self, *traits):
        self.ironic.set_node_traits(MACHINE.uuid, list(traits))
        image = self.cloud.image.find_image('metal').id
        self.ironic.update_node(
            MACHINE.uuid,
            instance_info={'image_source': image, 'traits': traits},
        )

    def start(self):
        self.ironic.set_node_provision_state(MACHINE.uuid, 'active')

    def state(self, *expected):
        process.wait_until(
            lambda: (
                (node := self.ironic.get_node(MACHINE.uuid)).provision_state
                in expected
                and not node.reservation
            ),
            f'the node is {expected}',
            180,
            0.5,
        )

    def end(self):
        self.state('active', 'deploy failed')
        return baremetal.DeployPlan.latest(self.ironic, MACHINE.uuid)

    def reconfigure(self, edit, *services):
        """Change Ironic's settings until the test ends."""
        settings = pathlib.Path('/etc/ironic/ironic.conf')
        original = settings.read_text()
        for service in services:
            self.addCleanup(restart, service)
        self.addCleanup(settings.write_text, original)
        settings.write_text(edit(original))
        for service in services:
            restart(service)

"""What the tests of deploy templates share."""

from typing import Any

from tempest.lib.common.utils import data_utils
from tempest.lib.common.utils import test_utils

from tempest_plugin import clients
from tempest_plugin.tests import base


def step(name: str, priority: int, **args: object) -> dict[str, Any]:
    interface, method = name.split('.')
    return {
        'interface': interface,
        'step': method,
        'priority': priority,
        'args': args,
    }


def trait(name: str) -> str:
    return f'CUSTOM_{name}_{data_utils.rand_uuid_hex()[:8].upper()}'


class TemplatesTest(base.FeatureTest):
    feature = 'deploy_templates'
    credentials = ['primary', 'admin', 'system_admin']
    needs_network = False

    def setUp(self) -> None:
        super().setUp()
        self.ironic = clients.BaremetalClient(self.os_system_admin)

    def create_template(
        self, name: str, *steps: object, **fields: object
    ) -> Any:
        body = {'name': trait(name), 'steps': steps, **fields}
        template = self.ironic.call('POST', 'deploy-templates', body, 201)
        self.addCleanup(
            test_utils.call_and_ignore_notfound_exc,
            self.ironic.call,
            *('DELETE', f'deploy-templates/{template["uuid"]}', None, 204),
        )
        return template

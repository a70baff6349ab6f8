"""What the tests share."""

from collections.abc import Callable
from typing import Any

from tempest import config
from tempest.lib import exceptions
from tempest.lib.common.utils import data_utils
from tempest.lib.common.utils import test_utils
from tempest.scenario import manager

CONF = config.CONF


class FeatureTest(manager.ScenarioTest):
    """A test of one feature, by default with a routed network for servers."""

    #: The flag in ``[outfitter_feature_enabled]`` that the test needs.
    feature: str
    credentials = ['primary']
    needs_network = True

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        if not CONF.outfitter_feature_enabled[cls.feature]:
            raise cls.skipException(
                f'[outfitter_feature_enabled] {cls.feature} is off.'
            )

    @classmethod
    def setup_credentials(cls) -> None:
        kinds = ('network', 'subnet', 'router', 'dhcp')
        cls.set_network_resources(**dict.fromkeys(kinds, cls.needs_network))
        super().setup_credentials()

    def create_flavor(self) -> str:
        """Copy the default flavor's size. This needs admin credentials."""
        flavors = self.os_admin.flavors_client
        default = flavors.show_flavor(CONF.compute.flavor_ref)['flavor']
        flavor_id: str = flavors.create_flavor(
            name=data_utils.rand_name('outfitter', CONF.resource_name_prefix),
            **{size: default[size] for size in ('ram', 'vcpus', 'disk')},
        )['flavor']['id']
        self.addCleanup(flavors.delete_flavor, flavor_id)
        return flavor_id

    def create_offline_server(
        self, servers: Any, image_id: str, flavor_id: str, **options: str
    ) -> str:
        """Boot a server with no network, which needs compute version 2.37."""
        server_id: str = servers.create_server(
            name=data_utils.rand_name('outfitter', CONF.resource_name_prefix),
            imageRef=image_id,
            flavorRef=flavor_id,
            networks='none',
            **options,
        )['server']['id']
        self.addCleanup(self.delete_server, servers, server_id)

        def is_active() -> bool:
            server = servers.show_server(server_id)['server']
            self.assertNotEqual('ERROR', server['status'], server.get('fault'))
            return bool(server['status'] == 'ACTIVE')

        self.wait_until(is_active, f'Server {server_id} is not active.')
        return server_id

    def delete_server(self, servers: Any, server_id: str) -> None:
        def is_gone() -> bool:
            try:
                servers.show_server(server_id)
            except exceptions.NotFound:
                return True
            return False

        test_utils.call_and_ignore_notfound_exc(
            servers.delete_server, server_id
        )
        self.wait_until(is_gone, f'Server {server_id} is still there.')

    def wait_until(self, condition: Callable[[], bool], failure: str) -> None:
        limits = CONF.compute.build_timeout, CONF.compute.build_interval
        self.assertTrue(
            test_utils.call_until_true(condition, *limits), failure
        )

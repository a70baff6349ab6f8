"""What the scenarios share."""

from typing import Any

from tempest import config
from tempest.scenario import manager

CONF = config.CONF


class GuestScenario(manager.ScenarioTest):
    """Boots a guest that the test can log in to."""

    #: The flag in ``[outfitter_feature_enabled]`` that the test needs.
    feature: str
    credentials = ['primary']

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        if not CONF.outfitter_feature_enabled[cls.feature]:
            raise cls.skipException(
                f'[outfitter_feature_enabled] {cls.feature} is off.'
            )
        if not CONF.network.public_network_id:
            raise cls.skipException('[network] public_network_id is not set.')

    @classmethod
    def setup_credentials(cls) -> None:
        cls.set_network_resources(
            network=True, subnet=True, router=True, dhcp=True
        )
        super().setup_credentials()

    def boot(self, **nic: str) -> tuple[dict[str, Any], Any]:
        """Return a new server, and an SSH client for it."""
        keypair = self.create_keypair()
        group = self.create_security_group()
        server = self.create_server(
            key_name=keypair['name'],
            security_groups=[{'name': group['name']}],
            networks=[{'uuid': self.get_tenant_network()['id'], **nic}],
        )
        (port,) = self.ports_client.list_ports(device_id=server['id'])['ports']
        floating = self.create_floating_ip(server, port_id=port['id'])
        address = floating['floating_ip_address']
        return server, self.get_remote_client(
            address, private_key=keypair['private_key'], server=server
        )

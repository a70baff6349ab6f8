"""What the scenarios share."""

from typing import Any

from tempest import config

from tempest_plugin.tests import base

CONF = config.CONF


class GuestScenario(base.FeatureTest):
    """Boots a guest that the test can log in to."""

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        if not CONF.network.public_network_id:
            raise cls.skipException('[network] public_network_id is not set.')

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

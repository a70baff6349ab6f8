"""Tags from a real Cinder and Neutron, and udev rules on a real libvirt."""

from tests import helpers
from tests.system.nova_plugin import base


def openstack(*words):
    return helpers.attempt('openstack', '--os-cloud=demo', *words)


class ClientsTest(base.GuestTestCase):
    def set_tag(self, device, tag):
        return openstack(
            *('server', 'device', 'set', self.server.id, device, '--tag', tag)
        )

    def tags(self):
        return {
            device.id: device.tag for device in self.devices() if device.tag
        }

    def test_own_tags_are_used_and_then_changed_by_name(self):
        volumes = [self.new_volume(1) for _ in range(2)]
        for volume, tag in zip(volumes, ('data', 'logs'), strict=True):
            openstack(
                *('volume', 'set', volume.id, f'--name={self.name}-{tag}'),
                f'--property=outfitter:tag={tag}',
            ).check_returncode()
        port = self.cloud.network.create_port(
            name=f'{self.name}-port', network_id=self.network.id
        )
        self.addCleanup(self.cloud.network.delete_port, port)
        self.cloud.network.set_tags(port, ['outfitter:tag=back'])
        self.boot(
            self.cloud.image.find_image('tiny'),
            self.nova.find_flavor('tiny'),
            [
                {
                    'source_type': 'volume',
                    'destination_type': 'volume',
                    'uuid': volumes[0].id,
                    'boot_index': -1,
                }
            ],
            metadata={'outfitter:udev_rules': 'true'},
        )
        self.nova.create_volume_attachment(self.server, volumes[1])
        self.await_volume(volumes[1], 'in-use')
        self.nova.create_server_interface(self.server, port_id=port.id)
        expected = {
            self.port.id: 'first',
            port.id: 'back',
            volumes[0].id: 'data',
            volumes[1].id: 'logs',
        }
        self.assertEqual(expected, self.tags())

        for device, tag in ((port.name, 'rear'), ('data', 'old')):
            changed = self.set_tag(device, tag)
            self.assertEqual(0, changed.returncode, changed.stderr)
            self.assertIn('is next started', changed.stderr)
        self.nova.suspend_server(self.server)
        self.await_server('SUSPENDED')
        refused = self.set_tag(f'{self.name}-logs', 'data')
        self.assertIn('Stop the server first', refused.stderr)
        self.nova.resume_server(self.server)
        self.await_server('ACTIVE')

        self.assertEqual(
            expected | {port.id: 'rear', volumes[0].id: 'old'}, self.tags()
        )

"""The document through the operations that put a server on another host."""

from nova.tests.functional.libvirt import base as libvirt_base

from tests.functional.nova_plugin.device_tags import tags


class MoveTest(libvirt_base.LibvirtMigrationMixin, tags.TagsTestCase):
    def setUp(self):
        super().setUp()
        self.boot(nics=['web'], disks=['tmp'])
        self.attach_volume('db')
        self.before = self.served()
        self.start_compute('compute2')
        self.src, self.dest = self.computes.values()

    def assert_described_by_the_new_host(self):
        server = self.api.get_server(self.server['id'])
        self.assertEqual('compute2', server['OS-EXT-SRV-ATTR:host'])
        self._wait_for_assert(
            lambda: self.assertEqual(self.before, self.served())
        )
        self.assertIs(True, self.before['nic', 'web']['address_trusted'])

    def test_live_migration_keeps_every_tag_serial_and_address(self):
        self._live_migrate(self.server)
        self.assert_described_by_the_new_host()

    def test_evacuation_keeps_every_tag_serial_and_address(self):
        self.src.stop()
        self.api.put_service_force_down(self.src.service_ref.uuid, True)
        self._evacuate_server(self.server)
        self.assert_described_by_the_new_host()

"""The modes of extra spec validation, and who may use its routes."""

from tempest.lib import decorators
from tempest.lib import exceptions

from tempest_plugin import clients
from tempest_plugin.tests import base

UNKNOWN = {'hww:cpu_policy': 'dedicated'}
BAD = {'hw:cpu_policy': 'dedicatd'}
GOOD = {'hw:numa_nodes': '1'}


class ExtraSpecsTest(base.FeatureTest):
    feature = 'extra_spec_validation'
    credentials = ['primary', 'admin']
    needs_network = False

    @decorators.idempotent_id('f4a7c2d9-6b31-4e85-a0c7-3d9e8b15f662')
    def test_each_mode_stores_and_refuses_what_it_should(self) -> None:
        admin = clients.ExtraSpecsClient(self.os_admin)
        flavor = self.create_flavor()

        def stored() -> object:
            flavors = self.os_admin.flavors_client
            return flavors.list_flavor_extra_specs(flavor)['extra_specs']

        for mode, specs in (
            (None, UNKNOWN),
            ('strict', UNKNOWN),
            ('strict', BAD),
            ('permissive', BAD),
            ('lenient', {}),
        ):
            self.assertRaises(
                exceptions.BadRequest,
                *(admin.set_specs, flavor, GOOD | specs, mode),
            )
        self.assertEqual({}, stored())

        self.assertIsNone(admin.set_specs(flavor, GOOD, 'strict'))
        warning = admin.set_specs(flavor, UNKNOWN, 'permissive')
        self.assertIn("'hw:cpu_policy'", warning)
        self.assertIsNone(admin.set_specs(flavor, BAD, 'off'))
        self.assertEqual(GOOD | UNKNOWN | BAD, stored())

    @decorators.idempotent_id('2c9e5b70-d814-47a3-b6f2-95a0c4e7d318')
    def test_readers_see_definitions_and_admins_alone_check(self) -> None:
        admin = clients.ExtraSpecsClient(self.os_admin)
        member = clients.ExtraSpecsClient(self.os_primary)

        self.assertIn(
            member.show_definition('hw:numa_cpus.0'), member.list_definitions()
        )
        self.assertRaises(
            exceptions.Forbidden, member.check_flavor, extra_specs=BAD
        )
        self.assertRaises(
            exceptions.Forbidden,
            *(member.set_specs, self.create_flavor(), GOOD, 'off'),
        )
        (finding,) = admin.check_flavor(
            vcpus=3, ram=512, extra_specs={'hw:numa_nodes': '2'}
        )
        self.assertEqual('advice', finding['severity'])

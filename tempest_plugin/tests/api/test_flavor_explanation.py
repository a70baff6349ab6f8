"""What the scheduler says of a flavor, and who may ask it."""

from tempest.lib import decorators
from tempest.lib import exceptions

from tempest_plugin import clients
from tempest_plugin.tests import base

_KEY = 'trait:CUSTOM_OUTFITTER_ABSENT'


class FlavorExplanationTest(base.FeatureTest):
    feature = 'flavor_explanation'
    credentials = ['primary', 'admin']
    needs_network = False

    @decorators.idempotent_id('8b1f6c3e-52d7-4a09-9e64-c7a03d5f21b8')
    def test_flavor_fits_until_it_requires_a_trait_of_no_host(self) -> None:
        admin = clients.FlavorSchedulingClient(self.os_admin)
        flavor = self.create_flavor()
        explanation = admin.explain(flavor)
        self.assertEqual('now', explanation['verdict'], explanation)
        self.assertNotEmpty(explanation['hosts'])
        self.assertGreater(admin.show_capacity(flavor)['fits'], 0)

        self.os_admin.flavors_client.set_flavor_extra_spec(
            flavor, **{_KEY: 'required'}
        )
        explanation = admin.explain(flavor)
        self.assertEqual('never', explanation['verdict'])
        (reason,) = explanation['reasons']
        self.assertEqual([_KEY], reason['asked_by'])
        self.assertEqual(0, admin.show_capacity(flavor)['fits'])

    @decorators.idempotent_id('d05a9e47-1c83-4bf2-86d1-4e2b7f90c6a3')
    def test_member_is_shown_no_host(self) -> None:
        member = clients.FlavorSchedulingClient(self.os_primary)
        flavor = self.create_flavor()
        for call in (member.explain, member.show_capacity):
            self.assertRaises(exceptions.Forbidden, call, flavor)

"""What the tests share."""

from tempest import config
from tempest.lib.common.utils import data_utils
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
        """Make a flavor of the usual size. The test needs an admin."""
        flavors = self.os_admin.flavors_client
        usual = flavors.show_flavor(CONF.compute.flavor_ref)['flavor']
        flavor_id: str = flavors.create_flavor(
            name=data_utils.rand_name('outfitter', CONF.resource_name_prefix),
            **{x: usual[x] for x in ('ram', 'vcpus', 'disk')},
        )['flavor']['id']
        self.addCleanup(flavors.delete_flavor, flavor_id)
        return flavor_id

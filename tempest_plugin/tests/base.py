"""What the tests share."""

from tempest import config
from tempest.scenario import manager

CONF = config.CONF


class FeatureTest(manager.ScenarioTest):
    """A test of one feature, with a routed network for its servers."""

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

    @classmethod
    def setup_credentials(cls) -> None:
        cls.set_network_resources(
            network=True, subnet=True, router=True, dhcp=True
        )
        super().setup_credentials()

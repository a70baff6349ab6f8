"""What is said of each of many flavors agrees with real boots."""

from tests.functional.nova_plugin.extra_specs import test_agreement


class VerdictTest(test_agreement.Verdicts, test_agreement.MixedCloudTestCase):
    FLAVORS = 200


class FitsTest(test_agreement.Fits, test_agreement.MixedCloudTestCase):
    CASES = test_agreement.LIMITS

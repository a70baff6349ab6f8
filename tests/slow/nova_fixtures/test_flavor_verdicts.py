"""The verdict on each of many flavors agrees with a real boot."""

from tests.functional.nova_plugin.extra_specs import test_agreement


class VerdictTest(test_agreement.Verdicts, test_agreement.MixedCloudTestCase):
    FLAVORS = 200

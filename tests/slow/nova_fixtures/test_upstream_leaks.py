"""Upstream Nova gives out a dirty device in each scenario of the leaks."""

from unittest import mock

from tests.functional.nova_plugin.one_time_use import otu
from tests.functional.nova_plugin.one_time_use import test_leaks
from tests.functional.nova_plugin.one_time_use.test_leaks import FIRST


class UpstreamTest(test_leaks.Scenarios, otu.OtuTestCase):
    PLUGINS = False

    def after_an_absence(self, new):
        """Upstream Nova asks nothing of the operator."""

    def conclude(self, clean, flavor=None):
        self.fill(flavor)
        self.assertNotEqual([], self.observer.leaks)

    def test_misspelt_flag(self):
        self.start(
            specs=[otu.spec(one_time_use=None, **{'one-time-use': 'y'})]
        )
        self.use()
        self.conclude(1)

    def test_device_is_reserved_between_scheduling_and_the_claim(self):
        self.start(count=1)
        tracker = self.computes['compute1'].manager.rt
        claim = tracker.instance_claim

        def late(*args):
            self.reserve(FIRST)
            return claim(*args)

        with mock.patch.object(tracker, 'instance_claim', late):
            self.assertEqual([FIRST], self.devices_of(self.boot()))

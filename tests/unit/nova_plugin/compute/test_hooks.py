import unittest

from nova_plugin import upstream
from nova_plugin.compute import driver
from nova_plugin.compute import manager
from nova_plugin.compute import resource_tracker
from nova_plugin.one_time_use.tracker import pci_stats


class HooksTest(unittest.TestCase):
    def test_every_overridden_method_is_a_hook_of_the_contract(self):
        hooks = set(' '.join(upstream.COMPUTE.hooks.values()).split())
        for ours in (
            driver.LibvirtDriver,
            manager.ComputeManager,
            pci_stats.Stats,
            resource_tracker.ResourceTracker,
        ):
            overridden = {
                name
                for name, value in vars(ours).items()
                if callable(value)
                and hasattr(ours.__base__, name)
                and not name.startswith('__')
            }
            self.assertNotEqual(set(), overridden)
            self.assertEqual(set(), overridden - hooks)

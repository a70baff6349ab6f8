import types
import unittest
from unittest import mock

from neutron.plugins.ml2.drivers.agent import capabilities
from neutron_lib import constants
from neutron_lib.callbacks import manager
from neutron_lib.callbacks import registry

from neutron_ovs_ext import errors
from neutron_ovs_ext.agent import report
from outfitter import parts


class ReportTest(unittest.TestCase):
    def test_agent_reports_the_version_and_the_last_check_of_the_proxy(self):
        self.enterContext(
            mock.patch.object(
                registry, '_CALLBACK_MANAGER', manager.CallbacksManager()
            )
        )
        state = {'configurations': {'devices': 3}}
        ours = report.Report()
        ours.watch_proxy(mock.Mock())
        capabilities.notify_init_event(
            constants.AGENT_TYPE_OVS, types.SimpleNamespace(agent_state=state)
        )
        with self.assertRaises(errors.MetadataError):
            ours.watch_proxy(mock.Mock(side_effect=errors.MetadataError))
        self.assertEqual(
            {
                'devices': 3,
                'outfitter_version': parts.VERSION,
                'outfitter_proxy_alive': False,
            },
            state['configurations'],
        )
        ours.watch_proxy(mock.Mock())
        self.assertIs(True, state['configurations']['outfitter_proxy_alive'])

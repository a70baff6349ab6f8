"""Which service stands out among the others, and why."""

import types
import unittest

from osc_plugin import rollout
from osc_plugin import services

TAGS, DEVICES = 'device_tags', 'one-time-use_devices'
METADATA = 'distributed_metadata'
CLEANER = 'outfitter-device-cleaner'


def compute(*features, **changes):
    fields = {
        'binary': 'nova-compute',
        'alive': True,
        'has_outfitter': bool(features),
        'version': '1.10' if features else None,
        'features': list(features),
        'needs_outfitter': True,
    }
    return services.Service.existing(**fields | changes)


def agent(host, *extensions, version=None, reports=2):
    return types.SimpleNamespace(
        host=host,
        binary='neutron-openvswitch-agent',
        is_alive=True,
        configuration={'extensions': extensions, 'outfitter_version': version},
        started_at=1,
        last_heartbeat_at=reports,
    )


class JudgeTest(unittest.TestCase):
    def assert_judged(self, statuses, *found, expected=()):
        self.assertEqual(statuses.split(), rollout.judge(found, expected))

    def test_host_is_missed_if_another_has_the_feature_or_it_is_expected(self):
        self.assert_judged('off off', compute(), compute())
        self.assert_judged('ok missed', compute(TAGS), compute())
        self.assert_judged('missed', compute(), expected=[DEVICES])
        self.assert_judged('off', compute(), expected=[METADATA])
        self.assert_judged('ok missed', compute(TAGS), compute(DEVICES))

    def test_host_without_devices_or_libvirt_or_guests_is_not_missed(self):
        self.assert_judged(
            'ok ok ok off',
            *(compute(TAGS, DEVICES), compute(TAGS)),
            compute(DEVICES, unsupported_features=[TAGS]),
            compute(needs_outfitter=False),
        )

    def test_host_that_an_upgrade_missed_is_outdated(self):
        self.assert_judged(
            'ok outdated outdated outdated',
            *(compute(TAGS), compute(TAGS, version='1.9')),
            compute(has_outfitter=True, features=None),
            compute(DEVICES, binary=CLEANER, version='1.9'),
        )

    def test_dead_service_is_a_problem_unless_its_host_is_disabled(self):
        found = [
            compute(DEVICES, binary=CLEANER, alive=False),
            compute(alive=None),
            compute(alive=False, disabled=True),
        ]
        self.assert_judged('down unknown disabled', *found)
        self.assertEqual(
            [True, True, False],
            [status.is_problem for status in rollout.judge(found, ())],
        )

    def test_agent_that_cannot_run_its_proxy_stands_out(self):
        report = agent('a', METADATA, version='2')
        network = types.SimpleNamespace(agents=lambda binary: [report])
        for is_alive, statuses in ((True, 'ok'), (False, 'down ok')):
            report.configuration['outfitter_proxy_alive'] = is_alive
            self.assert_judged(
                statuses, *services.Service.of_agents(network, {'a': False})
            )

    def test_agent_needs_the_extension_only_where_guests_run(self):
        reports = [
            agent('a', 'qos', METADATA, version='2'),
            agent('b', 'qos'),
            agent('network-node'),
            agent('c', METADATA),
            agent('d', METADATA, reports=1),
        ]
        network = types.SimpleNamespace(agents=lambda binary: reports)
        self.assert_judged(
            'ok missed off outdated ok',
            *services.Service.of_agents(network, dict.fromkeys('abcd', False)),
        )

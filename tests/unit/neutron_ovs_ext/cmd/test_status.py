"""What ``status`` finds. The real ``ovs-ofctl`` prints the desired flows."""

import contextlib
import dataclasses
import io
import json
import unittest
from unittest import mock

from neutron_ovs_ext.agent import desired
from neutron_ovs_ext.cmd import cli
from neutron_ovs_ext.cmd import status
from neutron_ovs_ext.model import guests
from neutron_ovs_ext.switch import ofctl
from tests.unit.neutron_ovs_ext import samples

NEUTRON_FLOWS = """\
 cookie=0x5e, priority=9,in_port=5 actions=goto_table:25
 cookie=0x5e, table=71, priority=210,tcp actions=drop
 cookie=0x5e, priority=0 actions=resubmit(,58)
"""
LEARNT_FLOW = (
    ' cookie=0x5, table=93, hard_timeout=60, priority=210,ipv6,'
    'ipv6_dst=fe80:ffff:a9fe:a9fe::5 actions=output:1001'
)


def healthy_host():
    served = [samples.record(5), samples.record(6)]
    state = desired.state(served, samples.TOPOLOGY, samples.SECRET)

    def joined(table):
        return {
            key: value
            for part in state.values()
            for key, value in getattr(part, table).items()
        }

    return status.Host(
        rows=[samples.row(record) for record in served],
        topology=samples.TOPOLOGY,
        integration_bridge='br-int',
        integration_flows=[
            *ofctl.render(joined('integration_flows')).values(),
            *ofctl.parse_dump(NEUTRON_FLOWS),
        ],
        meta_flows=[
            *ofctl.render(joined('meta_flows')).values(),
            *ofctl.parse_dump(LEARNT_FLOW),
        ],
        map_entries=joined('map_entries'),
    )


def change_flow(dumped, text, **changes):
    """Change the first flow whose match has this text."""
    index = next(
        index for index, flow in enumerate(dumped) if text in flow.match
    )
    dumped[index] = dumped[index]._replace(**changes)


class StatusTest(unittest.TestCase):
    def setUp(self):
        self.host = healthy_host()

    def assert_faults(self, *expected):
        """Compare (port or None, kind, where), and return the report."""
        report = status.compare(self.host, samples.OPTIONS)
        found = [(None, fault) for fault in report.host_faults] + [
            (port.port, fault)
            for port in report.ports
            for fault in port.faults
        ]
        self.assertCountEqual(
            expected,
            [(port, fault.kind, fault.where) for port, fault in found],
        )
        self.assertEqual(not expected, report.is_healthy)
        return report

    def run_command(self, as_json=False):
        stdout, stderr, config = io.StringIO(), io.StringIO(), mock.Mock()
        config.command.json = as_json
        with (
            mock.patch.object(status, 'read_host', return_value=self.host),
            mock.patch.object(
                cli.settings, 'load', return_value=samples.OPTIONS
            ),
            contextlib.redirect_stdout(stdout),
            contextlib.redirect_stderr(stderr),
        ):
            code = cli._status(None, config)
        return code, stdout.getvalue(), stderr.getvalue()

    def test_neutrons_flows_and_learnt_flows_are_not_faults(self):
        self.assert_faults()

    def test_flow_with_a_wrong_action_is_found(self):
        change_flow(
            self.host.integration_flows,
            'nw_src=10.1.0.5',
            actions='set_field:fa:16:ee:00:00:06->eth_dst,output:1000',
        )

        first, second = self.assert_faults(('port-5', 'wrong', 'br-int')).ports

        self.assertEqual((False, True), (first.flows, first.proxy))
        self.assertTrue(second.flows)

    def test_flow_with_a_wrong_match_is_found(self):
        change_flow(
            self.host.meta_flows,
            'nw_src=240.0.0.6',
            match='priority=210,tcp,dl_dst=fa:16:ee:00:00:06',
        )

        self.assert_faults(
            ('port-6', 'missing', 'br-meta'), ('port-6', 'stray', 'br-meta')
        )

    def test_flow_that_will_expire_is_wrong(self):
        change_flow(self.host.meta_flows, 'arp_tpa=240.0.0.6', expires=True)

        self.assert_faults(('port-6', 'wrong', 'br-meta'))

    def test_wrong_shared_flow_affects_every_port(self):
        change_flow(self.host.meta_flows, 'ct_state', actions='drop')

        report = self.assert_faults((None, 'wrong', 'br-meta'))

        self.assertEqual([False] * 2, [port.flows for port in report.ports])

    def test_host_without_br_meta_has_every_flow_missing(self):
        no_ports = {'to_meta': 0, 'to_int': 0, 'tap': 0}
        self.host = dataclasses.replace(
            self.host,
            topology=dataclasses.replace(samples.TOPOLOGY, **no_ports),
            integration_flows=[],
            meta_flows=[],
        )

        code, table, _ = self.run_command()

        self.assertEqual(1, code)
        self.assertRegex(table, r'port-5 .* MISSING +\| ok')

    def test_stray_flows_are_found_at_any_priority(self):
        self.host.integration_flows.extend(
            ofctl.parse_dump(
                ' priority=210,tcp,in_port=77 actions=drop\n'
                ' table=60, priority=300,in_port=6 actions=output:1000\n'
                ' in_port=1000 actions=NORMAL\n'
            )
        )
        self.host.meta_flows.extend(
            ofctl.parse_dump(' actions=NORMAL\n in_port=5 actions=drop')
        )

        self.assert_faults(
            *[(None, 'stray', 'br-int'), (None, 'stray', 'br-meta')] * 2,
            ('port-6', 'stray', 'br-int'),
        )

    def test_wrong_missing_and_stray_entries_are_found(self):
        entries = self.host.map_entries
        entries['240.0.0.5'] = entries['240.0.0.6']
        entries['240.0.0.77'] = entries.pop('fe80:ffff:a9fe:a9fe::6')

        self.assert_faults(
            ('port-5', 'wrong', 'proxy'),
            ('port-6', 'missing', 'proxy'),
            (None, 'stray', 'proxy'),
        )

    def test_record_with_another_ports_address_is_not_served(self):
        twin = dataclasses.replace(
            samples.record(4), address=samples.RANGE.address(5)
        )
        self.host.rows.insert(0, samples.row(twin))

        report = status.compare(self.host, samples.OPTIONS)

        self.assertFalse(report.is_healthy)
        self.assertIn('another port has 240.0.0.5', report.ports[0].problem)
        self.assertTrue(report.ports[1].flows)

    def test_port_without_a_record_or_a_device_is_not_served(self):
        first, second = self.host.rows
        self.host.rows[:] = [
            first._replace(stored={}),
            second._replace(plug=guests.Plug('tap6', [])),
        ]

        code, output, _ = self.run_command()

        self.assertEqual(1, code)
        self.assertIn('Port port-5 is not served: it is down', output)
        self.assertRegex(output, 'port-6 is not served: .* device is gone')

    def test_output_names_each_fault_but_no_signature(self):
        entries = self.host.map_entries
        signature = entries['240.0.0.6'].split('/')[2]
        entries['240.0.0.5'] = entries['240.0.0.77'] = entries['240.0.0.6']
        stray = "This host has a stray entry in the proxy's map: 240.0.0.77\n"

        code, table, _ = self.run_command()
        json_code, listing, stderr = self.run_command(as_json=True)

        self.assertEqual((1, 1, stray), (code, json_code, stderr))
        self.assertRegex(table, r'port-5 .* ok +\| WRONG')
        self.assertIn(stray, table)
        self.assertEqual(
            [{'kind': 'wrong', 'where': 'proxy', 'what': '240.0.0.5'}],
            json.loads(listing)[0]['faults'],
        )
        self.assertNotIn(signature, table + listing)

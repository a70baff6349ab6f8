"""The shared sandbox, seen from outside."""

import json
import os
import pathlib
import tempfile
import unittest

from tests import helpers

SANDBOX = 'outfitter-sandbox'
INSIDE = (SANDBOX, 'run', '--')
TWO_POLLS = """
import http.client, time
nova = http.client.HTTPConnection('127.0.0.1', 8774)
for pause in (0, 4):
    time.sleep(pause)
    nova.request('GET', '/')
    with nova.getresponse() as response:
        response.read()
        print(response.status)
"""


def openstack(*words):
    return json.loads(helpers.run(*INSIDE, 'openstack', *words, '-f', 'json'))


class CommandTest(unittest.TestCase):
    def test_cloud_starts_with_what_the_manual_lists(self):
        subnets = openstack('subnet', 'list', '--project', 'demo')
        self.assertEqual(
            {'private-v4', 'private-v6'},
            {subnet['Name'] for subnet in subnets},
        )
        nodes = openstack('baremetal', 'node', 'list', '--driver', 'redfish')
        self.assertEqual(3, len(nodes))

    def test_api_keeps_a_connection_open_between_a_clients_polls(self):
        self.assertEqual(
            '200\n200\n', helpers.run(*INSIDE, 'python', '-c', TWO_POLLS)
        )

    def test_run_keeps_the_folder_the_words_and_the_exit_status(self):
        folder = self.enterContext(tempfile.TemporaryDirectory(' x'))
        script = 'echo "$PWD|$(hostname)|$OS_CLOUD|$1"; exit 7'
        result = helpers.attempt(
            *INSIDE, 'sh', '-c', script, 'sh', '$(a) --b', cwd=folder
        )
        self.assertEqual(
            (7, f'{folder}|sandbox|admin|$(a) --b\n'),
            (result.returncode, result.stdout),
        )

    def test_status_fails_until_a_dead_service_is_restarted(self):
        url = '--serverurl=unix:///run/supervisor.sock'
        helpers.run(
            *INSIDE,
            *('python', '-m', 'supervisor.supervisorctl', url),
            '--configuration=/dev/stdin',
            *('signal', 'KILL', 'redfish'),
            input='[supervisorctl]',
        )
        status = helpers.attempt(SANDBOX, 'status')
        helpers.run(SANDBOX, 'restart', 'redfish')

        self.assertEqual(1, status.returncode)
        self.assertIn('Not running: redfish.', status.stdout)
        self.assertEqual(0, helpers.attempt(SANDBOX, 'status').returncode)

    def test_unknown_service_is_answered_with_the_known_ones(self):
        for command in ('logs', 'restart', 'stop'):
            result = helpers.attempt(SANDBOX, command, '../nova')
            self.assertEqual(1, result.returncode)
            self.assertRegex(result.stderr, 'Choose from: .*nova-api')

    def test_second_up_is_refused_and_harms_nothing(self):
        result = helpers.attempt(SANDBOX, 'up')
        self.assertIn('already running', result.stderr)
        self.assertEqual(0, helpers.attempt(SANDBOX, 'status').returncode)


class IsolationTest(unittest.TestCase):
    def test_every_namespace_is_its_own(self):
        for kind in ('ipc', 'mnt', 'net', 'pid', 'uts'):
            link = f'/proc/self/ns/{kind}'
            self.assertNotEqual(
                os.readlink(link),
                helpers.run(*INSIDE, 'readlink', link).strip(),
            )

    def test_no_interface_or_route_leads_out(self):
        links = json.loads(helpers.run(*INSIDE, 'ip', '-json', '-d', 'link'))
        self.assertEqual(
            [], [link['ifname'] for link in links if 'link_netnsid' in link]
        )
        for version in ('-4', '-6'):
            self.assertEqual(
                '',
                helpers.run(
                    *INSIDE, 'ip', version, 'route', 'show', 'default'
                ),
            )

    def test_services_cannot_write_to_the_machine(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        as_service = 'nsenter -m -t "$(cat /run/supervisord.pid)" touch "$0"'
        probe = pathlib.Path('/etc/outfitter-probe')

        refusal = helpers.attempt(
            *INSIDE, 'sh', '-c', as_service, f'{folder}/probe'
        )
        helpers.run(*INSIDE, 'sh', '-c', as_service, probe)

        self.assertIn('Read-only file system', refusal.stderr)
        self.assertFalse(probe.exists())

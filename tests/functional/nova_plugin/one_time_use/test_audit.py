"""The audit trail, from a host's ledger through the API to the command."""

import csv
import dataclasses
import datetime
import io
import json
from unittest import mock

from keystoneauth1 import adapter
from nova.db.api import api as api_db
from openstack import exceptions as sdk_exceptions
from osc_lib import exceptions
from osc_lib.cli import identity
from oslo_utils import timeutils

from nova_plugin.one_time_use.audit import client
from nova_plugin.one_time_use.audit import entries
from nova_plugin.one_time_use.audit import schema
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.store.schema import Channel
from osc_plugin.v1 import otu_history as command
from outfitter import errors
from tests import clients
from tests import manual
from tests.functional.nova_plugin.one_time_use import otu
from tests.unit.nova_plugin.one_time_use.audit import histories


class AuditTest(otu.OtuTestCase):
    def setUp(self):
        super().setUp()
        self.listed = {}
        self.cloud = self.connect('admin,member,reader')
        service = self.connect('service')
        api = adapter.Adapter(
            service.session, endpoint_override=f'{clients.URL}/v2.1'
        )
        self.enterContext(
            mock.patch.object(client, 'connect', return_value=api)
        )
        self.warning = self.enterContext(
            mock.patch.object(command.LOG, 'warning')
        )

    def connect(self, roles):
        headers = {
            'X-Auth-User': roles.partition(',')[0],
            'X-Auth-Project-Id': self.api.project_id,
            'X-Roles': roles,
        }
        self.transport = clients.Transport(self.api_fixture.app(), headers)
        return clients.connect(self.transport)

    def send(self):
        for compute in self.computes.values():
            while not compute.manager.audit_trail.sender.step():
                pass

    def history(self, *arguments, form='json'):
        self.warning.reset_mock()
        output = clients.run_command(
            'otu device history',
            *(*arguments, '-f', form),
            compute=self.cloud.compute,
        )
        return json.loads(output) if form == 'json' else output

    def outcomes(self, *arguments):
        return {
            use['Server']: use['Outcome'] for use in self.history(*arguments)
        }

    def warnings(self):
        return ' '.join(call.args[1] for call in self.warning.call_args_list)

    def call(self, method, path='', body=None, status=200, **options):
        response = self.request(
            method,
            f'otu-history{path}',
            body,
            **{'X_Outfitter_API_Version': '1.5'} | options,
        )
        self.assertEqual(status, response.status_code, response.text)
        return response.json() if response.text else None

    def report(self, events, status=200, host='compute1', **options):
        self.listed.update({event['device_id']: True for event in events})
        summary = entries.Summary(devices=self.listed)
        report = {'host': host, **dataclasses.asdict(summary)}
        body = {'report': report | {'events': events}}
        return self.call('POST', '/reports', body, status, **options)

    def test_uses_outlast_an_outage_and_show_their_outcomes(self):
        self.start(count=1, serials=True)
        erased = self.boot()
        (address,) = self.devices_of(erased)
        self.delete(erased)

        # Without the tables, and with an older API, the host only waits.
        error = self.assertRaises(exceptions.CommandError, self.history)
        self.assertIn('outfitter-nova-dbsync upgrade', str(error))
        self.send()
        schema.upgrade(api_db.get_engine())
        with mock.patch.object(self.transport, 'maximum', (1, 4)):
            self.send()
        self.clean()
        self.assertEqual([], self.history())
        self.assertIn('never been heard from: compute1', self.warnings())

        self.send()
        self.assertEqual(0, self.ledger().count_unsent(Channel.AUDIT))
        (use,) = self.history('--serial', f's-{address}')
        self.assertEqual('', self.warnings())
        self.assertLessEqual(
            {
                'Host': 'compute1',
                'Device': address,
                'Serial': f'S-{address}',
                'Server': erased['id'],
                'Project': self.api.project_id,
                'Outcome': 'erased',
                'Method': 'eraser',
            }.items(),
            use.items(),
        )

        released = self.boot()
        self.delete(released)
        self.eraser.before = mock.Mock(side_effect=base.Unfit('It is locked.'))
        self.clean()
        self.send()
        self.assertEqual(
            {released['id']: 'failed'},
            self.outcomes('--server', released['id'].upper()),
        )
        reason = {'reason': 'Wiped \N{BROOM}\x1b[2J by hand'}
        self.otu('POST', f'/compute1/{address}/release', reason)
        current = self.boot()
        self.send()
        self.assertEqual(
            {
                erased['id']: 'erased',
                released['id']: 'released by operator',
                current['id']: 'in use',
            },
            self.outcomes('--host', 'Compute1'),
        )
        table = self.history('--server', released['id'], form='csv')
        (row,) = csv.DictReader(io.StringIO(table))
        self.assertEqual(self.api.auth_user, row['Operator'])
        self.assertEqual(f'Released: {reason["reason"]}', row['Reason'])
        self.assertIn('\N{BROOM}\\x1b[2J', self.history(form='table'))
        self.assertEqual(
            [current['id']], list(self.outcomes('--server', current['name']))
        )

        timeutils.set_time_override(
            timeutils.utcnow() + datetime.timedelta(minutes=6)
        )
        self.addCleanup(timeutils.clear_time_override)
        self.history()
        self.assertIn('compute1 was last heard from', self.warnings())

    def test_pages_filters_and_retention(self):
        schema.upgrade(api_db.get_engine())
        self.map_host()
        drive = histories.Record(serial='=S1')
        deleted_project = 'd' * 32
        for server, project in enumerate(['a' * 32, deleted_project] * 2):
            drive.use(f'server-{server}', project).erase().wait(days=1)
        drive.claim('server-4', 'a' * 32)
        self.report(drive.events)

        names = {'cloud': self.cloud, 'project_id': 'a' * 32}
        self.flags(max_limit=2, group='api')
        self.assertEqual(
            ['server-4 =S1 in-use'],
            manual.run_sample('sample-otu-history', **names),
        )
        page = self.call('GET', '?limit=9')
        self.assertEqual(2, len(page['uses']))
        self.assertIn('/otu-history?limit=9&', page['uses_links'][0]['href'])
        rows = csv.DictReader(io.StringIO(self.history(form='csv')))
        self.assertEqual({"'=S1"}, {row['Serial'] for row in rows})
        self.assertEqual(5, len(self.history()))
        self.assertEqual([], self.history('--host', 'compute2'))
        self.assertIn('No use was found', self.warnings())
        self.assertEqual(
            ['server-1', 'server-2'],
            list(
                self.outcomes(
                    *('--since', '2020-01-02T09:00+09:00'),
                    *('--until', '2020-01-03'),
                )
            ),
        )

        def find_project(connection, name, domain):
            if name != 'alpha':
                raise sdk_exceptions.NotFoundException()
            return mock.Mock(id='a' * 32)

        self.enterContext(
            mock.patch.object(identity, 'find_project', find_project)
        )
        self.assertEqual(3, len(self.history('--project', 'alpha')))
        self.assertEqual(2, len(self.history('--project', deleted_project)))
        for option in ('--project', '--server', '--since'):
            error = self.assertRaises(
                exceptions.CommandError, self.history, option, 'alpah'
            )
            self.assertIn('alpah', str(error))

        self.flags(history_retention_days=30, group='outfitter')
        self.report([])
        self.assertEqual({'server-4': 'in use'}, self.outcomes())
        self.assertIn('have been dropped', self.warnings())

        # The host is reinstalled.
        self.listed.clear()
        self.report([])
        self.history()
        self.assertIn('the ledger of compute1 was lost', self.warnings())

    def test_bad_requests_are_refused_with_a_code(self):
        (event,) = histories.Record().events
        code = self.report([event], 409)['error_code']
        self.assertEqual(errors.Code.OTU_HISTORY_NO_TABLES, code)
        schema.upgrade(api_db.get_engine())
        code = self.report([event], 404)['error_code']
        self.assertEqual(errors.Code.HOST_NOT_FOUND, code)
        self.map_host()
        for change in (
            {'id': event['id'] + '\n'},
            {'time': 'yesterday'},
            {'time': '9999-12-31T23:59:59-12:00'},
            {'number': -1},
            {'reason_code': 'x', 'reason_details': {'cause': 7}},
            {'clean': {}},
            {'serial': 5},
        ):
            self.report([event | change], 400)
        for query in (
            *('limit=0', 'limit=x', 'marker=x', 'since=2026', 'serial='),
            *('until=2026-02-30', 'since=2026-02-02&until=2026-02-01'),
            *('project=a', 'host=a&host=b', 'since=0001-01-01'),
        ):
            code = self.call('GET', f'?{query}', status=400)['error_code']
            self.assertEqual(errors.Code.REQUEST_INVALID, code)
        self.call('GET', status=404, X_Outfitter_API_Version='1.4')

        member = self.api_fixture.other_api
        self.call('GET', status=403, client=member)
        self.report([event], 403, client=member)
        self.cloud = self.connect('service')
        self.assertRaises(exceptions.CommandError, self.history)
        self.report([event | {'state': 'frozen', 'later': {'key': 1}}])

"""The ``openstack otu device history`` command."""

import argparse
from collections.abc import Iterable, Sequence
import logging
from typing import Any
import uuid

from openstack import exceptions as sdk_exceptions
from osc_lib import exceptions
from osc_lib.cli import identity
from oslo_utils import uuidutils

from osc_plugin import otu_history
from osc_plugin.v1 import common
from outfitter import terminal

LOG = logging.getLogger(__name__)

_OUTCOMES = {
    'in-use': 'in use',
    'released': 'released by operator',
    'reused': 'reused without erase',
}
_COLUMNS = {
    'Host': 'host',
    'Device': 'address',
    'Serial': 'serial',
    'Server': 'instance_id',
    'Project': 'project_id',
    'From': 'started_at',
    'To': 'ended_at',
    'Outcome': 'outcome',
    'Verified': 'is_verified',
    'Method': 'method',
    'Time': 'outcome_at',
    'Uncovered Bytes': 'uncovered_bytes',
    'Operator': 'released_by',
    'Reason': 'reason',
}
_LONG_COLUMNS = {
    'Reused': 'reused_at',
    'Outcome Host': 'outcome_host',
    'Model': 'model',
    'Device ID': 'device_id',
}
_TIME_HELP = (
    'in ISO 8601, such as 2026-12-01 or 2026-12-01T09:30+01:00. It is in UTC '
    'unless it has a zone'
)


class ListOtuDeviceHistory(common.Lister):
    """List each use of a one-time-use device, and whether it was erased"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        for option, text in {
            'project': (
                "Only this project's uses (name or ID, or the ID of a deleted "
                'project)'
            ),
            'project-domain': 'The domain of that project (name or ID)',
            'server': (
                "Only this server's uses (name or ID, or the ID of a deleted "
                'server)'
            ),
            'serial': 'Only the uses of the device with this serial',
            'host': 'Only the uses that began on this host',
        }.items():
            parser.add_argument(
                f'--{option}', metavar=f'<{option}>', type=_text, help=text
            )
        parser.add_argument(
            '--since',
            metavar='<time>',
            type=_text,
            help=f'Only uses that had not ended by this time, {_TIME_HELP}',
        )
        parser.add_argument(
            '--until',
            metavar='<time>',
            type=_text,
            help=(
                'Only uses that had begun by this time. A date alone stands '
                'for the end of that day'
            ),
        )
        parser.add_argument(
            '--long', action='store_true', help='List more fields'
        )
        return parser

    def take_action(
        self, parsed_args: argparse.Namespace
    ) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
        compute = common.compute(self.app)
        with common.api_errors(compute, otu_history.OtuUse.VERSION):
            history = otu_history.OtuUse.history(
                compute,
                project_id=self._project_id(parsed_args),
                instance_id=_server_id(compute, parsed_args.server),
                serial=parsed_args.serial,
                host=parsed_args.host,
                since=parsed_args.since,
                until=parsed_args.until,
            )
        for warning in _warnings(history):
            LOG.warning('%s', terminal.printable(warning))
        columns = _COLUMNS | (_LONG_COLUMNS if parsed_args.long else {})
        return list(columns), [
            [_value(use, name) for name in columns.values()]
            for use in history.uses
        ]

    def _project_id(self, parsed_args: argparse.Namespace) -> str | None:
        project: str | None = parsed_args.project
        if project is None:
            if parsed_args.project_domain:
                raise exceptions.CommandError(
                    '--project-domain needs --project.'
                )
            return None
        try:
            found = identity.find_project(
                self.app.client_manager.sdk_connection,
                project,
                parsed_args.project_domain,
            )
        except sdk_exceptions.NotFoundException:
            found = None
        # If Keystone forbids the search, the name comes back as the id.
        if found and found.id != found.name:
            return str(found.id)
        if uuidutils.is_uuid_like(project) or self._has_history(project):
            return project
        # An empty list would say that the project has used no device.
        raise exceptions.CommandError(
            f'No project named {terminal.printable(project)} was found. For a '
            f'deleted project, give its ID.'
        )

    def _has_history(self, project_id: str) -> bool:
        compute = common.compute(self.app)
        uses = otu_history.OtuUse.history(compute, project_id=project_id).uses
        return bool(uses)


def _text(value: str) -> str:
    # An unset shell variable must not list every project's uses.
    if not value.strip():
        raise argparse.ArgumentTypeError('The value is empty.')
    return value.strip()


def _server_id(compute: Any, server: str | None) -> str | None:
    if server is None or uuidutils.is_uuid_like(server):
        return server and str(uuid.UUID(server))
    if found := compute.find_server(server, details=False, all_projects=True):
        return str(found.id)
    raise exceptions.CommandError(
        f'No server named {terminal.printable(server)} was found. For a '
        f'deleted server, give its ID.'
    )


def _value(use: otu_history.OtuUse, name: str) -> Any:
    value = getattr(use, name)
    return _OUTCOMES.get(value, value) if name == 'outcome' else value


def _warnings(history: otu_history.History) -> Iterable[str]:
    if not history.uses:
        # Otherwise a typing error would read as "nothing is left to erase".
        yield (
            'No use was found. A misspelt host, serial or ID gives this '
            'answer too.'
        )
    never = []
    for host in history.unheard_hosts:
        if host.lost_before:
            yield (
                f'The list may be incomplete: the ledger of {host.host} was '
                f'lost, restored or damaged before {host.lost_before}, and '
                f'any events that it had not sent are missing.'
            )
        if host.heard_at is None:
            never.append(host.host)
        elif host.status != 'lost-events':
            yield (
                f'The list may be incomplete: {host.host} was last heard from '
                f'at {host.heard_at}, with {host.unsent} events still to send.'
            )
    if never:
        yield (
            f'The list may be incomplete: these hosts have never been heard '
            f'from: {", ".join(never)}'
        )
    if history.dropped_before:
        yield (
            f'Uses that were finished before {history.dropped_before} have '
            f'been dropped.'
        )

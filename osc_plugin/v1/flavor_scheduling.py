"""The ``openstack flavor explain`` and ``flavor capacity`` commands."""

import argparse
from collections.abc import Iterable, Iterator, Mapping, Sequence
import textwrap
from typing import Any

from cliff import columns
from openstack import exceptions as sdk_exceptions
from openstackclient.identity import common as identity
from osc_lib.command import command

from osc_plugin import flavors
from osc_plugin.v1 import common
from outfitter import errors
from outfitter import terminal

_WIDTH = 100
# A table names only so many hosts. The other formats have them all.
_MAX_NAMES = 8
_VERDICTS = {
    'now': 'It can boot now.',
    'not_now': 'It cannot boot just now.',
    'never': 'It can never boot here.',
}
_CAPACITY_COLUMNS = ('Fits', 'Runs Out First', 'Accuracy')
_KINDS = {'full': 'full just now'}


class _Lines(columns.FormattableColumn[Any]):
    """A value that a table shows as paragraphs."""

    def __init__(self, value: Any, paragraphs: Iterable[str]) -> None:
        super().__init__(value)
        self._paragraphs = list(paragraphs)

    def human_readable(self) -> str:
        return '\n'.join(
            textwrap.fill(
                terminal.printable(paragraph),
                _WIDTH,
                subsequent_indent='  ',
                break_on_hyphens=False,
            )
            for paragraph in self._paragraphs
        )


def _add_server_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--image',
        metavar='<image>',
        help='The image to boot (default: one with no properties)',
    )
    parser.add_argument(
        '--availability-zone', metavar='<zone>', help='The zone to boot in'
    )
    parser.add_argument(
        '--project',
        metavar='<project>',
        help='The project that would own the server (default: yours)',
    )
    identity.add_project_domain_option_to_parser(parser)
    parser.add_argument(
        '--boot-from-volume',
        action='store_true',
        help="The root disk is a volume, and takes none of the host's disk",
    )


def _server_options(app: Any, args: argparse.Namespace) -> dict[str, Any]:
    project = args.project and identity.find_project(
        app.client_manager.identity, args.project, args.project_domain
    )
    return {
        'image_id': common.find_image_id(app, args.image),
        'availability_zone': args.availability_zone,
        'project_id': project.id if project else None,
        'boot_from_volume': args.boot_from_volume,
    }


class ExplainFlavor(command.ShowOne):
    """Show which hosts could take a flavor now; if none, say why and exit 1"""

    _has_host = True

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument('flavor', metavar='<flavor>', help='Name or ID')
        _add_server_options(parser)
        return parser

    def run(self, parsed_args: argparse.Namespace) -> int:
        return super().run(parsed_args) or int(not self._has_host)

    def take_action(
        self, parsed_args: argparse.Namespace
    ) -> tuple[Sequence[str], Iterable[Any]]:
        compute = common.compute(self.app)
        flavor = common.find_flavor(compute, parsed_args.flavor)
        options = _server_options(self.app, parsed_args)
        with common.api_errors(compute, flavors.VERSION):
            found = flavors.Explanation.of(compute, flavor.id, **options)
        self._has_host = bool(found.hosts)
        shown = {
            'flavor': common.Cell(flavor.name),
            'verdict': _Lines(found.verdict, [_VERDICTS[found.verdict]]),
            'hosts': _Lines(found.hosts, filter(None, [_hosts(found.hosts)])),
            'reasons': _Lines(found.reasons, _reasons(found.reasons)),
            'notes': _Lines(found.notes, map(_note, found.notes)),
            'scheduler': common.Cell(found.scheduler),
            **{
                name: _Lines(found[name], [', '.join(found[name])])
                for name in ('request_filters', 'host_filters')
            },
        }
        return list(shown), list(shown.values())


class ListFlavorCapacity(common.Lister):
    """List how many more servers of each flavor the cloud can take"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            'flavors',
            metavar='<flavor>',
            nargs='*',
            help='Name or ID (default: every flavor, public and private)',
        )
        parser.add_argument(
            '--by-host',
            action='store_true',
            help='A row for each host that has room',
        )
        _add_server_options(parser)
        return parser

    def take_action(
        self, parsed_args: argparse.Namespace
    ) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
        compute = common.compute(self.app)
        with common.api_errors(compute, flavors.VERSION):
            found = list(self._capacities(compute, parsed_args))
        if parsed_args.by_host:
            return (
                ('Flavor', 'Host', 'Node', *_CAPACITY_COLUMNS),
                [row for item in found for row in _host_rows(*item)],
            )
        return ('Flavor', *_CAPACITY_COLUMNS), [_row(*item) for item in found]

    def _capacities(
        self, compute: Any, args: argparse.Namespace
    ) -> Iterator[tuple[str, flavors.Capacity]]:
        options = _server_options(self.app, args)
        chosen = [common.find_flavor(compute, name) for name in args.flavors]
        for flavor in common.with_progress(
            self.app, chosen or common.all_flavors(compute), 'flavors'
        ):
            try:
                capacity = flavors.Capacity.of(compute, flavor.id, **options)
            except sdk_exceptions.NotFoundException as exc:
                # A flavor may be deleted while the others are counted.
                code = getattr(exc, 'error_code', None)
                if chosen or code != errors.Code.FLAVOR_NOT_FOUND:
                    raise
            else:
                yield flavor.name, capacity


def _row(name: str, capacity: flavors.Capacity) -> tuple[Any, ...]:
    limits = ', '.join(
        f'{limit["name"]} on {_count(limit["host_count"])}'
        for limit in capacity.limited_by
    )
    if capacity.reasons:
        limits = _sentences(capacity.reasons[0])
        if others := len(capacity.reasons) - 1:
            limits += f' ("flavor explain" has {others} more.)'
    return name, capacity.fits, limits, _bound(capacity)


def _host_rows(
    name: str, capacity: flavors.Capacity
) -> Iterator[tuple[Any, ...]]:
    if not capacity.hosts:
        yield name, None, None, *_row(name, capacity)[1:]
    for host in capacity.hosts:
        yield (
            *(name, host['host'], host['node'], host['fits']),
            *(host['limited_by'], _bound(capacity)),
        )


def _bound(capacity: flavors.Capacity) -> str:
    because = '; '.join(capacity.upper_bound_because)
    return f'upper bound: {because}' if because else 'exact'


def _reasons(reasons: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    for reason in reasons:
        kind = _KINDS.get(reason['kind'], reason['kind'])
        yield ', '.join(filter(None, [kind, _hosts(reason['hosts'])]))
        yield f'  {_sentences(reason)}'


def _sentences(reason: Mapping[str, Any]) -> str:
    unnamed = [
        key for key in reason['asked_by'] if key not in reason['problem']
    ]
    source = f'(Asked for by {", ".join(unnamed)}.)' if unnamed else None
    return ' '.join(filter(None, [reason['problem'], reason['fix'], source]))


def _note(note: Mapping[str, Any]) -> str:
    key = note['key'] and f'{note["key"]}:'
    return ' '.join(filter(None, [key, note['problem'], note['fix']]))


def _hosts(hosts: Sequence[Mapping[str, str]]) -> str:
    if not hosts:
        return ''
    # A bare metal node has a name of its own.
    names = [
        host['host'] if host['node'].startswith(host['host']) else host['node']
        for host in hosts[:_MAX_NAMES]
    ]
    more = ', ...' if len(hosts) > _MAX_NAMES else ''
    return f'{_count(len(hosts))}: {", ".join(names)}{more}'


def _count(hosts: int) -> str:
    return f'{hosts} host{"" if hosts == 1 else "s"}'

"""What the commands share: their clients, table cells and errors."""

import argparse
from collections.abc import Iterable, Iterator, Sequence
import contextlib
import re
import sys
import time
from typing import Any, TypeVar

from cliff import columns
from openstack import exceptions as sdk_exceptions
from openstack import utils
from osc_lib import exceptions
from osc_lib.command import command

from osc_plugin import base
from outfitter import errors
from outfitter import terminal

_Item = TypeVar('_Item')

# The seconds between two reports of progress.
_PROGRESS_INTERVAL = 2
_FORMULA = re.compile(r'\s*[=+@-]')


def compute(app: Any) -> Any:
    return app.client_manager.compute


def network(app: Any) -> Any:
    return app.client_manager.network


def baremetal(app: Any) -> Any:
    """Return a proxy that negotiates, unless the user has named a version."""
    connection = app.client_manager.sdk_connection
    # ironicclient turns "latest" into the newest version that it knows, which
    # openstacksdk would then require of the cloud.
    plugin = sys.modules.get('ironicclient.osc.plugin')
    if plugin and plugin.OS_BAREMETAL_API_LATEST:
        connection.config.config['baremetal_api_version'] = '1'
    return connection.baremetal


def find_flavor(compute: Any, name_or_id: str) -> Any:
    try:
        return compute.find_flavor(
            name_or_id, get_extra_specs=True, ignore_missing=False
        )
    except sdk_exceptions.NotFoundException as exc:
        raise exceptions.CommandError(terminal.printable(exc.message)) from exc


def all_flavors(compute: Any) -> list[Any]:
    """Return every flavor, public and private, with its extra specs."""
    # From 2.61, each flavor in the list comes with its extra specs.
    has_specs = utils.supports_microversion(compute, '2.61')
    return list(compute.flavors(is_public=None, get_extra_specs=not has_specs))


def find_image_id(app: Any, name_or_id: str | None) -> str | None:
    return None if name_or_id is None else str(find_image(app, name_or_id).id)


def find_image(app: Any, name_or_id: str) -> Any:
    try:
        return app.client_manager.image.find_image(
            name_or_id, ignore_missing=False
        )
    except sdk_exceptions.NotFoundException as exc:
        raise exceptions.CommandError(terminal.printable(exc.message)) from exc


def with_progress(
    app: Any, items: Sequence[_Item], noun: str
) -> Iterator[_Item]:
    """Yield items, and report progress if they take long."""
    last = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last > _PROGRESS_INTERVAL:
            last = time.monotonic()
            app.stderr.write(f'{done} of {len(items)} {noun} done\n')
        yield item


class Cell(columns.FormattableColumn[str | None]):
    """Text that is shown with its control characters escaped."""

    def human_readable(self) -> str:
        return terminal.printable(self._value or '')

    def __lt__(self, other: Any) -> bool:
        return (self._value or '') < (other.machine_readable() or '')


class Lister(command.Lister):
    """Lists text that others wrote, and keeps it text in every format."""

    #: Set this to exit with 1 once the rows have been printed.
    fails = False

    def run(self, parsed_args: argparse.Namespace) -> int:
        return super().run(parsed_args) or int(self.fails)

    def produce_output(
        self,
        parsed_args: argparse.Namespace,
        column_names: Sequence[str],
        data: Iterable[Sequence[Any]],
    ) -> Any:
        def cell(value: Any) -> Any:
            if not isinstance(value, str | None):
                return value
            if parsed_args.formatter == 'csv':
                value = value or ''
                # A spreadsheet would run such a cell as a formula.
                value = f"'{value}" if _FORMULA.match(value) else value
            return Cell(value)

        rows = [list(map(cell, row)) for row in data]
        return super().produce_output(parsed_args, column_names, rows)


def require_version(proxy: Any, version: str) -> None:
    """Raise CommandError unless the service has this Outfitter API version."""
    if not base.is_offered(proxy, version):
        raise exceptions.CommandError(
            f"This needs Outfitter API {version}, which this cloud's "
            f'{proxy.service_type} API does not offer.'
        )


def check_plugin(
    proxy: Any, version: str, error: sdk_exceptions.HttpException
) -> None:
    """Raise CommandError if a request failed for lack of this API version."""
    # Any other code is from a plugin that has accepted the version.
    code = getattr(error, 'error_code', None)
    may_lack_version = code in (None, errors.Code.VERSION_UNSUPPORTED)
    if error.status_code in (404, 406) and may_lack_version:
        require_version(proxy, version)


def message_of(error: sdk_exceptions.HttpException) -> str:
    """Return one line for a failed request. It may quote a user's text."""
    is_refusal = error.status_code in (400, 403, 404, 409)
    return terminal.printable(
        error.details if is_refusal and error.details else str(error)
    )


@contextlib.contextmanager
def api_errors(proxy: Any, version: str) -> Iterator[None]:
    """Turn a refusal, or a cloud without this API version, into one line."""
    try:
        yield
    except sdk_exceptions.HttpException as exc:
        check_plugin(proxy, version, exc)
        raise exceptions.CommandError(message_of(exc)) from exc

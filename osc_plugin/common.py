"""What the commands share: their client, their cells and their errors."""

import argparse
from collections.abc import Iterable, Iterator, Sequence
import contextlib
import re
import time
from typing import Any, TypeVar

from cliff import columns
from cliff import hooks
from openstack import exceptions as sdk_exceptions
from osc_lib import exceptions
from osc_lib.command import command

from osc_plugin import resources

_Item = TypeVar('_Item')

# The seconds between two reports of progress.
_QUIET = 2
_FORMULA = re.compile(r'\s*[=+@-]')


def compute(app: Any) -> Any:
    return app.client_manager.compute


def baremetal(app: Any) -> Any:
    return app.client_manager.sdk_connection.baremetal


def find_flavor(compute: Any, name_or_id: str) -> Any:
    try:
        return compute.find_flavor(
            name_or_id, get_extra_specs=True, ignore_missing=False
        )
    except sdk_exceptions.NotFoundException as exc:
        raise exceptions.CommandError(exc.message) from exc


def counting(app: Any, items: Sequence[_Item], noun: str) -> Iterator[_Item]:
    """Yield items, and report progress if they take long."""
    last = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last > _QUIET:
            last = time.monotonic()
            app.stderr.write(f'{done} of {len(items)} {noun} done\n')
        yield item


def printable(text: str) -> str:
    return ''.join(x if x.isprintable() else ascii(x)[1:-1] for x in text)


class Cell(columns.FormattableColumn[str | None]):
    """Text that cannot break a table or command a terminal."""

    def human_readable(self) -> str:
        return printable(self._value or '')

    def __lt__(self, other: Any) -> bool:
        return (self._value or '') < (other.machine_readable() or '')


class Lister(command.Lister):
    """Lists text that others wrote, and keeps it text in every format."""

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
                # A spreadsheet takes such a cell for a formula.
                value = f"'{value}" if _FORMULA.match(value) else value
            return Cell(value)

        rows = [list(map(cell, x)) for x in data]
        return super().produce_output(parsed_args, column_names, rows)


class Hook(hooks.CommandHook):
    """An addition to a stock command, which by default adds nothing."""

    def get_parser(
        self, parser: argparse.ArgumentParser
    ) -> argparse.ArgumentParser:
        return parser

    def get_epilog(self) -> None:
        return None

    def before(self, parsed_args: argparse.Namespace) -> argparse.Namespace:
        return parsed_args

    def after(self, parsed_args: argparse.Namespace, return_code: Any) -> Any:
        return return_code


def require(proxy: Any, version: str) -> None:
    if not resources.is_offered(proxy, version):
        raise exceptions.CommandError(
            f"This needs Outfitter API {version}, which this cloud's "
            f'{proxy.service_type} API does not offer.'
        )


@contextlib.contextmanager
def explained(proxy: Any, version: str) -> Iterator[None]:
    """Turn a refusal, or a cloud without this API version, into one line."""
    try:
        yield
    except sdk_exceptions.HttpException as exc:
        if exc.status_code in (404, 406):
            require(proxy, version)
        if exc.status_code in (400, 403, 404, 409) and exc.details:
            raise exceptions.CommandError(exc.details) from exc
        raise

"""What the commands share: their client, their cells and their errors."""

from collections.abc import Iterator
import contextlib
from typing import Any

from cliff import columns
from openstack import exceptions as sdk_exceptions
from osc_lib import exceptions

from osc_plugin import resources


def compute(app: Any) -> Any:
    return app.client_manager.compute


def printable(text: str) -> str:
    return ''.join(x if x.isprintable() else ascii(x)[1:-1] for x in text)


class Cell(columns.FormattableColumn[str | None]):
    """Text that cannot break a table or command a terminal."""

    def human_readable(self) -> str:
        return printable(self._value or '')


@contextlib.contextmanager
def explained(proxy: Any, version: str) -> Iterator[None]:
    """Turn a refusal, or a cloud without this API version, into one line."""
    try:
        yield
    except sdk_exceptions.HttpException as exc:
        if exc.status_code == 406 or (
            exc.status_code == 404 and not resources.Versions.discover(proxy)
        ):
            raise exceptions.CommandError(
                f"This needs Outfitter API {version}, which this cloud's "
                f'compute API does not offer.'
            ) from exc
        if exc.status_code in (400, 403, 404, 409) and exc.details:
            raise exceptions.CommandError(exc.details) from exc
        raise

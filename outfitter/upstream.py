"""Checking that a service is one that the plugins know how to extend."""

from collections.abc import Mapping
import dataclasses
import dis
from importlib import metadata
import inspect
import pkgutil
import sys
from typing import Any

from packaging import version


class UnsupportedService(Exception):
    """The installed service differs from the one the plugin was made for."""


@dataclasses.dataclass(frozen=True)
class Contract:
    """What a plugin relies on in a service, beyond its public interfaces.

    ``names`` maps each ``module:attribute`` to its parameter names, in order
    and separated by spaces, or to None where it need only exist. An attribute
    that a class's constructor sets is named as ``module:Class().attribute``.
    """

    distribution: str
    major_version: int
    names: Mapping[str, str | None]

    def check(self) -> None:
        """Raise UnsupportedService, naming every difference."""
        if problems := self.problems():
            raise UnsupportedService(
                f'Outfitter cannot extend this {self.distribution}: '
                f'{"; ".join(problems)}. Install an unmodified '
                f'{self.distribution} {self.major_version}.x, or turn '
                f'Outfitter off in this service.'
            )

    def check_release(self) -> None:
        """Check only the version, without importing the service."""
        dataclasses.replace(self, names={}).check()

    def launch(self, main: str) -> Any:
        """Import and run a command, or exit if its service is unsupported."""
        try:
            self.check_release()
            return pkgutil.resolve_name(main)()
        except UnsupportedService as exc:
            sys.exit(str(exc))

    @property
    def installed(self) -> str | None:
        """The service's version in this environment, if it is installed."""
        try:
            return metadata.version(self.distribution)
        except metadata.PackageNotFoundError:
            return None

    def problems(self) -> list[str]:
        if not (installed := self.installed):
            return ['it is not installed']
        if version.Version(installed).major != self.major_version:
            return [f'its version is {installed}']
        found = (_difference(*item) for item in self.names.items())
        return [problem for problem in found if problem]


def _resolve(name: str) -> Any:
    owner, _, instance_attribute = name.partition('().')
    found = pkgutil.resolve_name(owner)
    if instance_attribute and not any(
        (step.opname, step.argval) == ('STORE_ATTR', instance_attribute)
        for step in dis.get_instructions(inspect.unwrap(found.__init__))
    ):
        raise AttributeError(instance_attribute)
    return found


def _difference(name: str, expected: str | None) -> str | None:
    try:
        attribute = _resolve(name)
    except (ImportError, AttributeError):
        return f'{name} is missing'
    if expected is None:
        return None
    actual = list(inspect.signature(attribute).parameters)
    if actual == expected.split():
        return None
    return (
        f'{name} takes ({", ".join(actual)}), '
        f'not ({", ".join(expected.split())})'
    )

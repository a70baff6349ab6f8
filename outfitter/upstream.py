"""Checking that a service is one that the plugins know how to extend."""

from collections.abc import Iterator, Mapping, Sequence
import dataclasses
import functools
import logging
import pathlib
import pkgutil
import sys
from typing import Any

from oslo_config import cfg

from outfitter import config_files
from outfitter import options
from outfitter import releases
from outfitter.differences import hooks
from outfitter.differences import names
from outfitter.differences import repeats
from outfitter.differences import scanning
from outfitter.differences import uses

LOG = logging.getLogger(__name__)

#: What ``outfitter.program`` relies on, for the contracts of its commands.
LOG_NAME = {'oslo_log.handlers:_get_binary_name': ''}


class UnsupportedService(Exception):
    """The installed service differs from those the plugin was made for."""


@dataclasses.dataclass(frozen=True, eq=False)
class Contract:
    """What one part of a plugin relies on in a service."""

    distribution: str
    #: Private names, as ``module:attribute``, or as ``module:Class().name`` if
    #: a constructor sets them. Each has its parameters, in order and separated
    #: by spaces, or None if it need only exist. A parameter in square brackets
    #: may be absent.
    names: Mapping[str, str | None] = dataclasses.field(default_factory=dict)
    #: The plugin's modules where this part starts. What they import, read
    #: and call, and their ``CONF`` options, are found from their source.
    modules: Sequence[str] = ()
    #: Functions to call first, which register objects or options.
    prepare: Sequence[str] = ()
    #: Options, as ``group.name`` or ``name``, that are not read from ``CONF``.
    options: Sequence[str] = ()
    #: Options to leave unchecked, as a library registers them on first use.
    late_options: Sequence[str] = ()
    #: Upstream's modules, classes or functions, each with the names of what
    #: it has to call because the plugin overrides or replaces that.
    hooks: Mapping[str, str] = dataclasses.field(default_factory=dict)
    #: Upstream's functions whose work the plugin repeats, each with the
    #: fingerprints of the versions that the plugin was compared with.
    repeats: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @property
    def installed(self) -> str | None:
        """The service's version in this environment, if it is installed."""
        return releases.installed_version(self.distribution)

    @property
    def is_unknown_release(self) -> bool:
        return bool(
            self.installed
            and self.distribution in releases.VERSIONS[releases.NEWEST]
            and not releases.release_of(self.distribution, self.installed)
        )

    # The contracts last as long as the process.
    @functools.cache  # noqa: B019
    def check(self) -> None:
        """Raise UnsupportedService, naming every difference.

        Call this once the configuration has been read. A contract that has
        held is not checked again, as the plugin then replaces what it checks.
        """
        cfg.CONF.register_opt(options.ALLOW_UNKNOWN_RELEASE, options.GROUP)
        self.check_release(cfg.CONF.outfitter.allow_unknown_release)
        if problems := self.problems():
            raise self.refusal(problems)
        if self.is_unknown_release:
            LOG.warning('%s', self.untested_warning())

    def check_release(self, allow_unknown: bool) -> None:
        """Check only the version, without importing the service."""
        if not self.installed:
            raise self.refusal(['it is not installed'])
        if self.is_unknown_release and not allow_unknown:
            raise UnsupportedService(
                f'Outfitter does not know {self.distribution} '
                f'{self.installed}. It supports {self._supported()}. Upgrade '
                f'Outfitter, or turn it off in this service. To try this '
                f'release at your own risk, set [outfitter] '
                f'allow_unknown_release = true.'
            )

    def refusal(self, problems: Sequence[str]) -> UnsupportedService:
        return UnsupportedService(
            f'Outfitter cannot extend this {self.distribution}: '
            f'{"; ".join(problems)}. Install an unmodified '
            f'{self._supported()}, or turn Outfitter off in this service.'
        )

    def untested_warning(self) -> str:
        return (
            f'Outfitter has not been tested with {self.distribution} '
            f'{self.installed}, and runs only because [outfitter] '
            f'allow_unknown_release is set.'
        )

    def launch(self, main: str, program: str, *default_files: str) -> Any:
        """Import and run a command, or exit if its service is unsupported.

        :param program: The name whose configuration files the command reads.
        """
        try:
            self.check_release(
                self.is_unknown_release
                and self._allows_unknown(program, default_files)
            )
            return pkgutil.resolve_name(main)()
        except UnsupportedService as exc:
            sys.exit(str(exc))

    def problems(self) -> list[str]:
        """Return how the installed service differs, whatever its release."""
        if not self.installed:
            return ['it is not installed']
        return list(dict.fromkeys(filter(None, self._differences())))

    def changes(self) -> list[str]:
        """Return the repeated functions that nobody has compared yet.

        They stop no service, since any point release may change one.
        """
        found = (repeats.difference(*item) for item in self.repeats.items())
        return list(filter(None, found))

    def _differences(self) -> Iterator[str | None]:
        usage = scanning.scan(*self.modules)
        failed = uses.failed_imports(usage.uses)
        yield from failed.values()
        for function in self.prepare:
            if missing := names.difference(function, None):
                yield missing
            else:
                pkgutil.resolve_name(function)()
        for use in dict.fromkeys(usage.uses):
            if use.imported not in failed:
                yield uses.difference(use)
        for name, parameters in self.names.items():
            yield names.difference(name, parameters)
        yield from uses.missing_options(
            path
            for path in usage.options
            if {*usage.own_options, *self.late_options}.isdisjoint(path[:1])
        )
        yield from uses.missing_options(
            name.split('.') for name in self.options
        )
        for caller, called in self.hooks.items():
            yield from hooks.differences(caller, called)

    def _supported(self) -> str:
        *older, newest = (
            str(versions[self.distribution])
            for versions in releases.VERSIONS.values()
        )
        return f'{self.distribution} {", ".join(older)} or {newest}'

    def _allows_unknown(self, program: str, files: Sequence[str]) -> bool:
        """Read the option before the service can be imported to read it."""
        try:
            arguments = config_files.config_options(
                sys.argv[1:], pathlib.Path.cwd()
            )
            allowed: bool = config_files.Settings(
                self.distribution, program, arguments, files
            ).get(options.GROUP.name, options.ALLOW_UNKNOWN_RELEASE)
        except (cfg.Error, config_files.UsageError) as exc:
            sys.exit(options.explain(exc))
        # Some commands read no configuration themselves.
        cfg.CONF.register_opt(options.ALLOW_UNKNOWN_RELEASE, options.GROUP)
        cfg.CONF.set_default('allow_unknown_release', allowed, options.GROUP)
        return allowed

"""Reading a service's configuration files without importing the service."""

import argparse
from collections.abc import Sequence
import functools
import os
import pathlib
from typing import Any, NoReturn

from oslo_config import cfg


class Settings:
    """One service's configuration, read as that service would read it.

    :param arguments: Its ``--config-file`` and ``--config-dir`` options.
    :param default_files: Files to read beside oslo.config's default ones, if
        they exist and no ``--config-file`` is given.
    """

    def __init__(
        self,
        project: str,
        program: str,
        arguments: Sequence[str] = (),
        default_files: Sequence[str] = (),
    ) -> None:
        files = [
            *cfg.find_config_files(project, program),
            *filter(os.path.exists, default_files),
        ]
        self._conf = cfg.ConfigOpts()
        self._conf(
            arguments,
            project=project,
            prog=program,
            default_config_files=list(dict.fromkeys(files)),
            use_env=False,
        )
        # Other options' values refer to this one.
        self._conf.register_opt(
            cfg.StrOpt('state_path', default=f'/var/lib/{project}')
        )

    @property
    def files(self) -> set[str]:
        """The real paths of the files and folders that were read."""
        paths = (*self._conf.config_file, *self._conf.config_dirs)
        return set(map(os.path.realpath, paths))

    def shares_folder_with(self, path: str) -> bool:
        """Whether a file is in the same folder as a configuration file."""
        folder = os.path.dirname(os.path.realpath(path))
        return folder in map(os.path.dirname, self.files)

    def get(self, group: str | None, option: cfg.Opt) -> Any:
        self._conf.register_opt(option, group)
        return (self._conf[group] if group else self._conf)[option.dest]

    def find_file(self, name: str) -> str | None:
        if os.path.isabs(name):
            return name if os.path.exists(name) else None
        return self._conf.find_file(name)


class UsageError(Exception):
    """A command line has an option that oslo.config would refuse."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def config_options(argv: Sequence[str], cwd: pathlib.Path) -> list[str]:
    """Return the options that name configuration, with absolute paths.

    Their order is kept, because the last file to set an option wins.
    """

    def absolute(option: str, path: str) -> str:
        return f'{option}={cwd / os.path.expanduser(path)}'

    parser = _Parser(add_help=False)
    for option in ('--config-file', '--config-dir'):
        parser.add_argument(
            option,
            action='append',
            dest='options',
            type=functools.partial(absolute, option),
        )
    return parser.parse_known_args(argv)[0].options or []

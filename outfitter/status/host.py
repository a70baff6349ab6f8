"""The services of this host, as their files and their processes show them."""

from collections.abc import Iterator, Sequence
import dataclasses
import itertools
import os
import pathlib
import re
from typing import Any

from oslo_config import cfg

_PROC = pathlib.Path('/proc')


class Settings:
    """One service's configuration, read as that service would read it."""

    def __init__(
        self,
        project: str,
        program: str,
        arguments: Sequence[str] = (),
        usual_files: Sequence[str] = (),
    ) -> None:
        """:param usual_files: Also read if they exist, unless any is named."""
        usual = [
            *cfg.find_config_files(project, program),
            *filter(os.path.exists, usual_files),
        ]
        self._conf = cfg.ConfigOpts()
        self._conf(
            arguments,
            project=project,
            prog=program,
            default_config_files=list(dict.fromkeys(usual)),
            use_env=False,
        )
        # Other options' values refer to this one.
        self._conf.register_opt(
            cfg.StrOpt('state_path', default=f'/var/lib/{project}')
        )

    @property
    def files(self) -> set[str]:
        named = (*self._conf.config_file, *self._conf.config_dirs)
        return set(map(os.path.realpath, named))

    def is_beside(self, path: str) -> bool:
        folder = os.path.dirname(os.path.realpath(path))
        return folder in map(os.path.dirname, self.files)

    def get(self, group: str | None, option: cfg.Opt) -> Any:
        self._conf.register_opt(option, group)
        return (self._conf[group] if group else self._conf)[option.dest]

    def find_file(self, name: str) -> str | None:
        if os.path.isabs(name):
            return name if os.path.exists(name) else None
        return self._conf.find_file(name)


@dataclasses.dataclass(frozen=True)
class Process:
    command: str
    #: Its ``--config-file`` and ``--config-dir`` options.
    arguments: Sequence[str]


@dataclasses.dataclass(frozen=True)
class Host:
    #: The files that the operator named, as options. They replace the usual.
    arguments: Sequence[str] = ()

    def settings(
        self, project: str, program: str, *usual_files: str
    ) -> Settings:
        return Settings(project, program, self.arguments, usual_files)

    def running(self, *commands: str) -> Iterator[Process]:
        """Yield the processes of these commands, but none in a container."""
        for folder in _PROC.glob('[0-9]*'):
            try:
                words = os.fsdecode((folder / 'cmdline').read_bytes())
                found = _recognize(words.split('\0'), commands, folder)
                if found and _depth(folder) == _depth(_PROC / 'self'):
                    yield found
            except OSError:
                continue  # It has ended.


def _recognize(
    words: Sequence[str], commands: Sequence[str], folder: pathlib.Path
) -> Process | None:
    # Such a command as "journalctl -u nova-compute" only names the service.
    interpreter, *names = map(os.path.basename, words)
    command = next((x for x in names if x in commands), None)
    if not (command and interpreter.startswith('python')):
        return None
    return Process(command, file_options(words, folder / 'cwd'))


def file_options(words: Sequence[str], folder: pathlib.Path) -> list[str]:
    """Return the options that name files, in order, as the last one wins."""
    pairs = itertools.pairwise(
        part
        for word in words
        for part in word.split('=', 1 if word.startswith('--') else 0)
    )
    return [
        f'{option}={folder / os.path.expanduser(path)}'
        for option, path in pairs
        if option in ('--config-file', '--config-dir')
    ]


def _depth(folder: pathlib.Path) -> int:
    """Return how many PID namespaces a process is in."""
    status = (folder / 'status').read_text(errors='replace')
    found = re.search('^NSpid:(.*)', status, re.MULTILINE)
    return len(found[1].split()) if found else 1

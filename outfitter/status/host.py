"""The configuration files and the running services of this host."""

from collections.abc import Iterator, Sequence
import dataclasses
import os
import pathlib
import re

import psutil

from outfitter import config_files

_PROC = pathlib.Path('/proc')


@dataclasses.dataclass(frozen=True)
class Process:
    command: str
    #: Its ``--config-file`` and ``--config-dir`` options.
    arguments: Sequence[str]


@dataclasses.dataclass(frozen=True)
class Host:
    #: The ``--config-file`` and ``--config-dir`` options that the operator
    #: gave, to be read in place of each service's default files.
    arguments: Sequence[str] = ()

    def settings(
        self, project: str, program: str, *default_files: str
    ) -> config_files.Settings:
        return config_files.Settings(
            project, program, self.arguments, default_files
        )

    def running(self, *commands: str) -> Iterator[Process]:
        """Yield the processes of these commands, except in containers."""
        own_depth = _pid_namespace_depth(_PROC / 'self')
        for process in psutil.process_iter(['cmdline']):
            argv = process.info['cmdline']
            if not (argv and (command := _python_script(argv, commands))):
                continue
            folder = _PROC / str(process.pid)
            try:
                if _pid_namespace_depth(folder) == own_depth:
                    yield Process(
                        command,
                        config_files.config_options(argv, folder / 'cwd'),
                    )
            except (OSError, config_files.UsageError):
                continue  # The process has ended, or is not the service.

    def has_argument(self, text: str) -> bool:
        """Say whether any process has this text in its command line."""
        return any(
            text in argument
            for process in psutil.process_iter(['cmdline'])
            for argument in process.info['cmdline'] or ()
        )


def _python_script(argv: Sequence[str], commands: Sequence[str]) -> str | None:
    """Return which of the commands a Python process is running, if any."""
    interpreter, *names = map(os.path.basename, argv)
    # A command such as "journalctl -u nova-compute" only names the service.
    if not interpreter.startswith('python'):
        return None
    return next((name for name in names if name in commands), None)


def _pid_namespace_depth(proc_folder: pathlib.Path) -> int:
    """Return how many PID namespaces a process is in."""
    status = (proc_folder / 'status').read_text(errors='replace')
    ids = re.search('^NSpid:(.*)', status, re.MULTILINE)
    return len(ids[1].split()) if ids else 1

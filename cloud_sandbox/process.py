"""Running short programs, and telling the user what is going on."""

from collections.abc import Callable
import os
import pathlib
import shlex
import subprocess
import sys
import sysconfig
import time
from typing import TypeVar

from cloud_sandbox import errors

SEARCH_PATH = os.pathsep.join(
    [
        sysconfig.get_path('scripts'),
        '/usr/sbin',
        '/usr/bin',
        '/sbin',
        '/bin',
    ]
)
_TIMEOUT = 600
_TAIL_LINES = 25

_T = TypeVar('_T')


def progress(message: str) -> None:
    print(f'==> {message}', file=sys.stderr, flush=True)


def tail(text: str) -> str:
    """Return the end of a log, indented to stand under an error."""
    return '\n'.join(f'    {x}' for x in text.splitlines()[-_TAIL_LINES:])


def run(*command: str | pathlib.Path, cwd: pathlib.Path | None = None) -> str:
    """Run a program to its end and return its standard output."""
    words = [str(word) for word in command]
    try:
        result = subprocess.run(
            words,
            cwd=cwd,
            env={**os.environ, 'PATH': SEARCH_PATH, 'LC_ALL': 'C.UTF-8'},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors='replace',
            timeout=_TIMEOUT,
        )
    except (OSError, subprocess.TimeoutExpired) as exc:
        raise errors.SandboxError(f'{shlex.join(words)}: {exc}') from exc
    if result.returncode:
        raise errors.SandboxError(
            f'{shlex.join(words)} failed:\n'
            f'{tail(result.stdout + result.stderr)}'
        )
    return result.stdout


def wait_until(
    condition: Callable[[], _T | None],
    what: str,
    timeout: float = 300,
    interval: float = 0.2,
) -> _T:
    """Return the first true result of ``condition``."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise errors.SandboxError(f'Timed out waiting until {what}.')
        time.sleep(interval)
    return result

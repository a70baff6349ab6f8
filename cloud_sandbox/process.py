"""Running short programs, and telling the user what is going on."""

from collections.abc import Callable
import os
import pathlib
import shlex
import subprocess
import sys
import sysconfig
from typing import TypeVar

import tenacity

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
    """Return the end of a log, indented for an error message."""
    return '\n'.join(
        f'    {line}' for line in text.splitlines()[-_TAIL_LINES:]
    )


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


def poll(
    condition: Callable[[], _T | None], timeout: float, interval: float
) -> _T | None:
    """Return the first true result of ``condition``, or None on timeout."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_not_result(bool),
        stop=tenacity.stop_after_delay(timeout),
        wait=tenacity.wait_fixed(interval),
        retry_error_callback=lambda _: None,
    )
    return retrying(condition)


def wait_until(
    condition: Callable[[], _T | None],
    what: str,
    timeout: float = 300,
    interval: float = 0.2,
) -> _T:
    """Return the first true result of ``condition``."""
    if result := poll(condition, timeout, interval):
        return result
    raise errors.SandboxError(f'Timed out waiting until {what}.')

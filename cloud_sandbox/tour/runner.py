"""Running the tour's commands in view of the user."""

import contextlib
import json
import shlex
import subprocess
import textwrap
from typing import Any

from cloud_sandbox import errors
from cloud_sandbox import process

_TIMEOUT = 300


class Unavailable(Exception):
    """This release of OpenStack lacks what a chapter needs."""


class Tour(contextlib.ExitStack):
    """Runs a chapter's commands, and at its end removes what they made."""

    def say(self, text: str) -> None:
        print('\n' + textwrap.fill(text, 79), flush=True)

    def check(self, holds: object, promise: str) -> None:
        if not holds:
            raise errors.SandboxError(f'Expected: {promise}.')
        print(f'  [ok] {promise}', flush=True)

    def run(self, command: str) -> str:
        """Show a command and its output. It has to succeed."""
        result = _run_and_show(command)
        if result.returncode:
            raise errors.SandboxError('That command should have succeeded.')
        return result.stdout

    def run_refused(self, command: str) -> str:
        """Show a command and its output. It has to fail."""
        result = _run_and_show(command)
        if not result.returncode:
            raise errors.SandboxError('That command should have been refused.')
        return result.stdout

    def run_quietly(self, command: str) -> str:
        return process.run('bash', '-o', 'pipefail', '-c', command)

    def query(self, command: str) -> Any:
        """Return what an ``openstack`` command shows, without showing it."""
        return json.loads(self.run_quietly(f'{command} -f json'))

    def add_cleanup(self, command: str) -> None:
        """Run a command when the chapter ends, and ignore its failure."""
        self.callback(
            subprocess.run,
            shlex.split(command),
            capture_output=True,
            timeout=_TIMEOUT,
        )


def _run_and_show(command: str) -> subprocess.CompletedProcess[str]:
    lines = textwrap.wrap(
        command, 75, break_long_words=False, break_on_hyphens=False
    )
    print('\n$ ' + ' \\\n    '.join(lines), flush=True)
    try:
        result = subprocess.run(
            ['bash', '-o', 'pipefail', '-c', command],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors='replace',
            timeout=_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise errors.SandboxError('That command did not end.') from None
    if output := result.stdout.strip():
        print(output, flush=True)
    return result

"""What the tests that start processes share."""

import contextlib
import json
import os
import pathlib
import re
import shlex
import shutil
import subprocess
import tempfile

from cloud_sandbox import state


def attempt(*command, timeout=600, **options):
    """Run a command to its end, whatever its exit status."""
    return subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        errors='replace',
        timeout=timeout,
        **options,
    )


def run(*command, **options):
    """Return the output of a command that has to succeed."""
    result = attempt(*command, **options)
    if result.returncode:
        raise AssertionError(
            f'{shlex.join(result.args)} exited with {result.returncode}:\n'
            f'{result.stdout[-5000:]}{result.stderr[-5000:]}'
        )
    return result.stdout


def passed_in_tempest(regex):
    """Run tempest in the sandbox, and return the names of what passed."""
    with tempfile.TemporaryDirectory() as workspace:
        output = run(
            *('tempest', 'run', '--config-file', '/etc/tempest/tempest.conf'),
            *('--concurrency', 2, '--regex', regex),
            cwd=workspace,
            timeout=1200,
        )
    return sorted(re.findall(r'\.(test_\w+) \[.*\] \.\.\. ok', output))


@contextlib.contextmanager
def spare_state():
    """Yield the folder for another sandbox, with the shared one's cache."""
    shared = os.environ.get('OUTFITTER_SANDBOX_DIR', state.DEFAULT_ROOT)
    cache = state.State(pathlib.Path(shared)).cache
    with tempfile.TemporaryDirectory(dir='/var/tmp') as name:
        folder = state.State(pathlib.Path(name, 'a state'))
        folder.create()
        if cache.exists():
            # These are whole Debian trees, for other tests of the slow tier.
            builds = shutil.ignore_patterns('debian13*', 'nvme-*')
            shutil.copytree(cache, folder.cache, symlinks=True, ignore=builds)
        try:
            yield folder
        finally:
            run('outfitter-sandbox', '--state-dir', folder.root, 'down')


def status(*arguments, prefix=(), command=('outfitter-status',)):
    """Return the code and the details of each check of outfitter-status."""
    result = attempt(
        *prefix, *command, *arguments, 'upgrade', 'check', '--json'
    )
    checks = json.loads(result.stdout or result.stderr)['checks']
    assert result.returncode == max(check['result'] for check in checks)
    return {
        check['check']: (check['result'], check['details']) for check in checks
    }

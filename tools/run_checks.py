"""Runs the stages of ``tools/test`` in the current environment, and counts.

Each folder of a tier is one stestr run, so that no process has to import two
services: they all keep their options in one global object.
"""

import collections
from collections.abc import Iterator, Sequence
from concurrent import futures
import contextlib
import os
import pathlib
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time

DEFAULT_STAGES = (
    *('lint', 'docs', 'contracts', 'unit', 'functional'),
    *('releases', 'system'),
)
# The stage "releases" runs these, and so covers every supported Python too.
OLDER_RELEASES = {
    '2026.1': (None, ('contracts', 'unit', 'functional')),
    '2025.2': ('3.13', ('contracts', 'unit')),
    '2025.1': ('3.12', ('contracts', 'unit')),
}
# That stage leaves these functional tests out, to keep CI in its time. They
# are about Outfitter's own logic more than about a release of Nova.
NEWEST_ONLY = (
    r'^tests\.functional\.nova_plugin\.(extra_specs\.test_agreement|'
    r'one_time_use\.test_(cleaning|costs|drives|faults|ledger|outages|trust))'
)
# The environment variable with a pattern for the tests to leave out.
EXCLUDE = 'OUTFITTER_TEST_EXCLUDE'
# These tests control the shared sandbox, so they run outside it.
OUTSIDE = ('tests/system/cloud_sandbox',)
# These start a sandbox of their own or need none. The shared one is down
# meanwhile, as two sandboxes are too much for a small machine.
ALONE = tuple(
    f'tests/slow/{name}'
    for name in ('cloud_sandbox', 'deploy', 'nova_fixtures', 'project')
)
# These boot no guest and share no service that they change, and the first
# mostly waits.
SIDE_BY_SIDE = ('tests/system/ironic_plugin', 'tests/system/neutron_ovs_ext')
# These check that tempest leaves nothing behind in the cloud, so their tests
# run one at a time.
TEMPEST = ('tests/system/tempest_plugin', 'tests/slow/tempest_plugin')
INSIDE = ('outfitter-sandbox', 'run', '--')
# Apart from the default folder, so that a sandbox in use is left alone.
STATE_DIR = '/var/lib/outfitter-sandbox-tests'
# These download for the slow tier, whose sandbox has no way out.
DOWNLOADS = (
    'cloud_sandbox.lab.debian',
    'cloud_sandbox.lab.debian13',
    'cloud_sandbox.lab.nvme_builds',
)
# tools/setup makes this environment, with the oldest Python of a guest.
GUEST_ENVIRONMENT = pathlib.Path('.venv/guest')
SPHINX = ('sphinx-build', '-q', '-W', '--keep-going', '-b', 'html')


class Checks:
    def __init__(self) -> None:
        self.counts: collections.Counter[str] = collections.Counter()
        self.failures: list[str] = []

    def lint(self) -> None:
        self._command('ruff check', ['ruff', 'check'])
        self._command('ruff format', ['ruff', 'format', '--check'])
        self._command('mypy', ['mypy'])
        self._command(
            'import-linter', ['lint-imports', '--no-cache', '--no-logo']
        )
        if shutil.which('shellcheck'):
            self._command('shellcheck', ['tools/shellcheck-all'])
        else:
            self._cannot('shellcheck', 'it is not installed')

    def docs(self) -> None:
        self._command('docs', [*SPHINX, 'doc/source', 'doc/build/html'])
        self._command(
            'release notes',
            [*SPHINX, 'releasenotes/source', 'releasenotes/build/html'],
        )

    def contracts(self) -> None:
        self._command('contracts', ['outfitter-contracts'])

    def unit(self) -> None:
        for folder in _folders('unit'):
            self._stestr(folder)
        if not pathlib.Path(sys.prefix).name.startswith('.venv-'):
            self._guest_tool_on_python_3_9()

    def functional(self) -> None:
        # These tests spend a fifth of their time waiting for their services.
        workers = (os.cpu_count() or 1) + 1
        for folder in _folders('functional'):
            self._stestr(folder, options=[f'--concurrency={workers}'])

    def releases(self) -> None:
        """Run the releases side by side, as each often uses only one core."""
        runs = {
            release: [
                *('env', f'{EXCLUDE}={NEWEST_ONLY}', 'tools/test'),
                *self._set_up(release, python),
                *stages,
            ]
            for release, (python, stages) in OLDER_RELEASES.items()
        }
        with futures.ThreadPoolExecutor(len(runs)) as pool:
            results = pool.map(_captured, runs.values())
            for release, result in zip(runs, results, strict=True):
                self._add_results(f'OpenStack {release}', result)

    def system(self) -> None:
        with self._sandbox('system') as started:
            if not started:
                return
            together, in_turn = _split(_folders('system'), SIDE_BY_SIDE)
            with futures.ThreadPoolExecutor(len(together)) as pool:
                list(pool.map(self._sandbox_folder, together))
            for folder in in_turn:
                self._sandbox_folder(folder)

    def slow(self) -> None:
        alone, shared = _split(_folders('slow'), ALONE)
        with self._sandbox('slow') as started:
            if not started:
                return
            for module in DOWNLOADS:
                self._command(
                    'preparing the slow tier',
                    [sys.executable, '-m', module, STATE_DIR],
                )
            for folder in shared:
                self._sandbox_folder(folder)
        for folder in alone:
            self._stestr(folder, options=['--serial'])

    def tempest(self) -> None:
        """Run the tempest folders of the last two tiers, and nothing else."""
        with self._sandbox('tempest') as started:
            if not started:
                return
            for folder in TEMPEST:
                self._sandbox_folder(pathlib.Path(folder))

    def _set_up(self, release: str, python: str | None) -> list[str]:
        """Make a release's environment. Return the options that choose it."""
        setup, options = (
            ['tools/setup', '--no-sandbox'],
            ['--release', release],
        )
        if python:
            if not subprocess.call([*setup, *options, '--python', python]):
                return [*options, '--python', python]
            self._cannot(f'Python {python}', 'it could not be set up')
        self._command(f'setting up {release}', [*setup, *options])
        return options

    def _add_results(
        self, name: str, result: subprocess.CompletedProcess[str]
    ) -> None:
        _say(name)
        print(result.stdout, end='', flush=True)
        last_line = result.stdout.strip().rpartition('\n')[2]
        counts = {
            kind: int(count)
            for count, kind in re.findall(
                r'(\d+) (passed|failed|skipped)', last_line
            )
        }
        failed = counts.pop('failed', 0)
        self.counts.update(counts)
        if result.returncode or not counts.get('passed'):
            self._fail(name, failed or 1)

    def _guest_tool_on_python_3_9(self) -> None:
        name = 'tests/unit/guest_udev on Python 3.9'
        if not (GUEST_ENVIRONMENT / 'installed').exists():
            self._cannot(
                name,
                f'{GUEST_ENVIRONMENT} is not set up. Put a working python3.9 '
                f'or micromamba on PATH, and run tools/setup.',
            )
            return
        _say(name)
        result = subprocess.run(
            [
                GUEST_ENVIRONMENT / 'bin/python',
                *('-m', 'unittest', 'discover', '--top-level-directory=.'),
                '--start-directory=tests/unit/guest_udev',
            ],
            stderr=subprocess.PIPE,
            text=True,
            errors='replace',
        )
        print(result.stderr, end='', flush=True)
        total = re.search(r'^Ran ([1-9]\d*) test', result.stderr, re.MULTILINE)
        if result.returncode or not total:
            self._fail(name)
        else:
            self.counts['passed'] += int(total[1])

    def _sandbox_folder(self, folder: pathlib.Path) -> None:
        if str(folder) in OUTSIDE:
            self._stestr(folder, options=['--serial'])
        elif str(folder) in TEMPEST:
            self._stestr(folder, INSIDE, ['--serial'])
        else:
            self._stestr(folder, INSIDE, ['--concurrency=2'])

    @contextlib.contextmanager
    def _sandbox(self, tier: str) -> Iterator[bool]:
        if os.geteuid():
            self._cannot(f'the {tier} tier', 'its namespaces need root')
            yield False
            return
        down = ['outfitter-sandbox', 'down']
        subprocess.run(down, capture_output=True)
        try:
            yield self._command('sandbox', ['outfitter-sandbox', 'up'])
        finally:
            subprocess.run(down)

    def _cannot(self, name: str, reason: str) -> None:
        _say(f'Cannot run {name}: {reason}')
        if os.environ.get('CI') == 'true':
            self._fail(name)
        else:
            self.counts['skipped'] += 1

    def _fail(self, name: str, count: int = 1) -> None:
        self.counts['failed'] += count
        self.failures.append(name)

    def _command(self, name: str, command: Sequence[str]) -> bool:
        """Run a check. Only tests count as passed, but anything can fail."""
        _say(name)
        if failed := subprocess.run(command).returncode:
            self._fail(name)
        return not failed

    def _stestr(
        self,
        folder: pathlib.Path,
        prefix: Sequence[str] = (),
        options: Sequence[str] = (),
    ) -> None:
        _say(str(folder))
        if pattern := os.environ.get(EXCLUDE):
            options = [*options, f'--exclude-regex={pattern}']
        with tempfile.TemporaryDirectory() as results:
            returncode, lines = _echoed(
                [
                    *prefix,
                    *('stestr', f'--repo-url={results}'),
                    # Single tests are shared out more evenly than classes,
                    # but in the sandbox a class may share its hosts.
                    *(['--parallel-class'] if prefix else []),
                    *(f'--test-path={folder}', 'run'),
                    *('--suppress-attachments', *options),
                ]
            )
        totals = collections.Counter(
            {
                total[1]: int(total[2])
                for line in lines
                if (total := re.fullmatch(r' - (\w+): (\d+)\n', line))
            }
        )
        self.counts.update(passed=totals['Passed'], skipped=totals['Skipped'])
        if returncode or not totals['Passed']:
            self._fail(str(folder), totals['Failed'] or 1)


def _captured(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors='replace',
    )


def _echoed(command: Sequence[str]) -> tuple[int, list[str]]:
    """Run a command, show its output, and return its status and its lines."""
    lines = []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, errors='replace'
    ) as run:
        for line in run.stdout or ():
            print(line, end='', flush=True)
            lines.append(line)
    return run.returncode, lines


def _folders(tier: str) -> list[pathlib.Path]:
    packages = pathlib.Path('tests', tier).glob('*/__init__.py')
    return sorted(package.parent for package in packages)


def _split(
    folders: Sequence[pathlib.Path], names: Sequence[str]
) -> tuple[list[pathlib.Path], list[pathlib.Path]]:
    """Return the folders that are named, and the others."""
    named = [folder for folder in folders if str(folder) in names]
    return named, [folder for folder in folders if folder not in named]


def _say(message: str) -> None:
    print(f'\n==> {message}', flush=True)


def main(stages: Sequence[str]) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ['OUTFITTER_SANDBOX_DIR'] = STATE_DIR
    # The services' libraries fill a screen with deprecations on import.
    os.environ.setdefault('PYTHONWARNINGS', 'ignore')
    checks = Checks()
    times = []
    for stage in stages or DEFAULT_STAGES:
        began = time.monotonic()
        getattr(checks, stage)()
        times.append(f'{stage} {time.monotonic() - began:.0f} s')
    _say(f'Time: {", ".join(times)}')
    if checks.failures:
        print(f'Failed: {", ".join(checks.failures)}')
    counts = checks.counts
    skipped = f', {counts["skipped"]} skipped' if counts['skipped'] else ''
    print(f'{counts["passed"]} passed, {counts["failed"]} failed{skipped}')
    return 1 if checks.failures else 0


if __name__ == '__main__':
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)

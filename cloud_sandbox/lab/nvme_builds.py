"""The builds of nvme-cli in several Debian releases, for the slow tests.

``python -m cloud_sandbox.lab.nvme_builds STATE_DIR`` unpacks them into the
cache. That downloads packages, so it runs outside the sandbox's network.
"""

import functools
import pathlib
import sys
import tempfile

from cloud_sandbox import cache
from cloud_sandbox import process
from cloud_sandbox import state

#: They have nvme-cli 2.3, 2.13, and 2.16 or later.
SUITES = ('bookworm', 'trixie', 'forky')

_SOURCE = (
    'deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] '
    'http://deb.debian.org/debian {suite} main\n'
)
_LIBRARIES = ('usr/lib/x86_64-linux-gnu', 'lib/x86_64-linux-gnu')
_LOADER = 'ld-linux-x86-64.so.2'


def command(folder: state.State, suite: str) -> list[str]:
    """Return the command that runs a release's build with its own libraries.

    The build is downloaded unless the cache has it.
    """
    entry = cache.Entry(
        folder.cache, f'nvme-{suite}', [pathlib.Path(__file__).read_bytes()]
    )
    if not entry.is_current():
        process.progress(f'Unpacking nvme-cli of {suite} (kept for next time)')
        folder.cache.mkdir(exist_ok=True)
        entry.fill(functools.partial(_unpack, suite))
    libraries = [entry.path / name for name in _LIBRARIES]
    loader = next(
        path / _LOADER for path in libraries if (path / _LOADER).exists()
    )
    return [
        *(str(loader), '--library-path', ':'.join(map(str, libraries))),
        str(entry.path / 'usr/sbin/nvme'),
    ]


def _unpack(suite: str, target: pathlib.Path) -> None:
    """Download with the host's settings for apt, but none of its state."""
    with tempfile.TemporaryDirectory() as name:
        work = pathlib.Path(name)
        (work / 'sources.list').write_text(_SOURCE.format(suite=suite))
        for folder in ('lists/partial', 'archives/partial'):
            (work / folder).mkdir(parents=True)
        apt = [
            'apt-get',
            f'--option=Dir::Etc::SourceList={work}/sources.list',
            '--option=Dir::Etc::SourceParts=-',
            f'--option=Dir::State::Lists={work}/lists',
            '--option=Dir::State::Status=/dev/null',
            f'--option=Dir::Cache={work}',
        ]
        process.run(*apt, 'update', '--error-on=any')
        process.run(
            *(*apt, 'install', '--download-only', '--yes'),
            *('--no-install-recommends', 'nvme-cli'),
        )
        for package in work.glob('archives/*.deb'):
            process.run('dpkg-deb', '--extract', package, target)


if __name__ == '__main__':
    for name in SUITES:
        command(state.State(pathlib.Path(sys.argv[1])), name)

"""A copy of this machine with a real systemd, and with no network."""

import pathlib
import signal
import subprocess
import sysconfig

import fixtures
import psutil

from cloud_sandbox import process
import tests
from tests import helpers

SCRIPTS = pathlib.Path(sysconfig.get_path('scripts'))
_OVERLAY = """
mount -t tmpfs tmpfs "$0"
cd "$0"
mkdir upper work root
mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work overlay root
exec "$@"
"""


class Host(fixtures.Fixture):
    """Whatever runs in it can write only to memory.

    :param folders: Folders of the machine that it has to see.
    """

    def __init__(self, *folders):
        super().__init__()
        self._folders = (tests.ROOT, SCRIPTS.parent, *folders)

    def _setUp(self):
        folder = self.useFixture(fixtures.TempDir()).path
        container = subprocess.Popen(
            [
                *('unshare', '--mount', 'sh', '-ec', _OVERLAY, folder),
                *('systemd-nspawn', f'--directory={folder}/root'),
                *('--private-network', '--register=no', '--keep-unit'),
                *(
                    '--machine=throwaway',
                    '--console=passive',
                    '--link-journal=no',
                ),
                *(f'--bind-ro={path}' for path in self._folders),
                *('--boot', 'systemd.unit=basic.target'),
            ],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.addCleanup(container.wait)
        self._init = process.wait_until(
            lambda: _systemd_in(container), 'systemd has started', 30
        )
        self.addCleanup(self._init.send_signal, signal.SIGKILL)
        process.wait_until(
            lambda: (
                not self.attempt('systemctl is-active basic.target').returncode
            ),
            'systemd has booted',
            60,
        )
        for user in ('ironic', 'neutron', 'nova'):
            self.run(f'id {user} || useradd --system {user}')
            self.run(f'install -d -o {user} /etc/{user} /var/lib/{user}')
        # The services' users have to reach the Python environment.
        for parent in (*tests.ROOT.parents, *SCRIPTS.parents):
            self.attempt(f'chmod o+x "{parent}"')

    def attempt(self, script, **options):
        return helpers.attempt(*self._command(script), **options)

    def run(self, script, **options):
        """Return the output of a shell script that has to succeed."""
        return helpers.run(*self._command(script), **options)

    def read(self, path):
        return self.run(f'cat "{path}"')

    def write(self, path, text, mode=644):
        self.run(f'install -D -m {mode} /dev/stdin "{path}"', input=text)

    def _command(self, script):
        return (
            *('nsenter', '--all', '--target', self._init.pid, 'env', '-i'),
            'PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin',
            *('HOME=/root', 'LANG=C.UTF-8', 'bash', '-ec', script),
        )


def _systemd_in(container):
    children = psutil.Process(container.pid).children()
    return next(
        (child for child in children if child.name() == 'systemd'), None
    )

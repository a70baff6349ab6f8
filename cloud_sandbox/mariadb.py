"""A MariaDB server of its own, for a test or benchmark that needs no cloud."""

from collections.abc import Callable, Iterator
import contextlib
import getpass
import pathlib
import shutil
import subprocess
import tempfile

from cloud_sandbox import process


@contextlib.contextmanager
def temporary() -> Iterator[Callable[[str], str]]:
    """Yield a function that creates a database, and returns its URL.

    The server has no TCP port. Like Nova's, its databases and connections have
    the three-byte character set, whose collation ignores letter case.
    """
    with tempfile.TemporaryDirectory(dir='/var/tmp') as name:
        folder = pathlib.Path(name)
        socket = folder / 'socket'
        options = [
            '--no-defaults',
            f'--datadir={folder / "data"}',
            f'--user={getpass.getuser()}',
            # The data is disposable, so it need not survive a loss of power.
            '--innodb-flush-log-at-trx-commit=0',
            '--innodb-flush-method=nosync',
            '--debug-no-sync',
        ]
        process.run('mariadb-install-db', *options, '--skip-test-db')

        def create(database: str) -> str:
            process.run(
                *('mariadb', '--no-defaults', f'--socket={socket}'),
                f'--execute=CREATE DATABASE {database} CHARACTER SET utf8mb3',
            )
            return (
                f'mysql+pymysql://{getpass.getuser()}@localhost/{database}'
                f'?unix_socket={socket}&charset=utf8'
            )

        with subprocess.Popen(
            [
                shutil.which('mariadbd', path=process.SEARCH_PATH)
                or 'mariadbd',
                *options,
                f'--socket={socket}',
                '--skip-networking',
            ],
            stderr=subprocess.DEVNULL,
        ) as server:
            try:
                process.wait_until(socket.exists, 'MariaDB has started')
                yield create
            finally:
                server.terminate()

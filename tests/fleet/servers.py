"""Processes that last as long as a fixture: RabbitMQ, MariaDB and others."""

import contextlib
import getpass
import os
import pathlib
import signal
import socket
import subprocess

import fixtures
import tenacity

ADDRESS = '127.0.0.1'
_START_SECONDS = 120


def free_port():
    with socket.create_server((ADDRESS, 0)) as listener:
        return listener.getsockname()[1]


class Process(fixtures.Fixture):
    """A program that is ready once it listens on a port."""

    def __init__(self, command, port, log, environment=None):
        super().__init__()
        self.port = port
        self._command = list(map(str, command))
        self._log = log
        self._environment = os.environ | (environment or {})

    def _setUp(self):
        with self._log.open('w') as log:
            self.process = subprocess.Popen(
                self._command,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.addCleanup(self._kill)
        self._wait_for_port()

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(ConnectionRefusedError),
        wait=tenacity.wait_fixed(0.2),
        stop=tenacity.stop_after_delay(_START_SECONDS),
    )
    def _wait_for_port(self):
        if self.process.poll() is not None:
            raise RuntimeError(f'{self._command}: {self._log.read_text()}')
        socket.create_connection((ADDRESS, self.port)).close()

    def _kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class RabbitMQ(fixtures.Fixture):
    def _setUp(self):
        folder = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        self.port, mapper_port = free_port(), free_port()
        (folder / 'rabbitmq.conf').write_text(
            f'listeners.tcp.default = {ADDRESS}:{self.port}\n'
            f'distribution.listener.interface = {ADDRESS}\n'
        )
        # Erlang would otherwise leave a port mapper running as a daemon.
        mapper = ['epmd', '-address', ADDRESS, '-port', mapper_port]
        self.useFixture(Process(mapper, mapper_port, folder / 'epmd.log'))
        self.useFixture(
            Process(
                # The program on PATH would switch to the rabbitmq user.
                ['/usr/lib/rabbitmq/bin/rabbitmq-server'],
                self.port,
                folder / 'rabbitmq.log',
                {
                    'HOME': str(folder),
                    'ERL_EPMD_ADDRESS': ADDRESS,
                    'ERL_EPMD_PORT': str(mapper_port),
                    'RABBITMQ_CONF_ENV_FILE': os.devnull,
                    'RABBITMQ_CONFIG_FILE': str(folder / 'rabbitmq.conf'),
                    'RABBITMQ_DIST_PORT': str(free_port()),
                    'RABBITMQ_ENABLED_PLUGINS_FILE': str(folder / 'plugins'),
                    'RABBITMQ_LOG_BASE': str(folder),
                    'RABBITMQ_LOGS': '-',
                    'RABBITMQ_MNESIA_BASE': str(folder),
                    'RABBITMQ_NODENAME': 'fleet@localhost',
                    'RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS': (
                        '+S 1 +sbwt none +sbwtdcpu none +sbwtdio none'
                    ),
                },
            )
        )

    def url(self, port=None):
        return f'rabbit://guest:guest@{ADDRESS}:{port or self.port}/'


class MariaDB(fixtures.Fixture):
    def _setUp(self):
        folder = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        self.port = free_port()
        (folder / 'data').mkdir()
        self.useFixture(
            Process(
                [
                    'mariadbd',
                    '--no-defaults',
                    f'--user={getpass.getuser()}',
                    f'--datadir={folder}/data',
                    f'--socket={folder}/socket',
                    f'--bind-address={ADDRESS}',
                    f'--port={self.port}',
                    '--skip-grant-tables',
                    '--character-set-server=utf8mb3',
                    '--innodb-flush-log-at-trx-commit=0',
                    '--innodb-log-file-size=16M',
                ],
                self.port,
                folder / 'mariadb.log',
            )
        )

    def url(self, database='', port=None):
        return f'mysql+pymysql://root@{ADDRESS}:{port or self.port}/{database}'

"""The fixtures that put the API, the cells and the hosts together."""

import datetime
import pathlib
import sys
import uuid

import fixtures
from keystoneauth1 import noauth
from keystoneauth1 import session
from nova.db.api import models as api_models
from nova.db.main import models as cell_models
import openstack
from oslo_utils import timeutils
import psutil
import sqlalchemy

import tests
from tests.fleet import servers

_API_DATABASE = 'nova_api'


class Cloud(fixtures.Fixture):
    """Cells whose hosts are running. They share one RabbitMQ and MariaDB.

    :param cells: The names of each cell's hosts.
    """

    def __init__(self, cells):
        super().__init__()
        self._cells = cells

    def _setUp(self):
        self.folder = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        self.rabbitmq = self.useFixture(servers.RabbitMQ())
        self.mariadb = self.useFixture(servers.MariaDB())
        self._settings = self.folder / 'nova.conf'
        self._settings.write_text(
            '[DEFAULT]\n'
            f'transport_url = {self.rabbitmq.url()}\n'
            # The simulated hosts send no heartbeats.
            'service_down_time = 86400\n'
            'rpc_response_timeout = 15\n'
            '[api_database]\n'
            f'connection = {self.mariadb.url(_API_DATABASE)}\n'
        )
        self._started_at = timeutils.utcnow()
        self._create_databases()
        self._changes = self.folder / 'changes'
        self._changes.touch()
        self.useFixture(self.program('hosts', self._changes))

    def program(self, name, *arguments):
        port = servers.free_port()
        return servers.Process(
            [
                *(sys.executable, '-m', f'tests.fleet.{name}'),
                *(self._settings, port, *arguments),
            ],
            port,
            self.folder / f'{name}.log',
            {'PYTHONPATH': str(tests.ROOT)},
        )

    def take_changes(self):
        """Return the changes that hosts have made since the last call."""
        lines = self._changes.read_text().splitlines()
        self._changes.write_text('')
        return lines

    def route(self, cell, queue_port=None, database_port=None):
        """Set the ports at which an API that starts later finds a cell."""
        self._execute(
            _API_DATABASE,
            sqlalchemy.update(api_models.CellMapping)
            .filter_by(name=cell)
            .values(
                transport_url=self.rabbitmq.url(queue_port),
                database_connection=self.mariadb.url(cell, database_port),
            ),
        )

    def miss_heartbeats(self, hosts):
        """Make these hosts' heartbeats older. They still count as up."""
        earlier = self._started_at - datetime.timedelta(seconds=30)
        for cell in self._cells:
            self._execute(
                cell,
                sqlalchemy.update(cell_models.Service)
                .where(cell_models.Service.host.in_(hosts))
                .values(last_seen_up=earlier),
            )

    def _create_databases(self):
        self._create_database(
            _API_DATABASE, api_models.CellMapping, api_models.HostMapping
        )
        for cell_id, (cell, hosts) in enumerate(self._cells.items(), 1):
            self._create_database(
                cell, cell_models.Service, cell_models.ComputeNode
            )
            self._insert(
                _API_DATABASE,
                api_models.CellMapping,
                [{'id': cell_id, 'uuid': str(uuid.uuid4()), 'name': cell}],
            )
            self.route(cell)
            self._insert(
                _API_DATABASE,
                api_models.HostMapping,
                [{'cell_id': cell_id, 'host': host} for host in hosts],
            )
            self._insert(cell, cell_models.Service, list(map(_service, hosts)))
            self._insert(
                cell, cell_models.ComputeNode, list(map(_node, hosts))
            )

    def _create_database(self, name, *models):
        self._execute('', sqlalchemy.schema.CreateSchema(name))
        for model in models:
            self._execute(name, sqlalchemy.schema.CreateTable(model.__table__))

    def _insert(self, database, model, rows):
        self._execute(database, sqlalchemy.insert(model).values(rows))

    def _execute(self, database, statement):
        engine = sqlalchemy.create_engine(
            self.mariadb.url(database), poolclass=sqlalchemy.NullPool
        )
        with engine.begin() as connection:
            connection.execute(statement)


def _service(host):
    return {
        'uuid': str(uuid.uuid4()),
        'host': host,
        'binary': 'nova-compute',
        'topic': 'compute',
        'last_seen_up': timeutils.utcnow(),
    }


def _node(host):
    sizes = ('vcpus', 'memory_mb', 'local_gb')
    return {
        'host': host,
        'hypervisor_type': 'QEMU',
        'hypervisor_version': 1,
        'cpu_info': '',
        **{f'{size}{used}': 0 for size in sizes for used in ('', '_used')},
    }


class Api(fixtures.Fixture):
    """One API worker, which has yet to connect to any cell."""

    def __init__(self, cloud, timeout):
        super().__init__()
        self._cloud = cloud
        self._timeout = timeout

    def _setUp(self):
        worker = self.useFixture(self._cloud.program('api'))
        self.process = psutil.Process(worker.process.pid)
        http = session.Session(noauth.NoAuth(), timeout=self._timeout)
        http.session.trust_env = False
        #: The SDK's proxy.
        self.compute = openstack.connection.Connection(
            session=http,
            compute_endpoint_override=(
                f'http://{servers.ADDRESS}:{worker.port}/v2.1/'
            ),
        ).compute

"""MariaDB with every service's empty schema."""

from concurrent import futures
from importlib import metadata
import os
import pathlib
import shutil

from cloud_sandbox import cache
from cloud_sandbox import compat
from cloud_sandbox import process
from cloud_sandbox import services
from cloud_sandbox import state

#: The name of this release's entry in the cache.
SCHEMAS = f'schemas-{compat.release()}'
_DATA = state.INSIDE.data / 'mariadb'
_SETTINGS = state.INSIDE.etc / 'system/mariadb.cnf'
_CREATE = state.INSIDE.etc / 'system/databases.sql'

# By distribution, the slowest first.
_MIGRATIONS = {
    'neutron': ['neutron-db-manage upgrade heads'],
    'nova': [
        'nova-manage api_db sync',
        'nova-manage cell_v2 map_cell0',
        'nova-manage cell_v2 create_cell --name cell1',
        'nova-manage db sync',
    ],
    'cinder': ['cinder-manage db sync'],
    'ironic': ['ironic-dbsync upgrade'],
    'keystone': ['keystone-manage db_sync'],
    'glance': ['glance-manage db sync'],
    'openstack-placement': ['placement-manage db sync'],
}


def start(cloud: services.Services) -> None:
    schemas = cache.Entry(
        state.INSIDE.cache,
        SCHEMAS,
        [
            *(metadata.version(name).encode() for name in _MIGRATIONS),
            process.run('mariadbd', '--version').encode(),
            repr(_MIGRATIONS).encode(),
            _SETTINGS.read_bytes(),
            _CREATE.read_bytes(),
        ],
    )
    if schemas.is_current():
        shutil.copytree(schemas.path, _DATA)
    else:
        process.progress('Creating the database schemas (kept for next time)')
        schemas.fill(lambda target: _create_schemas(cloud, target))
    cloud.start('mariadb')
    cloud.wait('mariadb')


def _create_schemas(cloud: services.Services, target: pathlib.Path) -> None:
    process.run(
        'mariadb-install-db',
        f'--defaults-file={_SETTINGS}',
        '--skip-test-db',
    )
    cloud.start('mariadb')
    cloud.wait('mariadb')
    process.run(
        'mariadb',
        f'--defaults-file={_SETTINGS}',
        f'--execute=source {_CREATE}',
    )
    with futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(_migrate, _MIGRATIONS.values()))
    cloud.stop('mariadb')
    shutil.copytree(_DATA, target, dirs_exist_ok=True)


def _migrate(commands: list[str]) -> None:
    for command in commands:
        process.run(*command.split())

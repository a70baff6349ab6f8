"""The steps of ``up`` and ``restart`` that run inside the namespaces."""

import sys

import openstack

from cloud_sandbox import catalog
from cloud_sandbox import compat
from cloud_sandbox import database
from cloud_sandbox import errors
from cloud_sandbox import process
from cloud_sandbox import seed
from cloud_sandbox import services
from cloud_sandbox import state


def start(stock: bool) -> None:
    cloud = services.Services()
    process.progress('Starting MariaDB, RabbitMQ, Open vSwitch and libvirt')
    cloud.start('rabbitmq', 'memcached', 'ovsdb-server', 'virtlogd')
    cloud.wait('ovsdb-server', 'virtlogd')
    cloud.start('ovs-vswitchd', 'libvirtd', 'redfish')
    database.start(cloud)
    if not stock:
        process.run('outfitter-ironic-dbsync', 'upgrade')
        process.run('outfitter-nova-dbsync', 'upgrade')
    cloud.wait()
    process.run('bash', state.INSIDE.etc / 'bin/bridges')

    process.progress('Starting Keystone')
    _bootstrap_keystone()
    cloud.start('keystone')
    cloud.wait()
    seed.identity(openstack.connect(cloud='admin'))

    process.progress(
        'Starting Glance, Placement, Nova, Neutron, Cinder, Ironic'
    )
    # The agents call these services at start-up, and back off on a failure.
    cloud.start('placement', 'nova-conductor', 'neutron-rpc-server')
    cloud.start('neutron-api', 'nova-api', 'glance', 'ironic-api')
    cloud.wait()
    cloud.start_the_rest()
    cloud.wait()
    process.run('nova-manage', 'cell_v2', 'discover_hosts', '--by-service')


def _bootstrap_keystone() -> None:
    owner = ('--keystone-user=root', '--keystone-group=root')
    process.run('keystone-manage', 'fernet_setup', *owner)
    process.run(
        'keystone-manage',
        'bootstrap',
        f'--bootstrap-password={catalog.PASSWORD}',
        f'--bootstrap-region-id={catalog.REGION}',
        f'--bootstrap-public-url={catalog.KEYSTONE}',
        f'--bootstrap-internal-url={catalog.KEYSTONE}',
    )


def populate(stock: bool) -> None:
    process.progress('Adding the image, flavor, networks and nodes')
    cloud = openstack.connect(cloud='admin')
    seed.resources(cloud)
    if not stock and compat.has_one_time_use():
        seed.release_devices(cloud)


def restart(name: str) -> None:
    cloud = services.Services()
    cloud.stop(name)
    cloud.reread(name)
    cloud.start(name)
    cloud.wait()


def main(step: str, *arguments: str) -> None:
    try:
        match step:
            case 'start':
                start(stock='--stock' in arguments)
            case 'populate':
                populate(stock='--stock' in arguments)
            case 'restart':
                restart(*arguments)
    except errors.SandboxError as exc:
        sys.exit(str(exc))


if __name__ == '__main__':
    main(*sys.argv[1:])

"""What a new cloud starts with: projects, images, networks and nodes."""

import configparser
from typing import Any

from cloud_sandbox import catalog
from cloud_sandbox import image
from cloud_sandbox import state
from osc_plugin.resources import OtuDevice

_IMAGE = state.INSIDE.cache / image.FOLDER
_TEMPEST_CONF = state.INSIDE.etc / 'tempest/tempest.conf'
_EMPTY_DISK = bytes(1024 * 1024)


def identity(cloud: Any) -> None:
    keystone = cloud.identity
    for name, roles in (
        ('service', ('admin', 'service')),
        ('demo', ('member',)),
    ):
        project = keystone.create_project(name=name, domain_id='default')
        user = keystone.create_user(
            name=name, password=catalog.PASSWORD, domain_id='default'
        )
        for role in roles:
            keystone.assign_project_role_to_user(
                project, user, keystone.find_role(role)
            )
    for service_type, endpoint in catalog.ENDPOINTS.items():
        service = keystone.create_service(
            type=service_type, name=endpoint.name
        )
        for interface in ('public', 'internal'):
            keystone.create_endpoint(
                service_id=service.id,
                interface=interface,
                url=endpoint.url,
                region_id=catalog.REGION,
            )


def resources(cloud: Any) -> None:
    boot = _boot_images(cloud)
    # The guest runs from its ramdisk, so its root disk is blank.
    tiny = _upload(
        cloud,
        'tiny',
        'ami',
        _EMPTY_DISK,
        os_command_line='console=ttyS0 quiet',
        **boot,
    )
    metal = _upload(cloud, 'metal', 'raw', _EMPTY_DISK)
    flavor = cloud.compute.create_flavor(name='tiny', vcpus=1, ram=256, disk=1)
    public = _networks(cloud)
    for machine in catalog.MACHINES:
        _enroll(cloud, machine, boot)
    _configure_tempest(tiny.id, flavor.id, public.id, metal.id)


def release_devices(cloud: Any) -> None:
    """Take the simulated PCI devices out of the quarantine of new devices."""
    OtuDevice.release_new(
        cloud.compute, catalog.PCI_HOST, 'Made empty with the sandbox'
    )


def _upload(
    cloud: Any, name: str, disk_format: str, data: bytes, **properties: str
) -> Any:
    return cloud.image.create_image(
        name,
        data=data,
        disk_format=disk_format,
        container_format='bare' if disk_format == 'raw' else disk_format,
        visibility='public',
        disable_vendor_agent=False,
        **properties,
    )


def _boot_images(cloud: Any) -> dict[str, str]:
    return {
        f'{part}_id': _upload(
            cloud, f'tiny-{part}', disk_format, (_IMAGE / part).read_bytes()
        ).id
        for part, disk_format in (
            (image.KERNEL, 'aki'),
            (image.RAMDISK, 'ari'),
        )
    }


def _networks(cloud: Any) -> Any:
    """Route ``private`` to ``public``, and return the latter."""
    neutron = cloud.network
    public = neutron.create_network(
        name='public',
        is_router_external=True,
        provider_network_type='flat',
        provider_physical_network='public',
    )
    neutron.create_subnet(
        name='public',
        network_id=public.id,
        ip_version=4,
        cidr=catalog.PUBLIC_CIDR,
        gateway_ip=catalog.PUBLIC_GATEWAY,
        is_dhcp_enabled=False,
    )
    demo = {'project_id': cloud.identity.find_project('demo').id}
    private = neutron.create_network(name='private', **demo)
    router = neutron.create_router(
        name='router', external_gateway_info={'network_id': public.id}, **demo
    )
    slaac = {'ipv6_ra_mode': 'slaac', 'ipv6_address_mode': 'slaac'}
    for version, cidr, options in (
        (4, '192.0.2.0/24', {}),
        (6, '2001:db8:1::/64', slaac),
    ):
        subnet = neutron.create_subnet(
            name=f'private-v{version}',
            network_id=private.id,
            ip_version=version,
            cidr=cidr,
            **options,
            **demo,
        )
        neutron.add_interface_to_router(router, subnet.id)
    return public


def _enroll(
    cloud: Any, machine: catalog.Machine, boot: dict[str, str]
) -> None:
    ironic = cloud.baremetal
    node = ironic.create_node(
        name=machine.name,
        id=machine.uuid,
        driver='redfish',
        raid_interface='agent',
        resource_class='baremetal',
        provision_state='enroll',
        properties={'cpu_arch': 'x86_64'},
        driver_info={
            'redfish_address': f'http://127.0.0.1:{catalog.REDFISH_PORT}',
            'redfish_system_id': f'/redfish/v1/Systems/{machine.uuid}',
            'deploy_kernel': boot['kernel_id'],
            'deploy_ramdisk': boot['ramdisk_id'],
            'deploy_forces_oob_reboot': True,
        },
    )
    ironic.create_port(node_id=node.id, address=machine.mac)
    for verb in ('manage', 'provide'):
        ironic.set_node_provision_state(node, verb, wait=True, timeout=60)


def _configure_tempest(
    image_id: str, flavor_id: str, network_id: str, metal_id: str
) -> None:
    """Add the ids that only exist now to tempest's configuration."""
    conf = configparser.RawConfigParser()
    conf.read(_TEMPEST_CONF)
    conf['compute'].update(image_ref=image_id, flavor_ref=flavor_id)
    conf['network'].update(public_network_id=network_id)
    conf['outfitter'].update(baremetal_image=metal_id)
    with _TEMPEST_CONF.open('w') as file:
        conf.write(file)

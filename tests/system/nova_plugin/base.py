"""Real guests of the sandbox, reached over SSH."""

import base64
import contextlib
import unittest
import uuid

import openstack
import paramiko

from cloud_sandbox import process
from osc_plugin import resources


class GuestTestCase(unittest.TestCase):
    #: How long a guest may take to boot, or to follow a change.
    PATIENCE = 300

    def setUp(self):
        self.admin = self.enterContext(openstack.connect(cloud='admin'))
        self.cloud = self.enterContext(openstack.connect(cloud='demo'))
        self.nova = self.cloud.compute
        self.name = f'test-{uuid.uuid4().hex[:8]}'
        self.network = self.cloud.network.find_network('private')
        self.client = None

    def new_image(self, data, disk_format, **properties):
        image = self.admin.image.create_image(
            f'{self.name}-{disk_format}',
            data=data,
            disk_format=disk_format,
            container_format='bare' if disk_format == 'raw' else disk_format,
            visibility='public',
            disable_vendor_agent=False,
            **properties,
        )
        self.addCleanup(self.admin.image.delete_image, image)
        return image

    def new_flavor(self, specs=(), **sizes):
        flavor = self.admin.compute.create_flavor(
            name=uuid.uuid4().hex,
            **{'ram': 256, 'vcpus': 1, 'disk': 1, **sizes},
        )
        self.addCleanup(self.admin.compute.delete_flavor, flavor)
        if specs:
            resources.set_extra_specs(
                self.admin.compute, flavor.id, specs, 'strict'
            )
        return flavor

    def new_volume(self, size):
        cinder = self.cloud.block_storage
        volume = cinder.create_volume(size=size)
        self.addCleanup(cinder.delete_volume, volume)
        self.addCleanup(self.await_volume, volume, 'available')
        return self.await_volume(volume, 'available')

    def await_volume(self, volume, status):
        return self.cloud.block_storage.wait_for_status(
            self.cloud.block_storage.get_volume(volume.id),
            status,
            interval=0.3,
            wait=self.PATIENCE,
        )

    def boot(self, image, flavor, disks, user_data='', **options):
        """Boot a server whose first NIC, ``first``, has a floating IP."""
        neutron = self.cloud.network
        self.key = paramiko.ECDSAKey.generate()
        self.nova.create_keypair(
            name=self.name,
            public_key=f'{self.key.get_name()} {self.key.get_base64()}',
        )
        self.addCleanup(self.nova.delete_keypair, self.name)
        group = neutron.create_security_group(name=self.name)
        self.addCleanup(neutron.delete_security_group, group)
        neutron.create_security_group_rule(
            security_group_id=group.id, direction='ingress', protocol='tcp'
        )
        self.port = neutron.create_port(
            network_id=self.network.id, security_group_ids=[group.id]
        )
        self.addCleanup(neutron.delete_port, self.port)
        self.floating = neutron.create_ip(
            floating_network_id=neutron.find_network('public').id,
            port_id=self.port.id,
        )
        self.addCleanup(neutron.delete_ip, self.floating)
        root = {
            'source_type': 'image',
            'destination_type': 'local',
            'uuid': image.id,
            'boot_index': 0,
        }
        self.server = self.nova.create_server(
            name=self.name,
            image_id=image.id,
            flavor_id=flavor.id,
            key_name=self.name,
            networks=[{'port': self.port.id, 'tag': 'first'}],
            block_device_mapping=[root, *disks],
            user_data=base64.b64encode(user_data.encode()).decode(),
            **options,
        )
        self.addCleanup(self.nova.wait_for_delete, self.server, interval=0.5)
        self.addCleanup(self.nova.delete_server, self.server)
        self.await_server('ACTIVE')
        self.log_in()

    def await_server(self, status):
        def has_it():
            server = self.nova.get_server(self.server.id)
            self.assertNotEqual('ERROR', server.status, server.fault)
            return (server.status, server.task_state) == (status, None)

        process.wait_until(has_it, f'it is {status}', self.PATIENCE, 0.5)

    def log_in(self):
        self.client = self.enterContext(paramiko.SSHClient())
        self.client.set_missing_host_key_policy(paramiko.AutoAddPolicy())

        def connect():
            try:
                self.client.connect(
                    self.floating.floating_ip_address,
                    username='root',
                    pkey=self.key,
                    allow_agent=False,
                    look_for_keys=False,
                    timeout=2,
                    banner_timeout=60,
                    auth_timeout=60,
                )
            except (OSError, EOFError, paramiko.SSHException):
                return False
            return True

        process.wait_until(connect, 'the guest lets us in', self.PATIENCE, 1)

    def shell(self, script):
        """Return the output of a script that has to succeed in the guest."""
        _, out, err = self.client.exec_command(script, timeout=self.PATIENCE)
        output = out.read().decode(errors='replace')
        self.assertEqual(
            0, out.channel.recv_exit_status(), (output, err.read())
        )
        return output

    def await_shell(self, condition):
        process.wait_until(
            lambda: self.shell(f'if {condition}; then echo yes; fi'),
            condition,
            self.PATIENCE,
            1,
        )

    def devices(self):
        return list(
            resources.ServerDevice.list(self.nova, server_id=self.server.id)
        )

    def attach_volume(self, volume, tag):
        self.nova.create_volume_attachment(self.server, volume, tag=tag)
        self.await_volume(volume, 'in-use')

    def detach_volume(self, volume):
        self.nova.delete_volume_attachment(self.server, volume)
        self.await_volume(volume, 'available')

    def attach_nic(self, tag):
        return self.nova.create_server_interface(
            self.server, net_id=self.network.id, tag=tag
        )

    def detach_nic(self, interface):
        """Detach a NIC, and wait until the host has finished doing so."""
        nova = self.admin.compute
        nova.delete_server_interface(interface, self.server)
        latest = next(iter(nova.server_actions(self.server.id)))
        self.assertEqual('detach_interface', latest.action)
        actions = f'/servers/{self.server.id}/os-instance-actions'
        path = f'{actions}/{latest.request_id}'
        process.wait_until(
            lambda: any(
                event['finish_time']
                for event in nova.get(path).json()['instanceAction']['events']
            ),
            'the NIC is detached',
        )

    def hard_reboot(self):
        self.nova.reboot_server(self.server, 'HARD')
        self.await_server('ACTIVE')
        self.log_in()

    def reboot_from_inside(self, command):
        """Run a command that ends this boot, and log in to the next one."""
        boot_id = 'cat /proc/sys/kernel/random/boot_id'
        before = self.shell(boot_id)
        self.shell(f'sync; (sleep 1; {command}) </dev/null >/dev/null 2>&1 &')

        def has_rebooted():
            self.client.close()
            self.log_in()
            with contextlib.suppress(OSError, EOFError, paramiko.SSHException):
                _, out, _ = self.client.exec_command(boot_id, timeout=10)
                return out.read().decode() not in ('', before)
            return False

        process.wait_until(has_rebooted, 'it has rebooted', self.PATIENCE, 3)
        self.await_server('ACTIVE')


def blank_disk(size, bus='virtio', tag=None):
    return {
        'source_type': 'blank',
        'destination_type': 'local',
        'volume_size': size,
        'disk_bus': bus,
        'guest_format': 'ext2',
        'boot_index': -1,
        **({'tag': tag} if tag else {}),
    }

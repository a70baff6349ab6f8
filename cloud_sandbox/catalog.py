"""Names and addresses that the templates and the code must agree on."""

from typing import NamedTuple

# This is not a secret: only root can enter the sandbox, and nothing leaves it.
PASSWORD = 'sandbox'
REGION = 'RegionOne'
HOST = 'sandbox'
PCI_HOST = 'sandbox-pci'
METAL_HOST = 'sandbox-metal'
KEYSTONE = 'http://127.0.0.1:5000/v3'
REDFISH_PORT = 8000
PUBLIC_CIDR = '203.0.113.0/24'
PUBLIC_GATEWAY = '203.0.113.1'


class Endpoint(NamedTuple):
    name: str
    url: str


ENDPOINTS = {
    'baremetal': Endpoint('ironic', 'http://127.0.0.1:6385'),
    'block-storage': Endpoint('cinder', 'http://127.0.0.1:8776/v3'),
    'compute': Endpoint('nova', 'http://127.0.0.1:8774/v2.1'),
    'image': Endpoint('glance', 'http://127.0.0.1:9292'),
    'network': Endpoint('neutron', 'http://127.0.0.1:9696'),
    'placement': Endpoint('placement', 'http://127.0.0.1:8778'),
}

# The simulated PCI devices. The ids are those of QEMU's NVMe controller.
PCI_VENDOR = '1b36'
PCI_PRODUCT = '0010'
PCI_ADDRESSES = tuple(f'0000:{bus:02x}:00.0' for bus in range(0x81, 0x85))
CLEANER_METRICS_PORT = 9847


class Machine(NamedTuple):
    name: str
    uuid: str
    mac: str


MACHINES = tuple(
    Machine(
        f'node-{number}',
        f'5a4d0b0c-0000-4000-8000-{number:012d}',
        f'52:54:00:5a:4d:{number:02x}',
    )
    for number in range(3)
)

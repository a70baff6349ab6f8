"""The simulated PCI devices: a small ``/sys``, and a data file for each.

The services of the simulated host look here, and never at the machine's own
devices, which may have the same addresses.
"""

import pathlib

from cloud_sandbox import catalog
from cloud_sandbox import state
from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.cleaners import users

ROOT = state.INSIDE.data / 'pci'


def data(address: str) -> pathlib.Path:
    return ROOT / f'{address}.data'


def install() -> None:
    sysfs.ROOT, users.DEV = ROOT / 'sys', ROOT / 'dev'
    for number, address in enumerate(catalog.PCI_ADDRESSES):
        attributes = {
            'class': '0x010802',
            'device': f'0x{catalog.PCI_PRODUCT}',
            'vendor': f'0x{catalog.PCI_VENDOR}',
            'reset': '',
            f'nvme/nvme{number}/firmware_rev': '1.0',
            f'nvme/nvme{number}/model': 'Simulated NVMe drive',
            f'nvme/nvme{number}/serial': f'SIMULATED-{number}',
            f'nvme/nvme{number}/state': 'live',
        }
        for name, value in attributes.items():
            path = sysfs.Function(address).path / name
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(value)
        data(address).touch()

"""What the kernel says of a PCI device."""

import contextlib
import dataclasses
import pathlib
import re

ROOT = pathlib.Path('/sys')

_ADDRESS = re.compile(r'[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]')
_NVME_CLASS = '0x0108'


def read(path: pathlib.Path) -> str | None:
    """Return an attribute, or None if it is absent, as it may be any time."""
    with contextlib.suppress(OSError):
        return path.read_text(errors='replace').strip()
    return None


@dataclasses.dataclass(frozen=True)
class Function:
    address: str

    def __post_init__(self) -> None:
        if not _ADDRESS.fullmatch(self.address):
            raise ValueError(f'{self.address!r} is not a PCI address.')

    @property
    def path(self) -> pathlib.Path:
        return ROOT / 'bus/pci/devices' / self.address

    @property
    def model(self) -> str | None:
        ids = [read(self.path / x) for x in ('vendor', 'device')]
        return ':'.join(x.removeprefix('0x') for x in ids if x) or None

    @property
    def driver(self) -> str | None:
        return self._link('driver')

    @property
    def iommu_group(self) -> str | None:
        return self._link('iommu_group')

    @property
    def is_nvme(self) -> bool:
        return (read(self.path / 'class') or '').startswith(_NVME_CLASS)

    @property
    def nvme_controller(self) -> pathlib.Path | None:
        """Return its folder, while the host's driver has the device."""
        with contextlib.suppress(OSError):
            return next(self.path.glob('nvme/nvme*'), None)
        return None

    @property
    def nvme_serial(self) -> str | None:
        controller = self.nvme_controller
        return (read(controller / 'serial') or None) if controller else None

    def virtual_functions(self) -> list['Function']:
        return [Function(x.readlink().name) for x in self.path.glob('virtfn*')]

    def disks(self) -> dict[str, pathlib.Path]:
        """Map the names in /dev of the device's disks to their folders."""
        own = self.path.resolve()
        return {
            # With multipath, the controller has only a hidden path to a disk.
            re.sub(r'^(nvme\d+)c\d+', r'\1', link.name): link
            for link in ROOT.glob('block/*')
            if link.resolve().is_relative_to(own)
        }

    def _link(self, name: str) -> str | None:
        with contextlib.suppress(OSError):
            return (self.path / name).readlink().name
        return None

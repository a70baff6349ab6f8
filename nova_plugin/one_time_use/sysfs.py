"""What the kernel says of a PCI device."""

from collections.abc import Iterator
import contextlib
import dataclasses
import errno
import pathlib
import re

ROOT = pathlib.Path('/sys')
BOOT_ID = pathlib.Path('/proc/sys/kernel/random/boot_id')

_ADDRESS = re.compile(r'[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]')
_STORAGE_CLASS = '0x01'
_NVME_CLASS = '0x0108'
# The kernel prints these in place of a string that it does not have.
_NO_STRING = ('(efault)', '(einval)', '(null)')
# These errors say nothing of a device, but that the process or host is short.
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


@contextlib.contextmanager
def _if_present() -> Iterator[None]:
    try:
        yield
    except OSError as exc:
        if exc.errno in _SHORTAGES:
            raise


def read(path: pathlib.Path) -> str | None:
    """Return an attribute, or None if it is absent, as it can be any time."""
    with _if_present():
        return path.read_text(errors='replace').strip()
    return None


def boot_id() -> str:
    return BOOT_ID.read_text().strip()


def valid_serial(text: str | None) -> str | None:
    """Return a serial, or None for what cannot be one."""
    if text and text.isascii() and text.isprintable():
        return None if text in _NO_STRING else text
    return None


@dataclasses.dataclass(frozen=True)
class NvmeIdentity:
    """What a live NVMe controller shows. A garbled value is None."""

    serial: str | None = None
    model: str | None = None
    firmware: str | None = None


@dataclasses.dataclass(frozen=True)
class Function:
    """A PCI function, read from sysfs whenever it is asked."""

    address: str

    def __post_init__(self) -> None:
        if not _ADDRESS.fullmatch(self.address):
            raise ValueError(f'{self.address!r} is not a PCI address.')

    @property
    def path(self) -> pathlib.Path:
        return ROOT / 'bus/pci/devices' / self.address

    @property
    def inode(self) -> int | None:
        """Return a number that changes whenever the device is plugged in."""
        with contextlib.suppress(FileNotFoundError):
            return self.path.stat().st_ino
        return None

    @property
    def model(self) -> str | None:
        ids = [read(self.path / name) for name in ('vendor', 'device')]
        digits = [text.removeprefix('0x') for text in ids if text]
        return ':'.join(digits) or None

    @property
    def driver(self) -> str | None:
        return self._link('driver')

    @property
    def iommu_group(self) -> str | None:
        return self._link('iommu_group')

    @property
    def is_storage(self) -> bool:
        return (read(self.path / 'class') or '').startswith(_STORAGE_CLASS)

    @property
    def is_nvme(self) -> bool:
        return (read(self.path / 'class') or '').startswith(_NVME_CLASS)

    @property
    def live_controller(self) -> pathlib.Path | None:
        """Return the NVMe controller's folder in sysfs.

        There is none while a guest has the device, or during a reset.
        """
        with _if_present():
            for folder in self.path.glob('nvme/nvme*'):
                if read(folder / 'state') == 'live':
                    return folder
        return None

    @property
    def nvme_serial(self) -> str | None:
        return self.nvme_identity.serial

    @property
    def nvme_identity(self) -> NvmeIdentity:
        if not (controller := self.live_controller):
            return NvmeIdentity()
        values = [
            valid_serial(read(controller / name))
            for name in ('serial', 'model', 'firmware_rev')
        ]
        # A reset may have begun in the meantime.
        if controller != self.live_controller:
            return NvmeIdentity()
        return NvmeIdentity(*values)

    def virtual_functions(self) -> list['Function']:
        return [
            Function(link.readlink().name)
            for link in self.path.glob('virtfn*')
        ]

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

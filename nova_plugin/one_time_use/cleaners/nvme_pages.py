"""The pages of data that an NVMe drive returns and takes.

Offsets and bits are those of the NVMe base specification.
"""

import dataclasses
import enum
import math
import struct
from typing import Self

PAGE_SIZE = 4096
LOG_SIZE = 512

# What each bit of the critical warning is about, from bit 0.
_WARNING_SUBJECTS = (
    'spare-capacity',
    'temperature',
    'reliability',
    'read-only',
    'backup-power',
    'persistent-memory',
    'other',
    'other',
)


def _number(page: bytes, offset: int, size: int = 1) -> int:
    return int.from_bytes(page[offset : offset + size], 'little')


def _text(page: bytes, offset: int, size: int) -> str:
    """Return a padded ASCII field. Any other byte is shown as an escape."""
    field = page[offset : offset + size].rstrip(b' \0').lstrip(b' ')
    return ''.join(
        chr(byte) if 0x20 <= byte < 0x7F else f'\\x{byte:02x}'
        for byte in field
    )


@dataclasses.dataclass(frozen=True)
class Identity:
    """Identify Controller."""

    serial: str
    model: str
    firmware: str
    controller_id: int
    may_share_subsystem: bool
    is_virtual_function: bool
    has_sanitize: bool
    has_crypto_sanitize: bool
    has_block_sanitize: bool
    has_format: bool
    has_crypto_format: bool
    #: Whether all namespaces have one format, and are formatted together.
    formats_all_namespaces: bool
    has_write_zeroes: bool
    manages_namespaces: bool
    reports_granularity: bool
    max_namespaces: int
    #: The drive's bytes, or 0 if it does not say.
    capacity: int
    #: The bytes that are in no namespace.
    unallocated: int

    @classmethod
    def parse(cls, page: bytes) -> Self:
        cmic, ctratt, oacs = page[76], page[96], page[256]
        sanicap, oncs, fna = page[328], page[520], page[524]
        nn, mnan = _number(page, 516, 4), _number(page, 540, 4)
        return cls(
            serial=_text(page, 4, 20),
            model=_text(page, 24, 40),
            firmware=_text(page, 64, 8),
            controller_id=_number(page, 78, 2),
            # Several ports, several controllers, or a virtual function.
            may_share_subsystem=bool(cmic & 0b111),
            is_virtual_function=bool(cmic & 0b100),
            has_sanitize=bool(sanicap & 0b111),
            has_crypto_sanitize=bool(sanicap & 0b1),
            has_block_sanitize=bool(sanicap & 0b10),
            has_format=bool(oacs & 0b10),
            has_crypto_format=bool(fna & 0b100),
            formats_all_namespaces=bool(fna & 0b1),
            has_write_zeroes=bool(oncs & 0b1000),
            manages_namespaces=bool(oacs & 0b1000),
            reports_granularity=bool(ctratt & 0b1000_0000),
            max_namespaces=mnan or nn,
            capacity=_number(page, 280, 16),
            unallocated=_number(page, 296, 16),
        )


@dataclasses.dataclass(frozen=True)
class Format:
    """How a namespace stores its blocks."""

    #: The fields FLBAS and DPS, as a new namespace is given them.
    flbas: int
    dps: int
    block_size: int
    metadata_size: int

    @classmethod
    def parse(cls, page: bytes, flbas: int, dps: int) -> Self:
        entry = 128 + 4 * _format_index(flbas)
        return cls(flbas, dps, 1 << page[entry + 2], _number(page, entry, 2))

    @property
    def index(self) -> int:
        return _format_index(self.flbas)

    def command_dword(self, crypto: bool) -> int:
        """Return dword 10 of a secure Format NVM that keeps this format."""
        return (
            # The low bits of the index, and where the metadata goes.
            self.flbas & 0b1_1111
            # The type of protection information, and its place.
            | (self.dps & 0b1111) << 5
            | (2 if crypto else 1) << 9
            | self.index >> 4 << 12
        )


def _format_index(flbas: int) -> int:
    return flbas & 0xF | flbas >> 1 & 0x30


def plain_format(page: bytes) -> Format:
    """Choose a format for a new namespace, from the drive's common page.

    Linux may be unable to read one with metadata, or with larger blocks.
    """
    count = min(page[25] + 1, 16)
    return min(
        (Format.parse(page, index, dps=0) for index in range(count)),
        key=lambda item: (
            not 512 <= item.block_size <= 4096,
            item.metadata_size,
        ),
    )


@dataclasses.dataclass(frozen=True)
class Namespace:
    """Identify Namespace: what it takes to create the namespace again."""

    blocks: int
    #: How many of the blocks it can hold at once: fewer, if it is thin.
    capacity: int
    format: Format
    #: Whether several controllers may have it attached.
    shared: bool = False
    #: The bytes that the drive has set aside for it, which it may round up.
    allocated: int = dataclasses.field(default=0, compare=False)

    @classmethod
    def parse(cls, page: bytes) -> Self:
        return cls(
            blocks=_number(page, 0, 8),
            capacity=_number(page, 8, 8),
            format=Format.parse(page, flbas=page[26], dps=page[29]),
            shared=bool(page[30] & 0b1),
            allocated=_number(page, 48, 16),
        )

    @property
    def size(self) -> int:
        return self.blocks * self.format.block_size

    def page(self) -> bytes:
        """Return the data of the command that creates this namespace."""
        fields = struct.pack(
            '<QQ10xB2xBB',
            *(self.blocks, self.capacity),
            *(self.format.flbas, self.format.dps, self.shared),
        )
        return fields.ljust(PAGE_SIZE, b'\0')

    def resized(self, size: int) -> Self:
        blocks = size // self.format.block_size
        capacity = min(self.capacity, blocks)
        return dataclasses.replace(self, blocks=blocks, capacity=capacity)

    @property
    def padding(self) -> int:
        """Return the bytes that it takes up, but that no block addresses."""
        metadata = self.blocks * self.format.metadata_size
        return max(0, self.allocated - self.size - metadata)


def granularity(page: bytes, lba_format: Format) -> int:
    """Return the bytes of which a namespace should have a multiple."""
    by_format = page[0] & 0b1
    index = lba_format.index if by_format else 0
    size, capacity = (_number(page, at + 16 * index, 8) for at in (32, 40))
    return math.lcm(size or 1, capacity or 1)


def namespace_ids(page: bytes) -> set[int]:
    return {nsid for (nsid,) in struct.iter_unpack('<I', page) if nsid}


def controller_list(controller_id: int) -> bytes:
    return struct.pack('<HH', 1, controller_id).ljust(PAGE_SIZE, b'\0')


def controller_ids(page: bytes) -> set[int]:
    count = min(_number(page, 0, 2), 2047)
    return {_number(page, 2 + 2 * index, 2) for index in range(count)}


@dataclasses.dataclass(frozen=True)
class Health:
    """The SMART / Health Information log."""

    critical_warning: int
    percent_used: int
    units_written: int
    write_commands: int

    @classmethod
    def parse(cls, page: bytes) -> Self:
        return cls(
            critical_warning=page[0],
            percent_used=page[5],
            units_written=_number(page, 48, 16),
            write_commands=_number(page, 80, 16),
        )

    @property
    def warning_subjects(self) -> list[str]:
        return sorted(
            {
                subject
                for bit, subject in enumerate(_WARNING_SUBJECTS)
                if self.critical_warning >> bit & 1
            }
        )


@dataclasses.dataclass(frozen=True)
class Firmware:
    """The Firmware Slot Information log."""

    #: The revision in each slot, up to the last one that is not empty.
    slots: tuple[str, ...]
    #: The slot that will run after the next reset, from 1.
    next_slot: int

    @classmethod
    def parse(cls, page: bytes) -> Self:
        slots = [_text(page, offset, 8) for offset in range(8, 64, 8)]
        while slots and not slots[-1]:
            slots.pop()
        running, chosen = page[0] & 0b111, page[0] >> 4 & 0b111
        return cls(tuple(slots), chosen or running)


class SanitizeState(enum.IntEnum):
    NEVER = 0
    DONE = 1
    RUNNING = 2
    FAILED = 3
    DONE_AND_DEALLOCATED = 4


@dataclasses.dataclass(frozen=True)
class Sanitize:
    """The Sanitize Status log: the latest sanitize, whoever began it."""

    #: A :class:`SanitizeState`, or a value that the specification reserves.
    state: int
    action: int

    @classmethod
    def parse(cls, page: bytes) -> Self:
        return cls(state=page[2] & 0b111, action=page[4] & 0b111)

    @property
    def has_succeeded(self) -> bool:
        return self.state in (
            SanitizeState.DONE,
            SanitizeState.DONE_AND_DEALLOCATED,
        )

"""The pages of data that an NVMe drive returns.

Offsets and bits are those of the NVMe base specification. Unlike nvme-cli's
JSON, they are the same in every version.
"""

import dataclasses
from typing import Self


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

    @classmethod
    def parse(cls, page: bytes) -> Self:
        return cls(
            serial=_text(page, 4, 20),
            model=_text(page, 24, 40),
            firmware=_text(page, 64, 8),
        )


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

"""Reading and writing a disk without the host's cache, to test an erase."""

from collections.abc import Iterator
import contextlib
import dataclasses
import fcntl
import mmap
import os
import secrets
import struct
from typing import Self

from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import users
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason

_SAMPLES = 64
# A multiple of every logical block size that Linux supports.
_SAMPLE = 1 << 16
_ZEROED_AT_ONCE = 1 << 28
_BLKZEROOUT = 0x127F
_BLKRRPART = 0x125F


@dataclasses.dataclass(frozen=True)
class Disk:
    name: str
    descriptor: int

    @classmethod
    @contextlib.contextmanager
    def open(cls, name: str) -> Iterator[Self]:
        flags = os.O_RDWR | os.O_DIRECT | os.O_DSYNC
        with users.exclusively(name, flags) as descriptor:
            yield cls(name, descriptor)

    @property
    def size(self) -> int:
        return os.lseek(self.descriptor, 0, os.SEEK_END)

    def mark(self) -> bytes:
        """Write a random mark all through the samples, and return it.

        An erased disk need not read as zeroes: after a change of key it reads
        as noise. So an erase is verified by the absence of the mark.
        """
        mark = secrets.token_bytes(32)
        for offset, buffer in self._samples():
            buffer[:] = mark * (len(buffer) // len(mark))
            if os.pwrite(self.descriptor, buffer, offset) != len(buffer):
                raise base.Failed(Reason.of(Code.SHORT_WRITE, disk=self.name))
        if not all(data.startswith(mark) for _, data in self._read_samples()):
            raise base.Failed(Reason.of(Code.WRITE_LOST, disk=self.name))
        return mark

    def has_mark(self, mark: bytes) -> bool:
        return any(mark in data for _, data in self._read_samples())

    def verify(self, mark: bytes, zeroed: bool) -> None:
        for offset, data in self._read_samples():
            if mark in data or (zeroed and any(data)):
                raise base.Failed(
                    Reason.of(Code.NOT_ERASED, disk=self.name, offset=offset)
                )

    def write_zeroes(self, job: base.Job) -> None:
        size = self.size
        for start in range(0, size, _ZEROED_AT_ONCE):
            job.remaining()
            span = struct.pack('QQ', start, min(_ZEROED_AT_ONCE, size - start))
            fcntl.ioctl(self.descriptor, _BLKZEROOUT, span)
        os.fsync(self.descriptor)

    def forget_partitions(self) -> None:
        # Stale nodes in /dev hold no data, so a refusal does not matter.
        with contextlib.suppress(OSError):
            fcntl.ioctl(self.descriptor, _BLKRRPART)

    def _samples(self) -> Iterator[tuple[int, mmap.mmap]]:
        """Yield offsets from the first to the last, with an aligned buffer."""
        size = self.size
        if not size:
            raise base.Failed(
                Reason.of(Code.UNREADABLE_FORMAT, disk=self.name)
            )
        last = (size - 1) // _SAMPLE
        for index in sorted(
            {last * step // _SAMPLES for step in range(_SAMPLES + 1)}
        ):
            offset = index * _SAMPLE
            with mmap.mmap(-1, min(_SAMPLE, size - offset)) as buffer:
                yield offset, buffer

    def _read_samples(self) -> Iterator[tuple[int, bytes]]:
        for offset, buffer in self._samples():
            if os.preadv(self.descriptor, [buffer], offset) != len(buffer):
                raise base.Failed(Reason.of(Code.SHORT_READ, disk=self.name))
            yield offset, buffer[:]

"""Creating, attaching and deleting the namespaces of an NVMe drive."""

from collections.abc import Iterable
import dataclasses
import math

from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import inspection
from nova_plugin.one_time_use.cleaners import nvme_cli
from nova_plugin.one_time_use.cleaners import nvme_pages
from nova_plugin.one_time_use.cleaners import users
from nova_plugin.one_time_use.cleaners.nvme_cli import Status
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason

#: A drive's namespaces, by identifier.
Layout = dict[int, nvme_pages.Namespace]

# Drives use each of these for a size that is too large or not round enough.
_SIZE_REFUSALS = (
    Status.INSUFFICIENT_CAPACITY,
    Status.INVALID_FIELD,
    Status.INVALID_FORMAT,
)
_SMALLEST_STEP = 1 << 20
_SECTOR = 512


def sizes_to_try(room: int, block_size: int, granularity: int) -> list[int]:
    """Return the sizes of a namespace for this room, the largest first.

    No field tells which sizes a drive accepts. It may keep a part of the room
    for itself, want a round size, or have the room in several pieces.
    """
    unit = math.lcm(block_size, granularity)
    sizes = {room}
    step = _SMALLEST_STEP
    while step <= room:
        rounded = room - room % step
        sizes |= {rounded, rounded - step, step}
        step *= 2
    sizes = {size - size % unit for size in sizes}
    # The granularity is only advice, so the whole room is worth a try.
    sizes.add(room - room % block_size)
    return sorted(sizes - {0}, reverse=True)


class _NoFreeIdentifier(Exception):
    """The drive has as many namespaces as it can."""


@dataclasses.dataclass(frozen=True)
class Namespaces:
    controller: nvme_cli.Controller
    identity: nvme_pages.Identity

    def read(self) -> Layout:
        """Return every namespace, including those that are detached."""
        attached = self.controller.namespace_ids()
        return {
            nsid: self.controller.namespace(nsid, nsid in attached)
            for nsid in sorted(self._allocated() | attached)
        }

    def unallocated(self, layout: Layout) -> int:
        """Return the bytes that are in none of the drive's namespaces."""
        identity = self.controller.identify()
        if not identity.capacity:
            return identity.unallocated
        # Some drives report room that their namespaces plainly take up.
        taken = sum(
            namespace.capacity * namespace.format.block_size
            for namespace in layout.values()
        )
        return max(0, min(identity.unallocated, identity.capacity - taken))

    def fill(self, lba_format: nvme_pages.Format) -> bool:
        """Create namespaces in all the room where the drive allows them.

        :returns: False if it ran out of namespaces rather than of room.
        """
        layout = self.read()
        limit = min(self.identity.max_namespaces, nvme_cli.LIST_LENGTH - 1)
        while room := self.unallocated(layout):
            if len(layout) >= limit:
                return False
            blocks = room // lba_format.block_size
            wanted = nvme_pages.Namespace(blocks, blocks, lba_format)
            try:
                if not self._create(wanted):
                    break
            except _NoFreeIdentifier:
                return False
            created = self._allocated() - set(layout)
            if not created:
                raise base.Failed(Reason.of(Code.NAMESPACES_MISSING))
            for nsid in created:
                layout[nsid] = self.controller.namespace(nsid, attached=False)
        return True

    def create(self, namespace: nvme_pages.Namespace) -> bool:
        """Create a namespace, or else the largest that the drive allows.

        :returns: False if the drive allows none.
        """
        try:
            return self._create(namespace)
        except _NoFreeIdentifier:
            return False

    def attach_all(self) -> None:
        if not self.identity.manages_namespaces:
            return
        detached = self._allocated() - self.controller.namespace_ids()
        for nsid in sorted(detached):
            self.controller.attach(nsid, self.identity.controller_id)

    def delete(self, nsids: Iterable[int]) -> None:
        attached = self.controller.namespace_ids()
        for nsid in sorted(nsids):
            if nsid in attached:
                self.controller.detach(nsid, self.identity.controller_id)
            self.controller.delete(nsid)
        # A new namespace may get the identifier of one of these, so the kernel
        # has to forget their disks first.
        self.await_disks(
            {
                nsid: self.controller.namespace(nsid, attached=True)
                for nsid in self.controller.namespace_ids()
            }
        )

    def await_disks(self, layout: Layout) -> dict[int, str]:
        """Return the names of the disks, once the kernel has just these."""

        def caught_up() -> bool:
            # The kernel scans in the background. If a namespace has new
            # identifiers, one scan removes its disk and the next adds it.
            self.controller.rescan()
            names.clear()
            for name, folder in job.function.disks().items():
                nsid = int(sysfs.read(folder / 'nsid') or 0)
                size = int(sysfs.read(folder / 'size') or 0) * _SECTOR
                # A format that the kernel cannot read has the size 0.
                if nsid not in layout or size not in (0, layout[nsid].size):
                    return False
                if (users.DEV / name).exists():
                    names[nsid] = name
            return len(names) == len(layout)

        job = self.controller.job
        names: dict[int, str] = {}
        if not job.wait_for(caught_up, inspection.KERNEL_TIMEOUT):
            raise base.Failed(Reason.of(Code.NAMESPACES_MISSING))
        return names

    def _allocated(self) -> set[int]:
        if not self.identity.manages_namespaces:
            return set()
        return self.controller.namespace_ids(detached_too=True)

    def _create(self, namespace: nvme_pages.Namespace) -> bool:
        block_size = namespace.format.block_size
        granularity = 1
        if self.identity.reports_granularity:
            granularity = self.controller.granularity(namespace.format)
        for size in sizes_to_try(namespace.size, block_size, granularity):
            try:
                self.controller.create(namespace.resized(size))
            except nvme_cli.Refused as exc:
                if exc.status == Status.NO_FREE_IDENTIFIER:
                    raise _NoFreeIdentifier from exc
                if exc.status not in _SIZE_REFUSALS:
                    raise
            else:
                return True
        return False

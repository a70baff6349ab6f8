"""Erasing all of an NVMe drive by one method, and verifying the erase."""

from collections.abc import Iterator
import contextlib
import enum

from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import disks
from nova_plugin.one_time_use.cleaners import nvme_cli
from nova_plugin.one_time_use.cleaners import nvme_layout
from nova_plugin.one_time_use.cleaners import nvme_namespaces
from nova_plugin.one_time_use.cleaners import nvme_pages
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason

# A drive as shipped may have this much outside its only possible namespace.
# For more, the cleaner replaces the namespaces in order to reach it.
_NEGLIGIBLE_BYTES = 32 << 20
# A drive is not erased if more than this share of it could not be reached.
_UNCOVERED_SHARE = 0.001


class Method(enum.StrEnum):
    """The ways to erase, the strongest first."""

    CRYPTO_SANITIZE = 'crypto-sanitize'
    BLOCK_SANITIZE = 'block-sanitize'
    SECURE_FORMAT = 'secure-format'
    WRITE_ZEROES = 'write-zeroes'


_SANITIZE_ACTIONS = {Method.CRYPTO_SANITIZE: 4, Method.BLOCK_SANITIZE: 2}


class Eraser:
    def __init__(
        self,
        controller: nvme_cli.Controller,
        identity: nvme_pages.Identity,
        method: Method,
    ) -> None:
        self._job = controller.job
        self._controller = controller
        self._identity = identity
        self._method = method
        self._namespaces = nvme_namespaces.Namespaces(controller, identity)

    def erase(self) -> None:
        """Erase the drive, and note that in the job as soon as it is so."""
        is_sanitize = self._method in _SANITIZE_ACTIONS
        if self._identity.has_sanitize:
            # A tenant may have left a sanitize running, or failed.
            state = self._controller.await_sanitize().state
            if is_sanitize and state == nvme_pages.SanitizeState.FAILED:
                # The drive refuses other commands until one has succeeded.
                self._sanitize()
        with nvme_layout.preserved(self._namespaces):
            if is_sanitize:
                self._erase_whole_drive()
            else:
                self._erase_through_namespaces()
            self._job.erased = self._job.verified = True
            self._job.methods.append(f'nvme {self._method}')

    def _erase_whole_drive(self) -> None:
        if self._identity.manages_namespaces and not self._namespaces.read():
            self._namespaces.fill(self._controller.plain_format())
        self._erase_and_verify()
        self._job.uncovered_bytes = 0

    def _erase_through_namespaces(self) -> None:
        """Erase the namespaces, and the room where deleted ones were."""
        found = self._namespaces.read()
        if not self._identity.manages_namespaces:
            self._note_coverage(self._erase_and_verify())
            self._check_coverage(found)
            return
        # Some drives insist on one format for all namespaces.
        lba_format = (
            found[min(found)].format
            if found
            else self._controller.plain_format()
        )
        had_enough_identifiers = self._namespaces.fill(lba_format)
        layout = self._erase_and_verify()
        uncovered = self._note_coverage(layout)
        # Other namespaces cannot reach room that the drive gives to none.
        reachable = (
            self._padding(layout) if had_enough_identifiers else uncovered
        )
        if reachable > min(_NEGLIGIBLE_BYTES, self._tolerance(layout)):
            self._namespaces.delete(layout)
            self._namespaces.fill(lba_format)
            layout = self._erase_and_verify()
            self._note_coverage(layout)
        self._check_coverage(layout)

    def _note_coverage(self, erased: nvme_namespaces.Layout) -> int:
        uncovered = self._namespaces.unallocated(erased)
        uncovered += self._padding(erased)
        # What either of two passes has reached is erased.
        if self._job.uncovered_bytes is not None:
            uncovered = min(uncovered, self._job.uncovered_bytes)
        self._job.uncovered_bytes = uncovered
        return uncovered

    def _check_coverage(self, layout: nvme_namespaces.Layout) -> None:
        if (self._job.uncovered_bytes or 0) > self._tolerance(layout):
            raise base.Unfit(
                Reason.of(
                    Code.CAPACITY_UNCOVERED,
                    uncovered=self._job.uncovered_bytes,
                    total=self._capacity(layout),
                )
            )

    def _padding(self, layout: nvme_namespaces.Layout) -> int:
        # A format erases all that a namespace takes up; writes do not.
        if self._method is not Method.WRITE_ZEROES:
            return 0
        return sum(namespace.padding for namespace in layout.values())

    def _capacity(self, layout: nvme_namespaces.Layout) -> int:
        return self._identity.capacity or (
            sum(namespace.size for namespace in layout.values())
            + self._namespaces.unallocated(layout)
        )

    def _tolerance(self, layout: nvme_namespaces.Layout) -> int:
        return int(self._capacity(layout) * _UNCOVERED_SHARE)

    def _erase_and_verify(self) -> nvme_namespaces.Layout:
        """Erase every namespace, even one that a tenant has detached."""
        self._namespaces.attach_all()
        layout = self._namespaces.read()
        if not layout:
            raise base.Unfit(Reason.of(Code.NO_NAMESPACE))
        with self._open(layout) as opened:
            marks = {nsid: disk.mark() for nsid, disk in opened.items()}
            if self._method is Method.WRITE_ZEROES:
                for disk in opened.values():
                    disk.write_zeroes(self._job)
            elif self._method is Method.SECURE_FORMAT:
                self._format(layout)
            else:
                self._sanitize()
        # An erase can renew a namespace's identifiers, and so its disk.
        with self._open(self._namespaces.read()) as opened:
            if set(opened) != set(marks):
                raise base.Failed(Reason.of(Code.NAMESPACES_MISSING))
            for nsid, disk in opened.items():
                disk.verify(marks[nsid], self._method is Method.WRITE_ZEROES)
                disk.forget_partitions()
        return layout

    @contextlib.contextmanager
    def _open(
        self, layout: nvme_namespaces.Layout
    ) -> Iterator[dict[int, disks.Disk]]:
        names = self._namespaces.await_disks(layout)
        with contextlib.ExitStack() as stack:
            yield {
                nsid: stack.enter_context(disks.Disk.open(names[nsid]))
                for nsid in sorted(names)
            }

    def _format(self, layout: nvme_namespaces.Layout) -> None:
        if self._identity.formats_all_namespaces:
            layout = {nvme_cli.ALL_NAMESPACES: layout[min(layout)]}
        for nsid, namespace in layout.items():
            self._controller.format(
                nsid, namespace.format, self._identity.has_crypto_format
            )

    def _sanitize(self) -> None:
        action = _SANITIZE_ACTIONS[self._method]
        self._controller.start_sanitize(action)
        log = self._controller.await_sanitize()
        if log.action != action:
            raise base.Failed(Reason.of(Code.SANITIZE_NOT_LOGGED))
        if not log.has_succeeded:
            raise base.Failed(
                Reason.of(Code.SANITIZE_FAILED, status=log.state)
            )

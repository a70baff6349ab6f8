"""Putting a drive's namespaces back as they were before its erase.

The layout is written to a file before it is changed. So if the cleaner is
killed, the next attempt still knows which namespaces are only temporary.
"""

from collections.abc import Iterator
import contextlib
import dataclasses
import json
import os
import pathlib
import tempfile

from oslo_log import log as logging

from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import inspection
from nova_plugin.one_time_use.cleaners import nvme_cli
from nova_plugin.one_time_use.cleaners import nvme_namespaces
from nova_plugin.one_time_use.cleaners import nvme_pages
from nova_plugin.one_time_use.cleaners.nvme_cli import Status
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason

LOG = logging.getLogger(__name__)

# A drive goes on with an erase that the cleaner has stopped waiting for.
_BUSY = (
    Status.FORMAT_IN_PROGRESS,
    Status.NAMESPACE_NOT_READY,
    Status.SANITIZE_IN_PROGRESS,
)


class _Replaced(base.Failed):
    """Another drive has come to the address."""


@contextlib.contextmanager
def preserved(namespaces: nvme_namespaces.Namespaces) -> Iterator[None]:
    """Undo any change to the namespaces, however the erase ends.

    After a success, a drive that had no namespace keeps its largest new one.
    """
    job, identity = namespaces.controller.job, namespaces.identity
    if not identity.manages_namespaces:
        yield
        return
    journal = _Journal(job, identity.serial)
    layout = journal.read()
    if layout is None:
        layout = namespaces.read()
        journal.write(layout)
    try:
        yield
    except Exception:
        try:
            _restore(job, identity, layout, keep_one=False)
        except (base.Failed, OSError) as exc:
            LOG.warning(
                'Drive %s may have a temporary namespace until it is cleaned '
                'again: %s',
                job.device.address,
                exc,
            )
        else:
            journal.remove()
        raise
    try:
        _restore(job, identity, layout, keep_one=True)
    except _Replaced:
        # It may be the other drive that was found to have no marks.
        job.erased = job.verified = False
        raise
    except base.Failed as exc:
        raise base.Failed(
            Reason.of(Code.LAYOUT_NOT_RESTORED, cause=exc.reason)
        ) from exc
    journal.remove()


def _restore(
    job: base.Job,
    identity: nvme_pages.Identity,
    layout: nvme_namespaces.Layout,
    keep_one: bool,
) -> None:
    job = job.overtime()

    def attempt() -> bool:
        # The kernel resets a controller whose command has timed out.
        name = inspection.await_controller(job).name
        controller = nvme_cli.Controller(job, name)
        # The erase may have failed because the drive was being replaced.
        if (serial := controller.identify().serial) != identity.serial:
            raise _Replaced(
                Reason.of(
                    Code.WRONG_SERIAL, found=serial, expected=identity.serial
                )
            )
        namespaces = nvme_namespaces.Namespaces(controller, identity)
        try:
            _change_to(namespaces, layout, keep_one)
        except nvme_cli.Refused as exc:
            if exc.status not in _BUSY:
                raise
            return False
        return True

    job.wait_for(attempt)


def _change_to(
    namespaces: nvme_namespaces.Namespaces,
    layout: nvme_namespaces.Layout,
    keep_one: bool,
) -> None:
    current = namespaces.read()
    if keep_one and current and not layout:
        largest = max(current, key=lambda nsid: current[nsid].size)
        layout = {largest: current[largest]}
    if current == layout:
        return
    kept = {nsid for nsid in current if current[nsid] == layout.get(nsid)}
    namespaces.delete(set(current) - kept)
    for nsid in sorted(set(layout) - kept):
        if not namespaces.create(layout[nsid]):
            raise base.Failed(
                Reason.of(Code.LAYOUT_NOT_RESTORED, size=layout[nsid].size)
            )
    namespaces.attach_all()
    namespaces.await_disks(namespaces.read())


class _Journal:
    """The file with the layout that a drive had when its clean began."""

    def __init__(self, job: base.Job, serial: str) -> None:
        self._path: pathlib.Path | None = None
        if job.folder:
            self._path = job.folder / f'{job.device.address}.layout'
        # The revision changes if the drive is released and used again.
        self._owner = [serial, job.device.id, job.device.revision]

    def read(self) -> nvme_namespaces.Layout | None:
        if not self._path:
            return None
        try:
            stored = json.loads(self._path.read_text())
            if stored['owner'] != self._owner:
                return None
            return {
                int(nsid): nvme_pages.Namespace(
                    values['blocks'],
                    values['capacity'],
                    nvme_pages.Format(**values['format']),
                    values['shared'],
                )
                for nsid, values in stored['namespaces'].items()
            }
        except FileNotFoundError:
            return None
        except (AttributeError, KeyError, TypeError, ValueError):
            LOG.warning('%s is damaged, and is ignored.', self._path)
            return None

    def write(self, layout: nvme_namespaces.Layout) -> None:
        if not self._path:
            return
        namespaces = {
            nsid: dataclasses.asdict(namespace)
            for nsid, namespace in layout.items()
        }
        # The folder is not root's, so no name in it is opened for writing.
        with tempfile.NamedTemporaryFile(
            'w', dir=self._path.parent, delete=False
        ) as file:
            try:
                json.dump(
                    {'owner': self._owner, 'namespaces': namespaces}, file
                )
                file.flush()
                os.fsync(file.fileno())
                os.replace(file.name, self._path)
            except OSError:
                os.unlink(file.name)
                raise

    def remove(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)

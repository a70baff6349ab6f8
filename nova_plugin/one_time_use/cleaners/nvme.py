"""The ``nvme`` cleaner: the strongest erase that a drive has, verified."""

from collections.abc import Callable, Iterator
import contextlib
import enum
import shutil
import time
from typing import Any, TypeVar

from oslo_config import cfg

from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import binding
from nova_plugin.one_time_use.cleaners import disks
from nova_plugin.one_time_use.cleaners import nvme_cli
from nova_plugin.one_time_use.cleaners import users
from nova_plugin.one_time_use.cleaners.nvme_cli import Sanitize

_Found = TypeVar('_Found')

# The seconds that the kernel gets to show a controller or a namespace.
_KERNEL_PATIENCE = 60
_INTERVAL = 0.5


class Method(enum.StrEnum):
    """The ways to erase, the strongest first."""

    CRYPTO_SANITIZE = 'crypto-sanitize'
    BLOCK_SANITIZE = 'block-sanitize'
    SECURE_FORMAT = 'secure-format'
    WRITE_ZEROES = 'write-zeroes'


_SANITIZE_ACTIONS = {Method.CRYPTO_SANITIZE: 4, Method.BLOCK_SANITIZE: 2}


def choose(identity: nvme_cli.Identity, minimum: Method) -> Method:
    abilities = {
        Method.CRYPTO_SANITIZE: identity.has_crypto_sanitize,
        Method.BLOCK_SANITIZE: identity.has_block_sanitize,
        Method.SECURE_FORMAT: identity.has_format,
        Method.WRITE_ZEROES: identity.has_write_zeroes,
    }
    for method in Method:
        if abilities[method]:
            return method
        if method is minimum:
            break
    raise base.Unfit(f'It has no method as strong as {minimum}.')


class NvmeCleaner(base.Cleaner):
    OPTIONS = [
        cfg.StrOpt(
            'nvme_minimum_method',
            default=Method.WRITE_ZEROES.value,
            choices=[x.value for x in Method],
            help=(
                'For the nvme cleaner: the weakest erase that will do. A '
                'drive that has only weaker ones is quarantined.'
            ),
        ),
        cfg.IntOpt(
            'nvme_wear_limit',
            default=90,
            min=0,
            max=255,
            help=(
                'For the nvme cleaner: a drive that has used more than this '
                'percentage of its endurance is erased and quarantined.'
            ),
        ),
    ]

    def __init__(self, options: Any) -> None:
        super().__init__(options)
        self._minimum = Method(options.nvme_minimum_method)
        self._wear_limit = options.nvme_wear_limit
        if not shutil.which(nvme_cli.PROGRAM, path=base.PATH):
            raise ValueError('nvme-cli is not installed')

    def clean(self, job: base.Job) -> None:
        if not job.function.is_nvme:
            raise base.Unfit('It is not an NVMe controller.')
        with binding.bound_to(job, 'nvme'):
            drive = _Drive(job)
            method = choose(drive.identity, self._minimum)
            try:
                drive.erase(method)
            except (base.Failed, OSError):
                # A failing drive is the better explanation, if it is one.
                with contextlib.suppress(_NoHealth):
                    self._check_health(drive)
                raise
            job.methods.append(f'nvme {method}')
            self._check_health(drive)

    def _check_health(self, drive: '_Drive') -> None:
        try:
            health = drive.controller.health()
        except base.Failed as exc:
            raise _NoHealth(*exc.args) from exc
        if health.critical_warning:
            raise base.Unfit(
                f'It has the critical warning {health.critical_warning:#04x}.'
            )
        if health.percent_used > self._wear_limit:
            raise base.Unfit(
                f'It has used {health.percent_used}% of its endurance, and '
                f'the limit is {self._wear_limit}%.'
            )


class _NoHealth(base.Failed):
    """The drive's health could not be read."""


class _Drive:
    """A controller that is the one in the ledger, and is alone on a drive."""

    def __init__(self, job: base.Job) -> None:
        self._job = job
        name = self._await('its controller', self._live_controller)
        self.controller = nvme_cli.Controller(job, name)
        self.identity = self.controller.identify()
        # The ledger takes this, so that an operator can have a new drive
        # cleaned even if the compute service never sees its serial.
        job.serial = self.identity.serial or None
        if job.device.serial not in (None, self.identity.serial):
            raise base.Unfit(
                f'Its serial is {self.identity.serial}, and the ledger has '
                f'{job.device.serial}. It was not erased.'
            )
        self._check_alone()

    def _check_alone(self) -> None:
        if not self.identity.may_have_siblings:
            return
        try:
            found = self.controller.controllers()
        except base.Failed as exc:
            self._job.remaining()
            raise base.Unfit(
                f'It was not erased, because its subsystem may have another '
                f'controller: {exc}'
            ) from exc
        if found != {self.identity.controller_id}:
            raise base.Unfit(
                'It was not erased, because its subsystem has another '
                "controller, which may be another tenant's."
            )

    def erase(self, method: Method) -> None:
        action = _SANITIZE_ACTIONS.get(method)
        if action and self._await_sanitize()[0] is Sanitize.FAILED:
            # It refuses all else until a sanitize has succeeded.
            self._sanitize(action)
        with self._all_in_view(spare_capacity=not action) as nsids:
            with self._disks(nsids) as opened:
                marks = {x: disk.mark() for x, disk in opened.items()}
                if action:
                    self._sanitize(action)
                for nsid, disk in opened.items():
                    if method is Method.SECURE_FORMAT:
                        self.controller.format(
                            nsid, self.identity.has_crypto_format
                        )
                    elif method is Method.WRITE_ZEROES:
                        disk.write_zeroes(self._job)
            # An erase can renew a namespace's identifiers, and so its disk.
            with self._disks(nsids) as opened:
                for nsid, disk in opened.items():
                    disk.verify(marks[nsid], method is Method.WRITE_ZEROES)
                    disk.forget_partitions()

    @contextlib.contextmanager
    def _all_in_view(self, spare_capacity: bool) -> Iterator[set[int]]:
        """Attach what the tenant hid, and yield every namespace.

        :param spare_capacity: Also cover what is in no namespace, where the
            data of a deleted one may be.
        """
        controller = self.controller
        attached = controller.namespaces()
        nsids, temporary = set(attached), None
        if self.identity.manages_namespaces:
            nsids |= controller.namespaces(detached_too=True)
            if self.identity.unallocated and (spare_capacity or not nsids):
                new = controller.create_namespace(self.identity.unallocated)
                # A drive that had none keeps it, for the next tenant.
                temporary = new if nsids else None
                nsids.add(new)
        if not nsids:
            raise base.Unfit('It has no namespace to verify an erase with.')
        for nsid in sorted(nsids - attached):
            controller.attach(nsid, self.identity.controller_id)
        yield nsids
        if temporary:
            controller.delete_namespace(temporary)
            controller.rescan()

    @contextlib.contextmanager
    def _disks(self, nsids: set[int]) -> Iterator[dict[int, disks.Disk]]:
        def names() -> dict[int, str] | None:
            found = {
                int(sysfs.read(folder / 'nsid') or 0): name
                for name, folder in self._job.function.disks().items()
                if (users.DEV / name).exists()
            }
            return found if nsids <= set(found) else None

        self.controller.rescan()
        found = self._await('all of its namespaces', names)
        with contextlib.ExitStack() as stack:
            yield {
                x: stack.enter_context(disks.Disk.open(found[x]))
                for x in sorted(nsids)
            }

    def _sanitize(self, action: int) -> None:
        self.controller.start_sanitize(action)
        state, logged = self._await_sanitize()
        if logged != action:
            raise base.Failed('Its log tells of another sanitize than ours.')
        if state not in (Sanitize.DONE, Sanitize.DONE_AND_DEALLOCATED):
            raise base.Failed(f'Its sanitize ended with status {state}.')

    def _await_sanitize(self) -> tuple[Sanitize, int]:
        while True:
            status = self.controller.sanitize_status()
            if status[0] is not Sanitize.RUNNING:
                return status
            time.sleep(min(_INTERVAL, self._job.remaining()))

    def _live_controller(self) -> str | None:
        folder = self._job.function.nvme_controller
        if folder and sysfs.read(folder / 'state') == 'live':
            return folder.name
        return None

    def _await(self, what: str, find: Callable[[], _Found | None]) -> _Found:
        end = time.monotonic() + _KERNEL_PATIENCE
        while (found := find()) is None:
            if time.monotonic() > end:
                raise base.Failed(f'The kernel does not show {what}.')
            time.sleep(min(_INTERVAL, self._job.remaining()))
        return found

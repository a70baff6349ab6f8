"""The ``nvme`` cleaner: the strongest erase that a drive has, verified."""

from collections.abc import Callable, Iterator
import contextlib
import enum
import shutil
from typing import Any, TypeVar

from oslo_config import cfg

from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import binding
from nova_plugin.one_time_use.cleaners import disks
from nova_plugin.one_time_use.cleaners import nvme_cli
from nova_plugin.one_time_use.cleaners import users
from nova_plugin.one_time_use.cleaners.nvme_cli import Sanitize
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason

_Found = TypeVar('_Found')

# The seconds that the kernel gets to show a controller or a namespace.
_KERNEL_TIMEOUT = 60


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
    raise base.Unfit(Reason.of(Code.NO_STRONG_METHOD, minimum=minimum))


class NvmeCleaner(base.Cleaner):
    VERIFIES = True
    OPTIONS = [
        cfg.StrOpt(
            'nvme_minimum_method',
            default=Method.WRITE_ZEROES.value,
            choices=[method.value for method in Method],
            help=(
                'For the nvme cleaner: the weakest erase that is accepted. A '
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
            raise base.Unfit(Reason.of(Code.NOT_NVME))
        with binding.bound_to(job, 'nvme'):
            drive = _Drive(job)
            method = choose(drive.identity, self._minimum)
            try:
                drive.erase(method)
            except (base.Failed, OSError):
                # If the drive reports bad health, that is the better reason.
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
                Reason.of(
                    Code.CRITICAL_WARNING, warning=health.critical_warning
                )
            )
        if health.percent_used > self._wear_limit:
            raise base.Unfit(
                Reason.of(
                    Code.WORN_OUT,
                    percent=health.percent_used,
                    limit=self._wear_limit,
                )
            )


class _NoHealth(base.Failed):
    """The drive's health could not be read."""


class _Drive:
    """The drive that the ledger names, checked to have only one controller."""

    def __init__(self, job: base.Job) -> None:
        self._job = job
        folder = self._await(
            Code.CONTROLLER_MISSING, lambda: job.function.live_controller
        )
        self.controller = nvme_cli.Controller(job, folder.name)
        self.identity = self.controller.identify()
        # The ledger records this serial, so that an operator can have a new
        # drive cleaned even if the compute service never sees its serial.
        job.serial = sysfs.valid_serial(self.identity.serial)
        if job.device.serial not in (None, self.identity.serial):
            raise base.Unfit(
                Reason.of(
                    Code.WRONG_SERIAL,
                    found=self.identity.serial,
                    expected=job.device.serial,
                )
            )
        self._check_only_controller()

    def _check_only_controller(self) -> None:
        if not self.identity.may_share_subsystem:
            return
        try:
            found = self.controller.controllers()
        except base.Failed as exc:
            self._job.remaining()
            raise base.Unfit(
                Reason.of(Code.SHARED_SUBSYSTEM, cause=exc.reason)
            ) from exc
        if found != {self.identity.controller_id}:
            raise base.Unfit(Reason.of(Code.SHARED_SUBSYSTEM))

    def erase(self, method: Method) -> None:
        action = _SANITIZE_ACTIONS.get(method)
        if action and self._await_sanitize()[0] is Sanitize.FAILED:
            # The drive refuses other commands until a sanitize has succeeded.
            self._sanitize(action)
        with self._all_namespaces_attached(spare_capacity=not action) as nsids:
            with self._disks(nsids) as opened:
                marks = {nsid: disk.mark() for nsid, disk in opened.items()}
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
    def _all_namespaces_attached(
        self, spare_capacity: bool
    ) -> Iterator[set[int]]:
        """Attach the namespaces that a tenant detached, and yield them all.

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
            raise base.Unfit(Reason.of(Code.NO_NAMESPACE))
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
        found = self._await(Code.NAMESPACES_MISSING, names)
        with contextlib.ExitStack() as stack:
            yield {
                nsid: stack.enter_context(disks.Disk.open(found[nsid]))
                for nsid in sorted(nsids)
            }

    def _sanitize(self, action: int) -> None:
        self.controller.start_sanitize(action)
        state, logged = self._await_sanitize()
        if logged != action:
            raise base.Failed(Reason.of(Code.SANITIZE_NOT_LOGGED))
        if state not in (Sanitize.DONE, Sanitize.DONE_AND_DEALLOCATED):
            raise base.Failed(
                Reason.of(Code.SANITIZE_FAILED, status=state.value)
            )

    def _await_sanitize(self) -> tuple[Sanitize, int]:
        def ended() -> tuple[Sanitize, int] | None:
            state, action = self.controller.sanitize_status()
            return None if state is Sanitize.RUNNING else (state, action)

        status = self._job.wait_for(ended)
        assert status, 'only the time limit ends the wait, and that raises'
        return status

    def _await(
        self, failure: Code, find: Callable[[], _Found | None]
    ) -> _Found:
        if found := self._job.wait_for(find, _KERNEL_TIMEOUT):
            return found
        raise base.Failed(Reason.of(failure))

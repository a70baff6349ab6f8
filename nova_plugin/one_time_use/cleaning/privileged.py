"""The cleaner's privileged process, which alone touches devices.

A call passes it only facts about devices. It takes the programs to run from
the configuration, which was read before the service gave up root.
"""

from collections.abc import Callable, Sequence
import dataclasses
import json
import time
from typing import Any

from oslo_config import cfg
from oslo_log import log as logging
from oslo_privsep import capabilities
from oslo_privsep import priv_context

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import users
from nova_plugin.one_time_use.cleaning import erasure
from nova_plugin.one_time_use.cleaning import profiles
from nova_plugin.one_time_use.cleaning import readings
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.store import serialization
from nova_plugin.one_time_use.store.ledger import Ledger
from nova_plugin.one_time_use.transitions import State

LOG = logging.getLogger(__name__)

CONTEXT = priv_context.PrivContext(
    __name__,
    cfg_section='outfitter_privileged',
    capabilities=[capabilities.CAP_DAC_OVERRIDE, capabilities.CAP_SYS_ADMIN],
)


class Gone(Exception):
    """The privileged process has ended, perhaps in the middle of a clean."""


@dataclasses.dataclass(frozen=True)
class Setup:
    host: str
    ledger: Ledger
    profiles: Sequence[profiles.Profile]


@dataclasses.dataclass(frozen=True)
class Outcome:
    result: records.Result
    reason: Reason | None = None
    method: str | None = None
    serial: str | None = None
    #: The device's inode in sysfs, which changes if a cleaner rescans it.
    inode: int | None = None
    erased: bool = False
    verified: bool = False
    uncovered_bytes: int | None = None
    #: What a drive said before the first cleaner, and after the last.
    drive_at_start: records.Drive | None = None
    drive: records.Drive | None = None


@dataclasses.dataclass(frozen=True)
class Inspection:
    drive: records.Drive | None
    #: Why the drive could not be read.
    failure: Reason | None
    serial: str | None
    #: How the host is using a drive that is not as its baseline says.
    host_use: Reason | None


# The process inherits this as it is forked.
_setup: Setup | None = None


def configure(setup: Setup) -> None:
    global _setup
    _setup = setup


def start(workers: int) -> None:
    """Fork the process. Call this as root, before any thread is started."""
    cfg.CONF.set_default('thread_pool_size', workers, CONTEXT.cfg_section)
    CONTEXT.start(priv_context.Method.FORK)


def check_running() -> None:
    # oslo.privsep would try to start another, through sudo.
    channel = CONTEXT.channel
    if CONTEXT.client_mode and not (channel and channel.running):
        raise Gone('The privileged process has ended.')


def clean(
    device: records.Device,
    known: Sequence[records.Device] = (),
    dry_run: bool = False,
) -> Outcome:
    """Run a device's cleaners or, in a dry run, only the checks.

    :param known: The ledger's records, which have the serials of the drives
        that are in guests.
    """
    serials = {
        other.address: other.serial
        for other in known
        if other.present and other.serial
    }
    answer = _call(_clean, serialization.dump(device), serials, dry_run)
    return Outcome(
        records.Result(answer['result']),
        serialization.reason_from(answer),
        answer['method'],
        answer['serial'],
        answer['inode'],
        answer['erased'],
        answer['verified'],
        answer['uncovered_bytes'],
        serialization.drive_from(answer['drive_at_start']),
        serialization.drive_from(answer['drive']),
    )


def inspect(
    device: records.Device, other_ports: Sequence[records.Device]
) -> Inspection:
    """Read an idle drive. Only one that is withheld for it is rebound."""
    addresses = [port.address for port in other_ports if port.present]
    answer = _call(_inspect, serialization.dump(device), addresses)
    return Inspection(
        serialization.drive_from(answer['drive']),
        serialization.reason_from(answer['failure']),
        answer['serial'],
        serialization.reason_from(answer['host_use']),
    )


def _call(entrypoint: Callable[..., str], *args: object) -> Any:
    check_running()
    try:
        return json.loads(entrypoint(*args))
    except OSError as exc:
        raise Gone(f'The privileged process has ended: {exc}') from exc


@CONTEXT.entrypoint
def _clean(record: str, serials: dict[str, str], dry_run: bool) -> str:
    """Take a device and return an outcome, both as JSON."""
    assert _setup
    device = serialization.load_device(record)
    job = base.Job(
        device,
        _setup.host,
        deadline=0,
        folder=_setup.ledger.folder,
        serials=serials,
    )
    read = readings.Readings(job)
    result, reason = records.Result.SUCCEEDED, None
    try:
        _run(_setup, job, read, dry_run)
    except base.Unfit as exc:
        result, reason = records.Result.QUARANTINED, exc.reason
    except Exception as exc:
        result, reason = records.Result.FAILED, _reason_for(exc, device)
    return json.dumps(
        {
            'result': result,
            **serialization.reason_values(reason),
            'method': ', '.join(job.methods) or None,
            'serial': job.serial,
            'inode': job.function.inode,
            'erased': job.erased,
            'verified': job.erased and job.verified,
            'uncovered_bytes': job.uncovered_bytes,
            'drive_at_start': _drive_values(read.at_start),
            'drive': _drive_values(read.at_end),
        }
    )


@CONTEXT.entrypoint
def _inspect(record: str, other_ports: Sequence[str]) -> str:
    """Take a device and return an inspection, both as JSON."""
    assert _setup
    device = serialization.load_device(record)
    job = base.Job(device, _setup.host, deadline=0)
    drive = failure = host_use = None
    try:
        _check_identity(job.function, device)
        drive = readings.of_idle_drive(job)
    except Exception as exc:
        failure = _reason_for(exc, device)
    before = device.baseline and device.baseline.drive.counters
    if (drive and before and drive.counters != before) or (
        not drive and device.state is State.CHECKING
    ):
        host_use = readings.host_use([device.address, *other_ports])
    return json.dumps(
        {
            'drive': _drive_values(drive),
            'failure': serialization.reason_values(failure),
            'serial': job.serial if drive else None,
            'host_use': serialization.reason_values(host_use),
        }
    )


def _drive_values(drive: records.Drive | None) -> dict[str, Any] | None:
    return dataclasses.asdict(drive) if drive else None


def _reason_for(error: Exception, device: records.Device) -> Reason:
    if isinstance(error, base.Failed):
        return error.reason
    if isinstance(error, OSError):
        return Reason.of(Code.OS_ERROR, error=str(error))
    LOG.error(
        'A cleaner of device %s has crashed.', device.address, exc_info=error
    )
    return Reason.of(Code.CLEANER_CRASHED, error=repr(error))


def _run(
    setup: Setup, job: base.Job, read: readings.Readings, dry_run: bool
) -> None:
    function = job.function
    profile = profiles.choose(setup.profiles, job.device)
    assert profile
    _check_identity(function, job.device)
    erasure.check_profile(function, profile)
    users.check_unused(function)
    if dry_run:
        return
    with setup.ledger.working(function.address) as work_lock:
        job.inherited = [work_lock]
        with read.around_clean():
            job.deadline = time.monotonic() + profile.timeout
            _run_cleaners(job, profile)


def _run_cleaners(job: base.Job, profile: profiles.Profile) -> None:
    erasing = [
        name for name, cleaner in profile.cleaners.items() if cleaner.ERASES
    ]
    with erasure.verified(job, profile):
        for name, cleaner in profile.cleaners.items():
            try:
                job.remaining()
                users.check_unused(job.function)
                cleaner.clean(job)
            except base.TimedOut:
                raise base.Failed(
                    Reason.of(
                        Code.TIMED_OUT, seconds=profile.timeout, cleaner=name
                    )
                ) from None
            if erasing and name == erasing[-1]:
                job.erased = True
        try:
            _check_identity(job.function, job.device)
        except base.Failed:
            # The device was replaced, so it may be another that was erased.
            job.erased = False
            raise


def _check_identity(function: sysfs.Function, device: records.Device) -> None:
    """Raise Failed if another device has come to the address.

    The ledger's addresses are only as recent as the compute service's scan.
    """
    if (model := function.model) != device.model:
        raise base.Failed(
            Reason.of(Code.WRONG_MODEL, found=model, expected=device.model)
        )
    serial = function.nvme_serial
    if serial and device.serial not in (None, serial):
        raise base.Failed(
            Reason.of(Code.WRONG_SERIAL, found=serial, expected=device.serial)
        )

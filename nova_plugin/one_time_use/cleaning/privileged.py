"""The cleaner's privileged process, which alone touches devices.

A call passes it a device and nothing else. It takes the programs to run from
the configuration, which was read before the service gave up root.
"""

from collections.abc import Sequence
import dataclasses
import json
import time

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
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.store import serialization
from nova_plugin.one_time_use.store.ledger import Ledger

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


def clean(device: records.Device, dry_run: bool = False) -> Outcome:
    """Run a device's cleaners or, in a dry run, only the checks."""
    check_running()
    try:
        answer = json.loads(_clean(serialization.dump(device), dry_run))
    except OSError as exc:
        raise Gone(f'The privileged process has ended: {exc}') from exc
    return Outcome(
        records.Result(answer['result']),
        serialization.reason_from(answer),
        answer['method'],
        answer['serial'],
        answer['inode'],
        answer['erased'],
        answer['verified'],
        answer['uncovered_bytes'],
    )


@CONTEXT.entrypoint
def _clean(record: str, dry_run: bool) -> str:
    """Take a device and return an outcome, both as JSON."""
    assert _setup
    device = serialization.load_device(record)
    job = base.Job(device, _setup.host, deadline=0)
    result, reason = records.Result.FAILED, None
    try:
        _run(_setup, job, dry_run)
    except base.Unfit as exc:
        result, reason = records.Result.QUARANTINED, exc.reason
    except base.Failed as exc:
        reason = exc.reason
    except OSError as exc:
        reason = Reason.of(Code.OS_ERROR, error=str(exc))
    except Exception as exc:
        LOG.exception('A cleaner of device %s has crashed.', device.address)
        reason = Reason.of(Code.CLEANER_CRASHED, error=repr(exc))
    else:
        result = records.Result.SUCCEEDED
    return json.dumps(
        {
            'result': result,
            **serialization.reason_values(reason),
            'method': ', '.join(job.methods) or None,
            'serial': job.serial,
            'inode': job.function.inode,
            'erased': job.erased,
            'verified': job.verified,
            'uncovered_bytes': job.uncovered_bytes,
        }
    )


def _run(setup: Setup, job: base.Job, dry_run: bool) -> None:
    function = job.function
    profile = profiles.choose(setup.profiles, job.device)
    assert profile
    job.deadline = time.monotonic() + profile.timeout
    _check_identity(function, job.device)
    erasure.check_profile(function, profile)
    users.check_unused(function)
    if dry_run:
        return
    with (
        setup.ledger.working(function.address) as work_lock,
        erasure.verified(job, profile),
    ):
        job.inherited = [work_lock]
        for name, cleaner in profile.cleaners.items():
            try:
                job.remaining()
                users.check_unused(function)
                cleaner.clean(job)
            except base.TimedOut:
                raise base.Failed(
                    Reason.of(
                        Code.TIMED_OUT, seconds=profile.timeout, cleaner=name
                    )
                ) from None
        # The device may have been replaced while it was being cleaned.
        _check_identity(function, job.device)
    job.erased = any(cleaner.ERASES for cleaner in profile.cleaners.values())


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

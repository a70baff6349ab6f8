"""The cleaner's privileged process, which alone touches devices.

It is told a device and nothing else. What to run, it knows from the
configuration that was read before the service gave up root.
"""

from collections.abc import Sequence
import dataclasses
import time
from typing import Any

from oslo_config import cfg
from oslo_log import log as logging
from oslo_privsep import capabilities
from oslo_privsep import priv_context

from nova_plugin.one_time_use import ledger as ledgers
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import users
from nova_plugin.one_time_use.cleaning import profiles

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
    ledger: ledgers.Ledger
    profiles: Sequence[profiles.Profile]


@dataclasses.dataclass(frozen=True)
class Outcome:
    result: records.Result
    reason: str | None = None
    method: str | None = None
    serial: str | None = None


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
        result, *rest = _clean(ledgers.to_text(device), dry_run)
    except OSError as exc:
        raise Gone(f'The privileged process has ended: {exc}') from exc
    return Outcome(records.Result(result), *rest)


@CONTEXT.entrypoint
def _clean(text: str, dry_run: bool) -> Any:
    assert _setup
    device = ledgers.device_from(text)
    job = base.Job(device, _setup.host, deadline=0)
    result, reason = records.Result.SUCCEEDED, None
    try:
        _run(_setup, job, dry_run)
    except base.Unfit as exc:
        result, reason = records.Result.QUARANTINED, str(exc)
    except (base.Failed, OSError) as exc:
        result, reason = records.Result.FAILED, str(exc)
    except Exception as exc:
        LOG.exception('A cleaner of device %s broke.', device.address)
        result, reason = records.Result.FAILED, f'A cleaner broke: {exc!r}'
    return result.value, reason, ', '.join(job.methods) or None, job.serial


def _run(setup: Setup, job: base.Job, dry_run: bool) -> None:
    function = job.function
    profile = profiles.choose(setup.profiles, job.device)
    assert profile
    job.deadline = time.monotonic() + profile.timeout
    _check_identity(function, job.device)
    if dry_run:
        users.check_unused(function)
        return
    with setup.ledger.working(function.address) as mark:
        job.inherited = [mark]
        for name, cleaner in profile.cleaners.items():
            try:
                job.remaining()
                users.check_unused(function)
                cleaner.clean(job)
            except base.TimedOut:
                raise base.Failed(
                    f'The time limit of {profile.timeout} s passed in the '
                    f'{name} cleaner.'
                ) from None


def _check_identity(function: sysfs.Function, device: records.Device) -> None:
    """The ledger's addresses are as old as the compute service's last look."""
    if function.model != device.model:
        raise base.Failed(
            f'The kernel has {function.model or "no device"} at its address, '
            f'and not {device.model}.'
        )
    serial = function.nvme_serial
    if serial and device.serial not in (None, serial):
        raise base.Failed(
            f'The device at its address has the serial {serial}, and not '
            f'{device.serial}.'
        )

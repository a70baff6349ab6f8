"""The ``nvme`` cleaner: the strongest erase that a drive has, verified."""

import contextlib
from typing import Any

from oslo_config import cfg

from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import binding
from nova_plugin.one_time_use.cleaners import inspection
from nova_plugin.one_time_use.cleaners import nvme_cli
from nova_plugin.one_time_use.cleaners import nvme_erase
from nova_plugin.one_time_use.cleaners import nvme_pages
from nova_plugin.one_time_use.cleaners import nvme_subsystem
from nova_plugin.one_time_use.cleaners.nvme_erase import Method
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason


def choose(identity: nvme_pages.Identity, minimum: Method) -> Method:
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
        cfg.BoolOpt(
            'nvme_second_port_unconnected',
            default=False,
            help=(
                'For the nvme cleaner: the second port of these dual-port '
                'drives is wired to no host, as in a single-port slot. '
                'Otherwise a drive that has another controller is quarantined '
                'and not erased. If this is set wrongly, an erase destroys '
                'data that another host is using.'
            ),
        ),
    ]

    def __init__(self, options: Any) -> None:
        super().__init__(options)
        self._minimum = Method(options.nvme_minimum_method)
        self._wear_limit = options.nvme_wear_limit
        self._second_port_unconnected = options.nvme_second_port_unconnected
        if not nvme_cli.is_installed():
            raise ValueError('nvme-cli is not installed')

    def clean(self, job: base.Job) -> None:
        if not job.function.is_nvme:
            raise base.Unfit(Reason.of(Code.NOT_NVME))
        # Only this erase counts from here on, whatever an earlier cleaner did.
        job.erased = job.verified = False
        job.uncovered_bytes = None
        with binding.bound_to(job, 'nvme'):
            controller = _controller(job)
            identity = controller.identify()
            inspection.check_serial(job, identity.serial)
            nvme_subsystem.check_not_shared(
                controller, identity, self._second_port_unconnected
            )
            method = choose(identity, self._minimum)
            try:
                nvme_erase.Eraser(controller, identity, method).erase()
            except base.Failed as exc:
                self._explain_failure(job, exc.reason)
                raise
            except OSError as exc:
                cause = Reason.of(Code.OS_ERROR, error=str(exc))
                self._explain_failure(job, cause)
                raise
            self._check_health(_health(job), failure=None)

    def _explain_failure(self, job: base.Job, cause: Reason) -> None:
        """Quarantine a drive that has failed and is in bad health too."""
        health = None
        with contextlib.suppress(base.Failed, OSError):
            health = _health(job)
        if health:
            # What failed after the erase does not make the drive unerased.
            self._check_health(health, None if job.erased else cause)

    def _check_health(
        self, health: nvme_pages.Health, failure: Reason | None
    ) -> None:
        """:param failure: Why the drive is not erased, or None if it is."""
        if health.critical_warning:
            raise base.Unfit(
                Reason.of(
                    Code.UNERASED_WITH_WARNING
                    if failure
                    else Code.ERASED_WITH_WARNING,
                    warning=health.critical_warning,
                    subjects=health.warning_subjects,
                    cause=failure,
                )
            )
        if health.percent_used > self._wear_limit:
            raise base.Unfit(
                Reason.of(
                    Code.UNERASED_WORN_OUT
                    if failure
                    else Code.ERASED_WORN_OUT,
                    percent=health.percent_used,
                    limit=self._wear_limit,
                    cause=failure,
                )
            )


def _controller(job: base.Job) -> nvme_cli.Controller:
    return nvme_cli.Controller(job, inspection.await_controller(job).name)


def _health(job: base.Job) -> nvme_pages.Health:
    # The erase may have used up the job's time.
    return _controller(job.overtime()).health()

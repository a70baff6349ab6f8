"""What differs between the releases of Nova.

This module can be imported where Nova is not installed.
"""

from collections.abc import Callable
from concurrent import futures
import pkgutil
import sys
from typing import Any, TypeVar

from outfitter import releases

_Result = TypeVar('_Result')

_SINCE_2025_2 = releases.at_least('nova', '2025.2')
_SINCE_2026_1 = releases.at_least('nova', '2026.1')
_SINCE_2026_2 = releases.at_least('nova', '2026.2')

#: Whether Nova knows the ``one_time_use`` flag of ``[pci] device_spec``.
HAS_ONE_TIME_USE = _SINCE_2025_2
#: The os-traits of a release without the flag lacks this name.
ONE_TIME_USE_TRAIT = 'HW_PCI_ONE_TIME_USE'
#: Whether a volume can be attached asynchronously, as in microversion 2.101.
HAS_ASYNC_VOLUME_ATTACH = _SINCE_2026_1
#: Whether a flavor can choose who owns the secret of its TPM.
HAS_TPM_SECRET_SECURITY = _SINCE_2026_1
#: Whether nova-compute runs native threads, and not eventlet, by default.
COMPUTE_DEFAULTS_TO_THREADS = _SINCE_2026_2

# The names that have moved.
SPAWN = (
    'nova.thread_pool_factory:spawn' if _SINCE_2026_2 else 'nova.utils:spawn'
)
VOLUME_ATTACHMENT_CONTROLLER = (
    'nova.api.openstack.compute.'
    + ('volume_attachments' if _SINCE_2025_2 else 'volumes')
    + ':VolumeAttachmentController'
)
CLEANUP_CALLER = (
    'nova.compute.manager:ComputeManager.graceful_shutdown'
    if _SINCE_2026_1
    else 'nova.service:Service.stop'
)
_TPM_SECRET_SECURITY = 'nova.vtpm:get_instance_tpm_secret_security'
_HOST = 'nova.virt.libvirt.host'

#: What the functions below need, for the compute service's contract.
COMPUTE_NAMES: dict[str, str | None] = {SPAWN: 'func args kwargs'}
if _SINCE_2026_1:
    COMPUTE_NAMES |= {
        f'{_HOST}:Host()._event_handler': None,
        f'{_HOST}:LibvirtEventHandler._queue_event': 'self event',
        _TPM_SECRET_SECURITY: 'flavor',
    }
else:
    COMPUTE_NAMES[f'{_HOST}:Host._queue_event'] = 'self event'


def volume_attachment_controller() -> Any:
    return pkgutil.resolve_name(VOLUME_ATTACHMENT_CONTROLLER)


def synchronous_attach() -> dict[str, bool]:
    """Return the arguments that make ``API.attach_volume`` await the host."""
    return {'needs_device_returned': True} if HAS_ASYNC_VOLUME_ATTACH else {}


def spawn(function: Callable[..., object], *args: Any) -> None:
    """Run a function in one of Nova's threads, whether green or native."""
    pkgutil.resolve_name(SPAWN)(function, *args)


def queue_event(host: Any) -> Callable[[Any], None]:
    """Return the function by which libvirt's thread hands Nova an event."""
    owner = host._event_handler if _SINCE_2026_1 else host
    function: Callable[[Any], None] = owner._queue_event
    return function


def tpm_secret_security(flavor: Any) -> str:
    """Return who owns a TPM's secret: user, host or deployment."""
    if not HAS_TPM_SECRET_SECURITY:
        return 'user'
    return str(pkgutil.resolve_name(_TPM_SECRET_SECURITY)(flavor))


def run_blocking(function: Callable[..., _Result], *args: Any) -> _Result:
    """Call a function that waits in C, while the service's other work goes on.

    Under eventlet, which nova-compute runs by default before 2026.2, it is
    called in a native thread. So it must not log, sleep or take a lock of
    ``threading``. libvirt's calls need the same few threads, so it must not
    wait long for another process either.
    """
    # With native threads, Nova forbids importing eventlet.
    patcher = sys.modules.get('eventlet.patcher')
    if not (patcher and patcher.is_monkey_patched('thread')):
        return function(*args)

    import eventlet
    from eventlet import tpool

    outcome: futures.Future[_Result] = futures.Future()

    def run() -> None:
        try:
            outcome.set_result(tpool.execute(function, *args))
        except Exception as exc:
            outcome.set_exception(exc)

    eventlet.spawn_n(run)
    try:
        return outcome.result()
    finally:
        # eventlet.Timeout and GreenletExit cannot stop the native thread, so
        # the caller has to keep its locks and files until that has finished.
        futures.wait([outcome])

"""Bringing a sandbox up and down, from outside it."""

from collections.abc import Iterator
from concurrent import futures
import contextlib
import signal
import sys
import time

from cloud_sandbox import config
from cloud_sandbox import errors
from cloud_sandbox import image
from cloud_sandbox import loop
from cloud_sandbox import namespace
from cloud_sandbox import prerequisites
from cloud_sandbox import process
from cloud_sandbox import state
from cloud_sandbox import supervisor

ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)


def up(folder: state.State, stock: bool = False) -> None:
    """Start a new cloud. If that fails or is interrupted, leave nothing."""
    began = time.monotonic()
    prerequisites.check_machine(process.SEARCH_PATH)
    folder.create()
    with folder.locked(), futures.ThreadPoolExecutor(1) as background:
        if namespace.init_pid(folder):
            raise errors.SandboxError(
                f'A sandbox is already running in {folder.root}. End it with '
                f'"outfitter-sandbox down".'
            )
        _tear_down(folder)
        try:
            folder.reset()
            config.Renderer(stock).write_all(folder.etc)
            built = background.submit(image.ensure, folder)
            namespace.start(folder)
            _run_inside(folder, 'start', *['--stock'] * stock)
            built.result()
            _run_inside(folder, 'populate', *['--stock'] * stock)
            folder.ready_marker.write_text('stock' if stock else 'plugins')
        except BaseException:
            _tear_down(folder)
            raise
    process.progress(f'The sandbox is up ({time.monotonic() - began:.0f} s)')


def down(folder: state.State) -> None:
    if folder.exists():
        with folder.locked():
            _tear_down(folder)
    process.progress('The sandbox is down')


def restart(folder: state.State, service: str) -> None:
    _check_name(folder, service)
    _run_inside(folder, 'restart', service, subject=service)
    process.progress(f'{service} is running')


def stop(folder: state.State, service: str) -> None:
    _check_name(folder, service)
    supervisor.Supervisor(namespace.require_init(folder)).stop(service)
    process.progress(f'{service} is stopped')


def _check_name(folder: state.State, service: str) -> None:
    known = service_states(folder)
    if service not in known:
        raise errors.SandboxError(
            f'There is no service {service!r}. Choose from: '
            f'{", ".join(known)}.'
        )


def service_states(folder: state.State) -> dict[str, str]:
    try:
        return supervisor.Supervisor(namespace.require_init(folder)).states()
    except OSError as exc:
        raise errors.SandboxError(
            f"The sandbox's supervisor does not answer: {exc}"
        ) from exc


def _run_inside(
    folder: state.State, step: str, *words: str, subject: str = 'the cloud'
) -> None:
    command = [sys.executable, '-m', 'cloud_sandbox.inside', step, *words]
    if namespace.call_confined(folder, command):
        raise errors.SandboxError(f'Could not {step} {subject}.')


def _tear_down(folder: state.State) -> None:
    with _uninterrupted():
        namespace.stop(folder)
        # Loop devices belong to no namespace, so they outlive init.
        for volume in folder.volumes.glob('*'):
            loop.detach(volume)
        folder.discard_cloud()


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Keep a second Ctrl-C from cutting the clean-up short."""
    handlers = {
        number: signal.signal(number, signal.SIG_IGN)
        for number in ENDING_SIGNALS
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)

"""Running HAProxy in the foreground, from the files that the agent writes."""

import contextlib
import logging
import os
import pathlib
import signal
import socketserver
import subprocess
import time

import tenacity

from neutron_ovs_ext import errors
from neutron_ovs_ext.proxy import control
from neutron_ovs_ext.proxy import paths
from neutron_ovs_ext.proxy import processes
from neutron_ovs_ext.proxy import runtime

LOG = logging.getLogger(__name__)

_CHECK_SECONDS = 0.2
_RETRY_SECONDS = 5
_START_SECONDS = 10
_FINISH_SECONDS = 5


class Service:
    def __init__(self, folder: pathlib.Path, program: str) -> None:
        self._folder = folder
        self._program = program
        self._config_file = folder / paths.SERVICE_CONFIG
        self._socket = folder / paths.SERVICE_SOCKET
        self._current: subprocess.Popen[bytes] | None = None
        # Those that have been reloaded, and are finishing their requests.
        self._former: list[subprocess.Popen[bytes]] = []
        self._next_start = 0.0

    def run(self) -> None:
        """Serve until an exception, such as that of a signal, ends it."""
        try:
            while True:
                self._wait_for_folder()
                self._serve_folder()
                self._stop()
        finally:
            self._finish()

    def answer(self, request: str) -> str:
        try:
            if request == control.START:
                self._start()
            elif request == control.STOP:
                self._stop()
        except errors.MetadataError as exc:
            LOG.error('%s', exc)
            return control.FAILED
        return control.RUNNING if self._is_running() else control.STOPPED

    def _wait_for_folder(self) -> None:
        # The agent has to own the folder, so it is left to create it.
        if not self._folder.is_dir():
            LOG.info('Waiting for the agent to create %s', self._folder)
        while not self._folder.is_dir():
            time.sleep(_CHECK_SECONDS)

    def _serve_folder(self) -> None:
        """Serve until ``outfitter-metadata cleanup`` removes the folder."""
        with contextlib.suppress(control.NoService):
            control.ask(self._folder, control.STATUS)
            raise errors.MetadataError(
                f'Another outfitter-metadata-proxy is using {self._folder}.'
            )
        self._socket.unlink(missing_ok=True)
        with _Server(self._socket, self) as server:
            LOG.info('Using the files in %s', self._folder)
            if not self._config_file.exists():
                LOG.info(
                    'Waiting for an agent with [outfitter] '
                    'metadata_proxy_service = true'
                )
            while self._socket.exists():
                self._keep_running()
                server.handle_request()

    def _keep_running(self) -> None:
        self._former = [old for old in self._former if old.poll() is None]
        if self._current and not self._is_running():
            LOG.error('HAProxy exited with status %s', self._current.poll())
            self._current = None
        if (
            not self._current
            and self._config_file.exists()
            and time.monotonic() >= self._next_start
        ):
            self.answer(control.START)

    def _is_running(self) -> bool:
        return self._current is not None and self._current.poll() is None

    def _start(self) -> None:
        self._next_start = time.monotonic() + _RETRY_SECONDS
        client = runtime.Runtime(self._folder)
        command = [self._program, '-db', '-f', str(self._config_file)]
        if self._current and self._is_running() and client.answers():
            # It inherits the listening sockets, so no connection is refused.
            socket = str(self._folder / paths.RUNTIME_SOCKET)
            command += ['-x', socket, '-sf', str(self._current.pid)]
        else:
            self._stop()
        with paths.map_lock(self._folder):
            if not self._config_file.exists():
                return
            started = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT
            )
            self._former.append(started)
            _wait_until_it_answers(started, client)
        self._former.remove(started)
        if self._current:
            self._former.append(self._current)
        self._current, self._next_start = started, 0
        LOG.info('HAProxy is running as process %d', started.pid)

    def _stop(self) -> None:
        # This also ends one that an earlier run of the service left behind.
        processes.stop(self._config_file, _kill)
        if self._current:
            self._current.wait()
            self._current = None
            LOG.info('HAProxy has been stopped')

    def _finish(self) -> None:
        """Give the open requests a moment, and end HAProxy."""
        deadline = time.monotonic() + _FINISH_SECONDS
        if self._current:
            self._current.send_signal(signal.SIGUSR1)
        for child in filter(None, [self._current, *self._former]):
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(max(deadline - time.monotonic(), 0))
            child.kill()


def _kill(pid: int) -> None:
    # The caller sees whether it is gone.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, signal.SIGKILL)


def _wait_until_it_answers(
    started: subprocess.Popen[bytes], client: runtime.Runtime
) -> None:
    def has_settled() -> bool:
        return started.poll() is not None or client.pid() == started.pid

    def give_up(_: object) -> None:
        started.kill()
        started.wait()

    tenacity.Retrying(
        retry=tenacity.retry_if_not_result(bool),
        wait=tenacity.wait_fixed(0.01),
        stop=tenacity.stop_after_delay(_START_SECONDS),
        retry_error_callback=give_up,
    )(has_settled)
    if started.poll() is not None:
        raise errors.MetadataError(
            f'HAProxy could not start (status {started.returncode}).'
        )


class _Handler(socketserver.StreamRequestHandler):
    server: '_Server'
    timeout = 5

    def handle(self) -> None:
        request = self.rfile.readline(100).decode(errors='replace').strip()
        self.wfile.write(f'{self.server.service.answer(request)}\n'.encode())


class _Server(socketserver.UnixStreamServer):
    timeout = _CHECK_SECONDS

    def __init__(self, path: pathlib.Path, service: Service) -> None:
        super().__init__(str(path), _Handler)
        self.service = service
        # The service may be root, while the agent is not.
        os.chown(path, path.parent.stat().st_uid, -1, follow_symlinks=False)

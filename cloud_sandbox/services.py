"""Starting services from inside the sandbox, and waiting for them."""

import datetime
import functools
import pathlib
import re
import time

from cloud_sandbox import errors
from cloud_sandbox import probes
from cloud_sandbox import process
from cloud_sandbox import state
from cloud_sandbox import supervisor

_TIMEOUT = 240
_INTERVAL = 0.5
# A service whose workers fail stays up and respawns them, so its log is read.
_WORKER_FAILED = re.compile(rb'Child \d+ exited with status [1-9]')


class Services:
    """The services that this process has started."""

    def __init__(self) -> None:
        self._supervisor = supervisor.Supervisor(init_pid=1)
        self._started: dict[str, datetime.datetime] = {}
        self._log_offsets: dict[str, int] = {}
        if not process.poll(self._supervisor_answers, _TIMEOUT, _INTERVAL):
            raise _failure('init', 'started no supervisor')

    def start(self, *names: str) -> None:
        now = datetime.datetime.now(datetime.UTC)
        for name in names:
            log = _log(name)
            self._started[name] = now
            self._log_offsets[name] = log.stat().st_size if log.exists() else 0
        self._supervisor.start(names)

    def start_the_rest(self) -> None:
        idle = set(self._supervisor.states()) - set(self._started)
        self.start(*(name for name in probes.PROBES if name in idle))

    def stop(self, name: str) -> None:
        self._started.pop(name, None)
        self._supervisor.stop(name)

    def reread(self, name: str) -> None:
        self._supervisor.reread(name)

    def wait(self, *names: str) -> None:
        """Wait for these services, or for all that were started."""
        deadline = time.monotonic() + _TIMEOUT
        for name in probes.PROBES:
            if name not in (names or self._started):
                continue
            is_ready = functools.partial(self._is_ready, name)
            time_left = deadline - time.monotonic()
            if not process.poll(is_ready, time_left, _INTERVAL):
                raise _failure(name, f'was not ready in {_TIMEOUT} s')

    def _supervisor_answers(self) -> bool:
        try:
            self._supervisor.states()
        except OSError:
            return False
        return True

    def _is_ready(self, name: str) -> bool:
        probe = probes.PROBES[name]
        return self._is_running(name) and probe(self._started[name])

    def _is_running(self, name: str) -> bool:
        states = self._supervisor.states()
        # Report the failure of any service at once, because this service may
        # be waiting for that one.
        for other in self._started:
            alive = states[other] in ('STARTING', supervisor.RUNNING)
            if not alive or self._lost_a_worker(other):
                raise _failure(other, 'failed to start')
        return states[name] == supervisor.RUNNING

    def _lost_a_worker(self, name: str) -> bool:
        with _log(name).open('rb') as log:
            log.seek(self._log_offsets[name])
            return bool(_WORKER_FAILED.search(log.read()))


def _log(name: str) -> pathlib.Path:
    return state.INSIDE.logs / f'{name}.log'


def _failure(name: str, what: str) -> errors.SandboxError:
    log = _log(name).read_text(errors='replace')
    return errors.SandboxError(
        f'{name} {what}. The end of its log ("outfitter-sandbox logs '
        f'{name}" has all of it):\n{process.tail(log)}'
    )

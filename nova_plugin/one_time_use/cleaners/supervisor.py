"""Runs a cleaner's program, and ends whatever that program leaves running.

Usage: supervisor.py SECONDS PROGRAM [ARGUMENT ...]

It is a process of its own, so that it holds the program to the time limit even
if the cleaner is killed. As a subreaper it inherits every orphan among the
program's descendants, in whatever session or process group.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import time
from typing import NoReturn

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_ENDING_SIGNALS = (
    signal.SIGALRM,
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGTERM,
)
# A shell's statuses for a program that cannot be run, or is ended by a signal.
_NOT_RUN = 127
_SIGNALLED = 128


def main(seconds: str, *argv: str) -> NoReturn:
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit(f'No subreaper: {os.strerror(ctypes.get_errno())}')
    try:
        # In its own session, a program's "kill 0" spares this process.
        program = subprocess.Popen(
            argv, close_fds=False, start_new_session=True
        )
    except OSError as exc:
        print(exc, file=sys.stderr)
        sys.exit(_NOT_RUN)
    for number in _ENDING_SIGNALS:
        signal.signal(number, lambda *_: _kill_descendants())
    signal.setitimer(signal.ITIMER_REAL, float(seconds))
    # Orphans are reaped as they end, as init would reap them.
    while (ended := os.wait())[0] != program.pid:
        pass
    _end_descendants()
    status = os.waitstatus_to_exitcode(ended[1])
    sys.exit(status if status >= 0 else _SIGNALLED - status)


def _end_descendants() -> None:
    """Kill every descendant, and wait even for one that is stuck in I/O."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                _kill_descendants()
                time.sleep(0.01)


def _kill_descendants() -> None:
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


if __name__ == '__main__':
    main(*sys.argv[1:])

"""Finding and ending the HAProxy processes of one configuration file."""

from collections.abc import Callable
import os
import pathlib

import psutil
import tenacity

from neutron_ovs_ext import errors

_STOP_SECONDS = 5


def find(config_file: pathlib.Path) -> list[int]:
    """Return them all, also one that is finishing or has lost its pid file."""
    return [
        process.pid
        for process in psutil.process_iter(['cmdline'])
        if runs(process.info['cmdline'], config_file)
    ]


def runs(command: list[str] | None, config_file: pathlib.Path) -> bool:
    """Tell whether a command line is that of an HAProxy with this file."""
    program, *arguments = command or ['']
    return (
        os.path.basename(program) == 'haproxy'
        and str(config_file) in arguments
    )


def stop(config_file: pathlib.Path, kill: Callable[[int], object]) -> None:
    """Kill them, and wait until they have exited."""
    pids = find(config_file)
    if not pids:
        return
    for pid in pids:
        kill(pid)
    until_gone = tenacity.Retrying(
        retry=tenacity.retry_if_result(bool),
        wait=tenacity.wait_fixed(0.01),
        stop=tenacity.stop_after_delay(_STOP_SECONDS),
    )
    try:
        until_gone(find, config_file)
    except tenacity.RetryError:
        raise errors.MetadataError(
            f'HAProxy (processes {pids}) was killed, but has not exited.'
        ) from None

"""What each subcommand of ``outfitter-sandbox`` does."""

import argparse
import os
import shlex
import shutil
import signal
import subprocess
import sys
from typing import NoReturn

from cloud_sandbox import errors
from cloud_sandbox import lifecycle
from cloud_sandbox import namespace
from cloud_sandbox import process
from cloud_sandbox import state
from cloud_sandbox import supervisor


def dispatch(folder: state.State, arguments: argparse.Namespace) -> int:
    for number in lifecycle.ENDING_SIGNALS:
        # Each unwinds the stack as Ctrl-C does, so that the clean-up runs.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    match arguments.command:
        case 'up':
            lifecycle.up(folder, arguments.stock)
        case 'status':
            return _status(folder)
        case 'run':
            _run(folder, arguments.words)
        case 'logs':
            _logs(folder, arguments.service)
        case 'restart':
            lifecycle.restart(folder, arguments.service)
        case 'stop':
            lifecycle.stop(folder, arguments.service)
        case 'demo':
            return _demo(folder, arguments.keep)
        case 'down':
            lifecycle.down(folder)
    return 0


def _status(folder: state.State) -> int:
    if not namespace.init_pid(folder):
        print('The sandbox is down.')
        return 1
    states = lifecycle.service_states(folder)
    for name, status in states.items():
        print(f'{name:28}{status.lower()}')
    if not folder.ready_marker.exists():
        print('The sandbox has not finished starting.')
        return 1
    if idle := [name for name in states if states[name] != supervisor.RUNNING]:
        print(f'The sandbox is degraded. Not running: {", ".join(idle)}.')
        return 1
    print(f'The sandbox is up ({folder.ready_marker.read_text()}).')
    return 0


def _run(folder: state.State, words: list[str]) -> NoReturn:
    if words[:1] == ['--']:
        words = words[1:]
    if not words:
        raise errors.SandboxError('Name a command: run -- COMMAND')
    command = [*namespace.enter_command(folder, os.getcwd()), *words]
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvpe(
        command[0], command, namespace.user_environment(folder, os.environ)
    )


def _logs(folder: state.State, service: str) -> None:
    logs = {path.stem: path for path in sorted(folder.logs.glob('*.log'))}
    if not logs:
        raise errors.SandboxError(f'No sandbox has run in {folder.root}.')
    if service not in logs:
        raise errors.SandboxError(
            f'There is no log of {service!r}. Choose from: {", ".join(logs)}.'
        )
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    with logs[service].open('rb') as log:
        shutil.copyfileobj(log, sys.stdout.buffer)


def _demo(folder: state.State, keep: bool) -> int:
    is_new = not namespace.init_pid(folder)
    if is_new:
        lifecycle.up(folder)
    try:
        return subprocess.call(
            [
                *namespace.enter_command(
                    folder, str(state.INSIDE.data / 'home')
                ),
                *(sys.executable, '-m', 'cloud_sandbox.tour'),
            ],
            env=namespace.user_environment(folder, os.environ),
            stdin=subprocess.DEVNULL,
        )
    finally:
        if is_new and not keep:
            lifecycle.down(folder)
        else:
            _say_how_to_enter(folder)


def _say_how_to_enter(folder: state.State) -> None:
    words = [os.path.abspath(sys.argv[0])]
    if str(folder.root) != state.DEFAULT_ROOT:
        words += ['--state-dir', str(folder.root)]
    sandbox = shlex.join(words)
    process.progress(
        f'The sandbox is still up.\n'
        f'    Enter it:  {sandbox} run -- bash\n'
        f'    End it:    {sandbox} down'
    )

"""The namespaces of a sandbox, and the init process that holds them.

The kernel ends every process of a PID namespace with its init, and frees
the other namespaces and their mounts with their last process. So ending a
sandbox takes one signal, whatever state it is in.
"""

from collections.abc import Mapping, Sequence
import contextlib
import os
import pathlib
import select
import signal
import subprocess

from cloud_sandbox import errors
from cloud_sandbox import process
from cloud_sandbox import state

_NAMESPACES = ('--ipc', '--mount', '--net', '--pid', '--uts')
_STOP_TIMEOUT = 60
_HOME = state.INSIDE.data / 'home'
_SERVICE_ENVIRONMENT = {
    'HOME': str(_HOME),
    'LC_ALL': 'C.UTF-8',
    'OS_CLIENT_CONFIG_FILE': '/etc/openstack/clouds.yaml',
    'PATH': process.SEARCH_PATH,
    'PYTHONUNBUFFERED': '1',
    'TMPDIR': str(state.INSIDE.data / 'tmp'),
}


def start(folder: state.State) -> None:
    """Make the namespaces and start the supervisor in them."""
    log_path = folder.logs / 'init.log'
    with log_path.open('w') as log:
        holder = subprocess.Popen(
            ['unshare', *_NAMESPACES, '--kill-child', 'bash', 'etc/bin/init'],
            cwd=folder.root,
            env=_SERVICE_ENVIRONMENT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,
        )
    assert holder.stdin and holder.stdout
    with holder.stdin, holder.stdout:
        # Init reports its PID and waits for an answer. If this process dies
        # before the PID is recorded, init reads end of file and exits.
        pid = holder.stdout.readline().strip()
        if not pid:
            holder.wait()
            raise errors.SandboxError(
                f'The namespaces could not be set up:\n'
                f'{process.tail(log_path.read_text())}'
            )
        folder.init_record.write_text(f'{pid} {_identity(int(pid))}')
        holder.stdin.write('recorded\n')


def init_pid(folder: state.State) -> int | None:
    """Return the id of the sandbox's init, if it is still alive."""
    try:
        number, identity = folder.init_record.read_text().split(' ', 1)
        pid = int(number)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return pid if _identity(pid) == identity else None


def _identity(pid: int) -> str | None:
    """Return a live process's boot id and start time, as PIDs are reused."""
    try:
        stat = pathlib.Path(f'/proc/{pid}/stat').read_text()
    except (FileNotFoundError, ProcessLookupError):
        return None
    fields = stat.rpartition(')')[2].split()
    status, start_time = fields[0], fields[19]
    boot = pathlib.Path('/proc/sys/kernel/random/boot_id').read_text()
    return None if status == 'Z' else f'{boot.strip()}:{start_time}'


def stop(folder: state.State) -> None:
    """End every process in the sandbox, and wait until they are gone."""
    pid = init_pid(folder)
    if pid is None:
        return
    with contextlib.suppress(ProcessLookupError):
        handle = os.pidfd_open(pid)
        try:
            signal.pidfd_send_signal(handle, signal.SIGKILL)
            if not select.select([handle], [], [], _STOP_TIMEOUT)[0]:
                raise errors.SandboxError(
                    f"The sandbox's init, process {pid}, has not ended. "
                    f'Resume any suspended "run" command and try again.'
                )
        finally:
            os.close(handle)


def require_init(folder: state.State) -> int:
    pid = init_pid(folder)
    if pid is None:
        raise errors.SandboxError(
            'The sandbox is down. Start it with "outfitter-sandbox up".'
        )
    return pid


def enter_command(folder: state.State, cwd: str) -> list[str]:
    """Return the prefix that makes a command run in the sandbox."""
    pid = require_init(folder)
    return ['nsenter', f'--target={pid}', *_NAMESPACES, f'--wdns={cwd}', '--']


def call_confined(folder: state.State, command: Sequence[str]) -> int:
    """Run a command as services run: unable to write outside the state."""
    confine = ['bash', str(state.INSIDE.etc / 'bin/confine')]
    return subprocess.call(
        [*enter_command(folder, str(_HOME)), *confine, *command],
        env=_SERVICE_ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        # Ctrl-C is for the caller, which ends the sandbox in good order.
        start_new_session=True,
    )


def user_environment(
    folder: state.State, outer: Mapping[str, str]
) -> dict[str, str]:
    """Return the caller's variables, pointed at the sandbox's cloud."""
    # The caller's own credentials and proxies do not work in the sandbox.
    kept = {
        name: value
        for name, value in outer.items()
        if not name.startswith('OS_') and not name.lower().endswith('_proxy')
    }
    cloud = outer.get('OS_CLOUD')
    return {
        **kept,
        'OS_CLIENT_CONFIG_FILE': _SERVICE_ENVIRONMENT['OS_CLIENT_CONFIG_FILE'],
        'OS_CLOUD': 'demo' if cloud == 'demo' else 'admin',
        'OUTFITTER_SANDBOX_DIR': str(folder.root),
        'PATH': os.pathsep.join(
            filter(None, [process.SEARCH_PATH, outer.get('PATH')])
        ),
        'XDG_CACHE_HOME': str(_HOME / '.cache'),
    }

"""A client for the supervisord that runs the services."""

from collections.abc import Iterable
from typing import Any
import xmlrpc.client

from supervisor import xmlrpc as supervisor_xmlrpc

from cloud_sandbox import errors

RUNNING = 'RUNNING'
_SOCKET = '/run/supervisor.sock'


class Supervisor:
    def __init__(self, init_pid: int) -> None:
        # A path through init's root works from outside the sandbox too.
        transport = supervisor_xmlrpc.SupervisorTransport(
            serverurl=f'unix:///proc/{init_pid}/root{_SOCKET}'
        )
        proxy = xmlrpc.client.ServerProxy('http://localhost', transport)
        self._api: Any = proxy.supervisor

    def states(self) -> dict[str, str]:
        """Return the state of every service, by name."""
        return {
            info['name']: info['statename']
            for info in self._api.getAllProcessInfo()
        }

    def start(self, names: Iterable[str]) -> None:
        for name in names:
            try:
                self._api.startProcess(name, False)
            except xmlrpc.client.Fault as fault:
                raise errors.SandboxError(
                    f'{name} failed to start: {fault.faultString}'
                ) from fault

    def stop(self, name: str) -> None:
        """Stop a service if it is running, and wait until it has stopped."""
        try:
            self._api.stopProcess(name, True)
        except xmlrpc.client.Fault as fault:
            if fault.faultCode != supervisor_xmlrpc.Faults.NOT_RUNNING:
                raise

    def reread(self, name: str) -> None:
        """Apply any edit to a stopped service's command."""
        try:
            ((_, changed, _),) = self._api.reloadConfig()
        except xmlrpc.client.Fault as fault:
            raise errors.SandboxError(fault.faultString) from fault
        if name in changed:
            self._api.removeProcessGroup(name)
            self._api.addProcessGroup(name)

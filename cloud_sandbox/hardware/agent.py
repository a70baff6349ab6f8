"""A stand-in for ironic-python-agent, which logs steps and writes no disk.

The real agent's generic hardware manager lists the steps and judges each RAID
layout. A second manager adds a step that runs by default.
"""

import dataclasses
import logging
import threading
from typing import Any

from ironic_python_agent import errors
import requests

from cloud_sandbox import catalog
from cloud_sandbox.hardware import manager

LOG = logging.getLogger(__name__)

_IRONIC = catalog.ENDPOINTS['baremetal'].url
_HEADERS = {'OpenStack-API-Version': 'baremetal 1.68'}
_HEARTBEAT_INTERVAL = 1


@dataclasses.dataclass
class Console:
    """A machine's state that tests read and set, kept across its reboots."""

    #: The steps that the machine's agents have run.
    steps: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    #: While this is set, an agent that has booted does not contact Ironic.
    is_slow: bool = False


_MANAGER = manager.HardwareManager()
_RESULTS: dict[str, dict[str, Any]] = {
    'get_deploy_steps': {
        'deploy_steps': {
            'GenericHardwareManager': _MANAGER.get_deploy_steps({}, []),
            'StandIn': [
                {'interface': 'deploy', 'step': 'check_disks', 'priority': 95}
            ],
        },
        'hardware_manager_version': {
            _MANAGER.HARDWARE_MANAGER_NAME: _MANAGER.HARDWARE_MANAGER_VERSION,
            'StandIn': '1.0',
        },
    },
    'get_partition_uuids': {},
    'install_bootloader': {},
    'sync': {},
}


class Agent:
    """The ramdisk of one machine, from its boot until it loses power."""

    def __init__(self, machine: catalog.Machine, console: Console) -> None:
        self._console = console
        self.commands: list[dict[str, Any]] = []
        self._machine = machine
        self._halted = threading.Event()
        self._node: str | None = None
        self._token: str | None = None
        threading.Thread(target=self._run, daemon=True).start()

    def halt(self) -> None:
        self._halted.set()

    def execute(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        name = method.partition('.')[2]
        result, error = _RESULTS.get(name), None
        if name == 'execute_deploy_step':
            try:
                result = self._execute_step(params['step'], params['node'])
            except errors.RESTError as exc:
                error = exc.serialize()
        elif result is None:
            error = {'message': f'The stand-in agent cannot {name}.'}
        command = {
            'command_name': name,
            'command_status': 'FAILED' if error else 'SUCCEEDED',
            'command_result': result,
            'command_error': error,
        }
        self.commands.append(command)
        return command

    def _execute_step(
        self, step: dict[str, Any], node: dict[str, Any]
    ) -> dict[str, Any]:
        if layout := (step.get('args') or {}).get('raid_config'):
            _MANAGER.validate_configuration(layout, node)
        self._console.steps.append(step)
        LOG.info(
            '%s ran %s.%s', self._machine.name, step['interface'], step['step']
        )
        return {'deploy_step': step, 'deploy_result': layout}

    def _run(self) -> None:
        while not self._halted.wait(_HEARTBEAT_INTERVAL):
            try:
                if self._token:
                    self._heartbeat()
                elif not self._console.is_slow:
                    self._look_up()
            except requests.RequestException as exc:
                LOG.info('%s will retry: %s', self._machine.name, exc)

    def _look_up(self) -> None:
        response = requests.get(
            f'{_IRONIC}/v1/lookup',
            params={'addresses': self._machine.mac},
            headers=_HEADERS,
            timeout=30,
        )
        response.raise_for_status()
        found = response.json()
        self._node = found['node']['uuid']
        self._token = found['config']['agent_token']

    def _heartbeat(self) -> None:
        requests.post(
            f'{_IRONIC}/v1/heartbeat/{self._node}',
            json={
                'callback_url': f'http://127.0.0.1:{catalog.REDFISH_PORT}'
                f'/agents/{self._machine.uuid}',
                'agent_token': self._token,
                'agent_version': '11.0.0',
            },
            headers=_HEADERS,
            timeout=30,
        ).raise_for_status()

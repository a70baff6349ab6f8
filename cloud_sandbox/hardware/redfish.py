"""Redfish machines on sushy-tools, each able to boot the stand-in agent."""

import dataclasses
import logging
from typing import Any

import flask
from sushy_tools import error
from sushy_tools.emulator import main as emulator
from sushy_tools.emulator.resources.systems import fakedriver

from cloud_sandbox import catalog
from cloud_sandbox import state
from cloud_sandbox.hardware import agent

_FACTORY_BIOS = {
    'LogicalProc': 'Enabled',
    'ProcTurboMode': 'Enabled',
    'ProcVirtualization': 'Disabled',
    'SriovGlobalEnable': 'Disabled',
}
_BIOS_VALUES = ('Enabled', 'Disabled')
_POWER_STATES = {
    'On': 'On',
    'ForceOn': 'On',
    'ForceRestart': 'On',
    'GracefulRestart': 'On',
    'ForceOff': 'Off',
    'GracefulShutdown': 'Off',
}


class Machines(fakedriver.FakeDriver):
    """sushy-tools' fake machines, with a BIOS and with instant power."""

    def __init__(self) -> None:
        super().__init__()
        self.agents: dict[str, agent.Agent] = {}
        self.consoles = {
            machine.uuid: agent.Console() for machine in catalog.MACHINES
        }

    def set_power_state(self, identity: str, state: str) -> None:
        if state not in _POWER_STATES:
            raise error.NotSupportedError(f'Unknown power state {state}')
        power = _POWER_STATES[state]
        if power == self.get_power_state(identity) and 'Restart' not in state:
            return
        if running := self.agents.pop(identity, None):
            running.halt()
        self._update(identity, power_state=power)
        if power == 'On' and self.get_boot_device(identity) == 'Pxe':
            (machine,) = (
                machine
                for machine in catalog.MACHINES
                if machine.uuid == identity
            )
            self.agents[identity] = agent.Agent(
                machine, self.consoles[identity]
            )

    def get_bios(self, identity: str) -> dict[str, Any]:
        return {**_FACTORY_BIOS, **self._get(identity).get('bios', {})}

    def set_bios(self, identity: str, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            if name not in _FACTORY_BIOS or value not in _BIOS_VALUES:
                raise error.BadRequest(f'{name} cannot be set to {value}.')
        self._update(identity, bios={**self.get_bios(identity), **attributes})

    def reset_bios(self, identity: str) -> None:
        self._update(identity, bios={})


@emulator.app.after_request
def _nothing_is_pending(response: flask.Response) -> flask.Response:
    """sushy-tools applies a setting at once, and yet lists it as pending.

    Ironic 2026.1 would fail each BIOS step for that.
    """
    request = flask.request
    if (request.method, request.endpoint) == ('GET', 'bios_settings') and (
        settings := response.get_json(silent=True)
    ):
        response.set_data(flask.json.dumps({**settings, 'Attributes': {}}))
    return response


@emulator.app.after_request
def _registry_has_our_settings(response: flask.Response) -> flask.Response:
    """sushy-tools serves the registry of other settings than these."""
    if flask.request.endpoint == 'bios_registry':
        attributes = [
            {
                'AttributeName': name,
                'Type': 'Enumeration',
                'ReadOnly': False,
                'Value': [{'ValueName': value} for value in _BIOS_VALUES],
            }
            for name in _FACTORY_BIOS
        ]
        entries = {'RegistryEntries': {'Attributes': attributes}}
        response.set_data(flask.json.dumps(response.get_json() | entries))
    return response


@emulator.app.route('/agents/<uuid>/v1/commands/', methods=['GET', 'POST'])
def _commands(uuid: str) -> Any:
    ramdisk = emulator.app.systems.agents.get(uuid)
    if ramdisk is None:
        return {'faultstring': 'The machine runs no agent.'}, 503
    if flask.request.method == 'GET':
        return {'commands': ramdisk.commands}
    body = flask.request.get_json(force=True)
    return ramdisk.execute(body['name'], body['params'])


@emulator.app.route('/agents/<uuid>/console', methods=['GET', 'PATCH'])
def _console(uuid: str) -> Any:
    console = emulator.app.systems.consoles[uuid]
    if flask.request.method == 'PATCH':
        vars(console).update(flask.request.get_json())
    return dataclasses.asdict(console)


def main() -> None:
    logging.basicConfig(level=logging.INFO, format='%(asctime)s %(message)s')
    logging.getLogger('werkzeug').setLevel(logging.WARNING)
    app = emulator.app
    app.config['SUSHY_EMULATOR_STATE_DIR'] = str(state.INSIDE.data / 'redfish')
    app.config['SUSHY_EMULATOR_FAKE_SYSTEMS'] = [
        {
            'uuid': machine.uuid,
            'name': machine.name,
            'power_state': 'Off',
            'nics': [{'mac': machine.mac}],
        }
        for machine in catalog.MACHINES
    ]
    # The emulator has no setting for a custom driver.
    emulator.Application.systems = Machines.initialize(
        app.config, app.logger
    )()
    app.run(host='127.0.0.1', port=catalog.REDFISH_PORT)


if __name__ == '__main__':
    main()

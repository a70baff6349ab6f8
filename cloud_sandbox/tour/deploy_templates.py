"""A node deploys with two templates that both set BIOS values."""

import json
import pathlib
import shutil

import requests

from cloud_sandbox import catalog
from cloud_sandbox.tour import runner

_MACHINE = catalog.MACHINES[0]
_BIOS = (
    f'http://127.0.0.1:{catalog.REDFISH_PORT}/redfish/v1/Systems/'
    f'{_MACHINE.uuid}/BIOS'
)
_NODE = 'openstack baremetal node'
_TEMPLATE = 'openstack baremetal deploy template'
_TEMPLATES = {
    'CUSTOM_TOUR_VMX_ON': 'vmx-on.json',
    'CUSTOM_TOUR_SMT_OFF': 'smt-off.json',
}
_WANTED = {'ProcVirtualization': 'Enabled', 'LogicalProc': 'Disabled'}


def chapter(tour: runner.Tour) -> None:
    tour.say(
        "A template is checked against each node's own BIOS registry, before "
        'any machine boots.'
    )
    _create(tour, 'CUSTOM_TOUR_TURBO_OFF', 'turbo-off.json')
    shown = tour.run(
        f'{_TEMPLATE} enable CUSTOM_TOUR_TURBO_OFF --resource-class baremetal '
        f'-f value'
    )
    tour.check(
        'Did you mean Disabled?' in shown, 'the misspelt value is named'
    )

    tour.say(
        'Two templates each set one BIOS value. Without Outfitter, Ironic '
        'refuses them together, as they use the same step.'
    )
    for name, steps in _TEMPLATES.items():
        _create(tour, name, steps)

    node, traits = _MACHINE.name, ' '.join(_TEMPLATES)
    requests.post(f'{_BIOS}/Actions/Bios.ResetBios', timeout=30)
    tour.say(f'The emulated BMC of {node}, before the deploy:')
    tour.check(
        not _show_bios().items() & _WANTED.items(), 'neither value is set yet'
    )

    image = tour.query('openstack image show metal')['id']
    tour.add_cleanup(f'{_NODE} remove trait {node} {traits}')
    tour.add_cleanup(f'{_NODE} unset {node} --instance-info traits')
    tour.add_cleanup(f'{_NODE} undeploy {node} --wait')
    tour.run(f'{_NODE} add trait {node} {traits}')
    requested = json.dumps(list(_TEMPLATES), separators=(',', ':'))
    tour.run(
        f'{_NODE} set {node} --instance-info image_source={image} '
        f"--instance-info traits='{requested}'"
    )
    plan = f'openstack baremetal deploy plan show {node} -c Step -c Source'
    shown = tour.run(plan)
    tour.check(
        all(name in shown for name in _TEMPLATES),
        'the plan has both templates',
    )
    tour.run(f'{_NODE} deploy {node} --wait')
    tour.run(f'{plan} -c Status --last')
    state = tour.run(f'{_NODE} show {node} -f value -c provision_state')
    tour.check(state.strip() == 'active', 'the node is deployed')
    tour.say('The emulated BMC, after it:')
    tour.check(_show_bios() == _WANTED, 'both values are set')

    tour.say('The next deploy, with no template, would put both values back.')
    tour.run(f'{_NODE} undeploy {node} --wait')
    shown = tour.run(f'{plan} -c Arguments')
    tour.check(
        all(word in shown for word in ('restore', *_WANTED)),
        'the plan restores both',
    )


def _create(tour: runner.Tour, name: str, steps: str) -> None:
    shutil.copy(pathlib.Path(__file__).with_name(steps), '.')
    tour.run(f'cat {steps}')
    tour.add_cleanup(f'{_TEMPLATE} delete {name}')
    tour.run(f'{_TEMPLATE} create {name} --steps {steps} -f value -c name')


def _show_bios() -> dict[str, str]:
    attributes = requests.get(_BIOS, timeout=30).json()['Attributes']
    for name in _WANTED:
        print(f'{name} = {attributes[name]}')
    return {name: attributes[name] for name in _WANTED}

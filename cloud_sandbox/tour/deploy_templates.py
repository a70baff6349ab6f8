"""A node deploys with two templates that both set BIOS values."""

import json
import pathlib
import shutil

import requests

from cloud_sandbox import catalog
from cloud_sandbox.tour import stage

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


def chapter(tour: stage.Stage) -> None:
    tour.say(
        'Two templates each set one BIOS value. Stock Ironic refuses them '
        'together, as they use the same step.'
    )
    for name, steps in _TEMPLATES.items():
        shutil.copy(pathlib.Path(__file__).with_name(steps), '.')
        tour.run(f'cat {steps}')
        tour.afterwards(f'{_TEMPLATE} delete {name}')
        tour.run(f'{_TEMPLATE} create {name} --steps {steps} -f value -c name')

    node, traits = _MACHINE.name, ' '.join(_TEMPLATES)
    requests.post(f'{_BIOS}/Actions/Bios.ResetBios', timeout=30)
    tour.say(f'The emulated BMC of {node}, before the deploy:')
    tour.check(
        not _show_bios().items() & _WANTED.items(), 'neither value is set yet'
    )

    image = tour.data('openstack image show metal')['id']
    tour.afterwards(f'{_NODE} remove trait {node} {traits}')
    tour.afterwards(f'{_NODE} unset {node} --instance-info traits')
    tour.afterwards(f'{_NODE} undeploy {node} --wait')
    tour.run(f'{_NODE} add trait {node} {traits}')
    requested = json.dumps(list(_TEMPLATES), separators=(',', ':'))
    tour.run(
        f'{_NODE} set {node} --instance-info image_source={image} '
        f"--instance-info traits='{requested}'"
    )
    plan = f'openstack baremetal deploy plan show {node} -c Step -c Source'
    shown = tour.run(plan)
    tour.check(all(x in shown for x in _TEMPLATES), 'the plan has both')
    tour.run(f'{_NODE} deploy {node} --wait')
    tour.run(f'{plan} -c Status --last')
    state = tour.run(f'{_NODE} show {node} -f value -c provision_state')
    tour.check(state.strip() == 'active', 'the node is deployed')
    tour.say('The emulated BMC, after it:')
    tour.check(_show_bios() == _WANTED, 'both values are set')


def _show_bios() -> dict[str, str]:
    attributes = requests.get(_BIOS, timeout=30).json()['Attributes']
    for name in _WANTED:
        print(f'{name} = {attributes[name]}')
    return {name: attributes[name] for name in _WANTED}

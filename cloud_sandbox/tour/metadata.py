"""A guest boots and fetches its metadata through the extension."""

import json
import pathlib
import re
import shutil

from cloud_sandbox import process
from cloud_sandbox.tour import stage

_USER_DATA = pathlib.Path(__file__).with_name('print-metadata.sh')
_OPENSTACK = 'openstack --os-cloud demo'


def chapter(tour: stage.Stage) -> None:
    tour.say(
        'This cloud has no metadata agent and no proxy in any router. The '
        'Open vSwitch agent serves its own guests.'
    )
    (agent,) = tour.data(
        'openstack network agent list --agent-type open-vswitch'
    )
    details = tour.data(f'openstack network agent show {agent["ID"]}')
    tour.check(
        'distributed_metadata' in details['configuration']['extensions'],
        'the agent runs the distributed_metadata extension',
    )

    tour.say('Boot a guest with a tagged NIC and a tagged disk.')
    network = tour.data(f'{_OPENSTACK} network show private')['id']
    shutil.copy(_USER_DATA, '.')
    tour.afterwards(f'{_OPENSTACK} volume delete tour-data')
    tour.afterwards(f'{_OPENSTACK} server delete --wait tour-guest')
    volume = tour.run(
        f'{_OPENSTACK} volume create --size 1 tour-data -f value -c id'
    ).strip()
    process.wait_until(
        lambda: (
            tour.data(f'{_OPENSTACK} volume show {volume}')['status']
            != 'creating'
        ),
        'the volume is made',
    )
    server = tour.run(
        f'{_OPENSTACK} server create --image tiny --flavor tiny '
        f'--nic net-id={network},tag=frontend '
        f'--block-device uuid={volume},source_type=volume,tag=database '
        f'--user-data {_USER_DATA.name} --wait tour-guest -f value -c id'
    ).strip()

    tour.say('The guest prints what it was told, on its console.')
    console = f'{_OPENSTACK} console log show tour-guest'
    process.wait_until(
        lambda: 'tiny: ready' in tour.quietly(console), 'the guest has booted'
    )
    told = tour.run(f'{console} | grep ^metadata:')
    tour.check(server in told, 'the guest got its own metadata')
    devices = map(json.loads, re.findall(r'\{.*\}', told))
    tour.check(
        {(x['type'], *x['tags']) for x in devices}
        == {('nic', 'frontend'), ('disk', 'database')},
        'the metadata has both tags',
    )

    tour.say('The host knows the guest under addresses of its own.')
    tour.check(
        server in tour.run('outfitter-metadata status'),
        'its flows and its proxy entry are in place',
    )

"""A guest boots and fetches its metadata through the extension."""

import json
import pathlib
import re
import shutil

from cloud_sandbox import process
from cloud_sandbox.tour import runner

_USER_DATA = pathlib.Path(__file__).with_name('print-metadata.sh')
_OPENSTACK = 'openstack --os-cloud demo'


def chapter(tour: runner.Tour) -> None:
    tour.say(
        'This cloud has no metadata agent and no proxy in any router. The '
        'Open vSwitch agent serves its own guests.'
    )
    (agent,) = tour.query(
        'openstack network agent list --agent-type open-vswitch'
    )
    details = tour.query(f'openstack network agent show {agent["ID"]}')
    tour.check(
        'distributed_metadata' in details['configuration']['extensions'],
        'the agent runs the distributed_metadata extension',
    )

    tour.say('Boot a guest with a tagged NIC and a tagged disk.')
    network = tour.query(f'{_OPENSTACK} network show private')['id']
    shutil.copy(_USER_DATA, '.')
    tour.add_cleanup(f'{_OPENSTACK} volume delete tour-data')
    tour.add_cleanup(f'{_OPENSTACK} server delete --wait tour-guest')
    volume = tour.run(
        f'{_OPENSTACK} volume create --size 1 tour-data -f value -c id'
    ).strip()
    process.wait_until(
        lambda: (
            tour.query(f'{_OPENSTACK} volume show {volume}')['status']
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

    tour.say('The guest prints its metadata on its console.')
    console = f'{_OPENSTACK} console log show tour-guest'
    process.wait_until(
        lambda: 'tiny: ready' in tour.run_quietly(console),
        'the guest has booted',
    )
    printed = tour.run(f'{console} | grep ^metadata:')
    tour.check(server in printed, 'the guest got its own metadata')
    devices = map(json.loads, re.findall(r'\{.*\}', printed))
    tour.check(
        {(device['type'], *device['tags']) for device in devices}
        == {('nic', 'frontend'), ('disk', 'database')},
        'the metadata has both tags',
    )

    tour.say('The host has given the guest a Meta IP, which identifies it.')
    tour.check(
        server in tour.run('outfitter-metadata status'),
        'its flows and its proxy entry are in place',
    )

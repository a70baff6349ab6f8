"""A second NIC with the same tag is refused, and a tag is changed."""

import re

from cloud_sandbox.tour import runner

_OPENSTACK = 'openstack --os-cloud demo'


def chapter(tour: runner.Tour) -> None:
    tour.say(
        'A tag names one NIC of a server. Without Outfitter, Nova accepts a '
        'second NIC with the same tag.'
    )
    network = tour.query(f'{_OPENSTACK} network show private')['id']
    tour.add_cleanup(f'{_OPENSTACK} server delete --wait tour-tags')
    tour.run(
        f'{_OPENSTACK} server create --image tiny --flavor tiny '
        f'--nic net-id={network},tag=frontend --wait tour-tags '
        f'-f value -c status'
    )
    refusal = tour.run_refused(
        f'{_OPENSTACK} server add network --tag frontend tour-tags private'
    )
    tour.check(
        '400' in refusal and "'frontend'" in refusal,
        'the refusal names the tag',
    )
    ports = tour.query(f'{_OPENSTACK} port list --server tour-tags')
    tour.check(len(ports) == 1, 'no port is left behind')

    tour.say('Any device can be tagged later, and each shows where it is.')
    tour.run(f'{_OPENSTACK} server device set tour-tags /dev/vda --tag system')
    table = tour.run(
        f'{_OPENSTACK} server device list tour-tags '
        f'-c Type -c Source -c Tag -c Bus -c Address'
    )
    tour.check(
        re.search(r'root +\| system +\| pci +\| 0000:', table),
        'the root disk has its tag and its address',
    )

"""A device is burned as it is claimed, and stays so after its server."""

from cloud_sandbox import catalog
from cloud_sandbox import process
from cloud_sandbox.tour import stage

_PROVIDER = 'openstack resource provider'


def chapter(tour: stage.Stage) -> None:
    tour.say(
        f'The host {catalog.PCI_HOST} has simulated NVMe controllers, flagged '
        f'one_time_use. Boot a server that takes one.'
    )
    tour.afterwards('openstack flavor delete tour-nvme')
    tour.afterwards('openstack server delete --wait tour-nvme')
    tour.run(
        'openstack flavor create --disk 1 '
        '--property pci_passthrough:alias=nvme:1 tour-nvme -f value -c name'
    )
    server = tour.run(
        'openstack server create --image tiny --flavor tour-nvme --no-network '
        '--wait tour-nvme -f value -c id'
    ).strip()
    (provider,) = (
        row['resource_provider']
        for row in tour.data(f'{_PROVIDER} allocation show {server}')
        if 'CUSTOM_NVME' in row['resources']
    )
    tour.afterwards(
        f'{_PROVIDER} inventory set {provider} --amend '
        f'--resource CUSTOM_NVME:reserved=0'
    )
    burns = tour.run(
        f'outfitter-sandbox logs nova-compute-pci | grep {server} | '
        f'grep -o "Burned.*"'
    )
    tour.check(burns, "Outfitter's resource tracker burned the device")

    tour.say('The next tenant must not get it until it has been cleaned.')
    tour.run('openstack server delete --wait tour-nvme')
    inventory = f'{_PROVIDER} inventory list {provider}'
    process.wait_until(
        lambda: tour.data(inventory)[0]['used'] == 0, 'the device is free'
    )
    tour.run(f'{inventory} -c resource_class -c total -c reserved -c used')
    tour.check(
        tour.data(inventory)[0]['reserved'] == 1, 'the device stays reserved'
    )

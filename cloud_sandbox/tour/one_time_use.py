"""A device is burned as it is claimed, then cleaned, then used again."""

from cloud_sandbox import catalog
from cloud_sandbox import process
from cloud_sandbox.hardware import pci_devices
from cloud_sandbox.tour import runner

_LIST = f'openstack otu device list --host {catalog.PCI_HOST}'


def chapter(tour: runner.Tour) -> None:
    count = len(catalog.PCI_ADDRESSES)
    address = catalog.PCI_ADDRESSES[0]
    device = f'{catalog.PCI_HOST} {address}'
    data = pci_devices.data(address)

    def states() -> set[str]:
        return {row['State'] for row in tour.query(_LIST)}

    def boot() -> str:
        return tour.run(
            'openstack server create --image tiny --flavor tour-nvme '
            '--no-network --wait tour-nvme -f value -c id'
        ).strip()

    def await_the_cleaner() -> None:
        process.wait_until(
            lambda: states() == {'available'}, 'the devices are clean', 60
        )

    tour.say(
        f'The host {catalog.PCI_HOST} has {count} simulated NVMe controllers, '
        f'flagged one_time_use. Boot a server that takes them all.'
    )
    tour.callback(await_the_cleaner)
    tour.add_cleanup('openstack flavor delete tour-nvme')
    tour.add_cleanup('openstack server delete --wait tour-nvme')
    tour.run(
        f'openstack flavor create --disk 1 --property '
        f'pci_passthrough:alias=nvme:{count} tour-nvme -f value -c name'
    )
    server = boot()
    tour.run(_LIST)
    tour.check(states() == {'in-use'}, 'each was burned as it was claimed')
    tour.check(
        server in tour.run(f'cat {data}'), "a device has the tenant's data"
    )
    tour.run_refused(
        f'openstack otu device release {device} --reason Impatient'
    )

    tour.say('When the server is gone, the cleaner finds them by itself.')
    tour.run('openstack server delete --wait tour-nvme')
    await_the_cleaner()
    tour.run(f'openstack otu device show {device} -f value -c history')
    tour.check(not data.read_text(), 'the data is gone')

    tour.say('Only now can the next tenant have them.')
    server = boot()
    tour.check(
        data.read_text().split() == [server],
        "the device has only the new tenant's data",
    )

"""A device is burned as it is claimed, then cleaned, then used again."""

import openstack
from openstack import connection

from cloud_sandbox import catalog
from cloud_sandbox import compat
from cloud_sandbox import process
from cloud_sandbox.hardware import pci_devices
from cloud_sandbox.tour import runner
from osc_plugin import otu_history
from osc_plugin import resources

_HOST = catalog.PCI_HOST
_COUNT = len(catalog.PCI_ADDRESSES)
_HEALTHY, _BROKEN, _WORN = catalog.PCI_ADDRESSES[:3]
_OTU = 'openstack otu device'
_LIST = (
    f'{_OTU} list --host {_HOST} --long -c Address -c State -c Erased '
    f'-c Verified -c Retired'
)


def chapter(tour: runner.Tour) -> None:
    if not compat.has_one_time_use():
        raise runner.Unavailable(
            f'Nova has no one_time_use flag in {compat.release()}, so this '
            f'cloud has no one-time-use devices.'
        )
    cloud = tour.enter_context(openstack.connect())
    data = pci_devices.data(_HEALTHY)

    tour.say(
        f'The host {_HOST} has {_COUNT} simulated NVMe controllers, flagged '
        f'one_time_use. Boot a server that takes them all.'
    )
    tour.callback(_restore, cloud)
    tour.add_cleanup('openstack flavor delete tour-nvme')
    tour.add_cleanup('openstack server delete --wait tour-nvme')
    tour.run(
        f'openstack flavor create --disk 1 --property '
        f'pci_passthrough:alias=nvme:{_COUNT} tour-nvme -f value -c name'
    )
    server = _boot(tour)
    tour.check(
        tour.run(_LIST).count(' in-use ') == _COUNT,
        'each was burned as it was claimed',
    )
    tour.check(
        server in tour.run(f'cat {data}'), "a device has the tenant's data"
    )
    tour.run_refused(f'{_OTU} release {_HOST} {_HEALTHY} --reason Impatient')

    _clean(tour, cloud)
    _release(tour)
    _audit(tour, cloud, server)

    tour.say('Only now can the next tenant have them.')
    server = _boot(tour)
    tour.check(
        data.read_text().split() == [server],
        "the device has only the new tenant's data",
    )


def _boot(tour: runner.Tour) -> str:
    return tour.run(
        'openstack server create --image tiny --flavor tour-nvme '
        '--no-network --wait tour-nvme -f value -c id'
    ).strip()


def _clean(tour: runner.Tour, cloud: connection.Connection) -> None:
    tour.say('Retire one drive, and break another so that its erase fails.')
    tour.run(f'{_OTU} retire {_HOST} {_WORN} --reason "Worn out"')
    broken = pci_devices.data(_BROKEN).with_suffix('.broken')
    tour.callback(broken.unlink, missing_ok=True)
    tour.run(f'touch {broken}')

    tour.say('When the server is gone, the cleaner finds them by itself.')
    tour.run('openstack server delete --wait tour-nvme')
    process.wait_until(
        lambda: all(
            device.state in ('available', 'retired')
            or device.reason_code == 'clean-failed'
            for device in _devices(cloud).values()
        ),
        'the cleaner has tried each device',
        60,
    )
    tour.run(_LIST)
    tour.run(f'{_OTU} show {_HOST} {_HEALTHY} -c history')
    devices = _devices(cloud)
    for address, state, is_erased, promise in (
        (_HEALTHY, 'available', True, 'the data is gone'),
        (_WORN, 'retired', True, 'the retired drive is erased, and kept out'),
        (_BROKEN, 'dirty', False, 'the broken drive is not called erased'),
    ):
        device = devices[address]
        is_empty = not pci_devices.data(address).read_text()
        tour.check(
            (device.state, device.is_erased, is_empty)
            == (state, is_erased, is_erased),
            promise,
        )

    tour.say('The cleaner tells Prometheus.')
    metrics = tour.run(
        f'busybox wget -Y off -qO- 127.0.0.1:{catalog.CLEANER_METRICS_PORT}'
        f"/metrics | grep -E '^outfitter_otu_(devices|cleans|oldest_dirty)'"
    )
    values = dict(map(str.split, metrics.splitlines()))
    tour.check(
        values['outfitter_otu_devices{state="retired"}'] == '1.0'
        and float(values['outfitter_otu_cleans_total{result="failed"}']),
        'the retired drive and the failed clean are counted',
    )


def _release(tour: runner.Tour) -> None:
    tour.say(
        'An operator can return a drive without the cleaner, and is told if '
        'the cleaner has not erased it.'
    )
    data = pci_devices.data(_BROKEN)
    tour.run(f'truncate -s 0 {data}')
    warnings = [
        tour.run(f'{_OTU} release {_HOST} {address} --reason {reason}')
        for address, reason in ((_BROKEN, 'Wiped'), (_WORN, 'Repaired'))
    ]
    data.with_suffix('.broken').unlink()
    tour.check(
        ['NOT erased' in warning for warning in warnings] == [True, False],
        'only the release of the broken drive has a warning',
    )


def _audit(
    tour: runner.Tour, cloud: connection.Connection, server: str
) -> None:
    tour.say(
        'Was every drive that this project used erased? The audit trail '
        "answers, from beside Nova's API database."
    )

    def has_arrived() -> bool:
        history = otu_history.OtuUse.history(cloud.compute, instance_id=server)
        return any(use.outcome == 'released' for use in history.uses)

    process.wait_until(has_arrived, 'the host has sent its events', 60)
    rows = tour.run(
        f'{_OTU} history --project {cloud.current_project.name} '
        f'--server {server} -c Device -c Serial -c Outcome -c Method'
    )
    tour.check(
        (rows.count('| erased '), rows.count('| released by operator '))
        == (_COUNT - 1, 1),
        'it tells the erased drives from the one that was only released',
    )


def _devices(cloud: connection.Connection) -> dict[str, resources.OtuDevice]:
    # The pages are small so that the tour reads more than one.
    devices, _ = resources.OtuDevice.survey(cloud.compute, _HOST, page_size=3)
    return {device.address: device for device in devices}


def _restore(cloud: connection.Connection) -> None:
    """Leave every device available, however far the chapter got."""

    def are_available() -> bool:
        devices = _devices(cloud).values()
        for device in devices:
            if device.state == 'retired':
                device.release(cloud.compute, 'The tour has ended')
        return {device.state for device in devices} == {'available'}

    process.wait_until(are_available, 'the devices are clean', 120)

"""What a compute host reports of Outfitter's services on it."""

from typing import Any

import nova.conf
from nova.virt.libvirt import driver as libvirt_driver

from nova_plugin.compute import driver
from nova_plugin.compute import resource_tracker
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.store import presence
from outfitter import parts

CONF = nova.conf.CONF


def describe(
    tracker: resource_tracker.ResourceTracker,
) -> list[dict[str, Any]]:
    """Return the compute service, and the cleaner if one runs or should."""
    store = tracker.otu_store
    has_devices = store is not None and _guards_a_device(store.ledger)
    is_libvirt = isinstance(tracker.driver, libvirt_driver.LibvirtDriver)
    features = {
        parts.Feature.DEVICE_TAGS: isinstance(
            tracker.driver, driver.LibvirtDriver
        ),
        parts.Feature.ONE_TIME_USE: has_devices,
    }
    found = [
        {
            'binary': parts.Binary.COMPUTE.value,
            'alive': True,
            'version': parts.VERSION,
            'features': [name.value for name, on in features.items() if on],
            'unsupported_features': (
                [] if is_libvirt else [parts.Feature.DEVICE_TAGS.value]
            ),
        }
    ]
    if store and has_devices:
        is_alive, version = presence.find_cleaner(store.ledger.folder)
        if is_alive or CONF.outfitter.cleaning_profiles:
            found.append(
                {
                    'binary': parts.Binary.CLEANER.value,
                    'alive': is_alive,
                    'version': version,
                    'features': [parts.Feature.ONE_TIME_USE.value],
                }
            )
    return found


def _guards_a_device(host_ledger: ledger.Ledger) -> bool:
    # The ledger stays when the feature is turned off. It is not read here,
    # so that a locked ledger does not make the host look dead.
    snapshot = host_ledger.last_snapshot
    return not snapshot or any(
        device.is_guarded for device in snapshot.devices
    )

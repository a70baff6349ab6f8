"""Guarding PCI claims, so that each takes and burns only clean devices.

Every way of giving a device to an instance ends in one call of the PCI
tracker, ``claim_instance``, made under the resource tracker's lock.
"""

from collections.abc import Collection, Iterator, Sequence
import contextlib
import functools
from typing import Any

from nova import exception
from nova.objects import fields
from oslo_log import log as logging

from nova_plugin.one_time_use.store import device_store
from nova_plugin.one_time_use.tracker import pci_stats
from nova_plugin.one_time_use.tracker import reconcile
from nova_plugin.one_time_use.tracker import selection
from nova_plugin.one_time_use.tracker.reconcile import HostDevices

LOG = logging.getLogger(__name__)


class ClaimRefused(
    exception.ComputeResourcesUnavailable, exception.PciDeviceRequestFailed
):
    """No clean device could be claimed and burned.

    Nova reschedules a build on the first base class, and rolls an interface
    attachment back on the second.
    """


class _NotAsRecorded(Exception):
    """A claim has taken a device whose record may be out of date."""


class GuardedPciTracker:
    """Wraps Nova's PciDevTracker, and changes how it claims and saves."""

    def __init__(self, host: HostDevices) -> None:
        self._host = host
        self._store = host.store
        self._scanner = host.scanner
        self._tracker = tracker = host.scanner.tracker
        original = tracker.stats
        tracker.stats = pci_stats.Stats(
            original.numa_topology, None, original.dev_filter
        )
        tracker.stats.pools = original.pools

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tracker, name)

    @contextlib.contextmanager
    def restricted(
        self,
        instance: str,
        requests: Sequence[Any],
        providers: Collection[str] | None = None,
    ) -> Iterator[None]:
        """Let a claim see only the clean devices that are allocated to it.

        :param providers: The providers of its allocation, if known.
        """
        with _refused_on_error(instance):
            choice = selection.choose(
                self._host, instance, requests, providers
            )
        self._tracker.stats.choice = choice
        try:
            yield
        finally:
            self._tracker.stats.choice = None

    def claim_instance(
        self, context: Any, pci_requests: Any, instance_numa_topology: Any
    ) -> Any:
        """Claim as upstream Nova does, and burn the one-time-use devices."""
        instance = pci_requests.instance_uuid
        earlier = self._claimed(instance)
        claim = functools.partial(
            self._tracker.claim_instance,
            context,
            pci_requests,
            instance_numa_topology,
        )
        stats = self._tracker.stats
        with _refused_on_error(instance):
            try:
                with self._undone_on_failure(instance):
                    devices = claim()
                    self._check_identity(devices)
                    self._burn(instance, devices)
            except _NotAsRecorded:
                stats.choice = selection.choose_again(self._host, stats.choice)
                with self._undone_on_failure(instance):
                    devices = claim()
                    self._burn(instance, devices)
        # A live migration claims twice, for its flavor and for its ports.
        # Nova forgets the first claim, and so would never free it.
        if devices and self._has_protected(earlier):
            self._tracker.claims[instance] = earlier + devices
        return devices

    def save(self, context: Any) -> None:
        self._host.label_pci_devices()
        for pci in self._scanner.pci_devices():
            if pci.obj_what_changed():
                # Nova sets rp_uuid in place, which does not count as a change.
                # A save reads the row back, and would lose it.
                pci.extra_info = dict(pci.extra_info)
        self._tracker.save(context)

    def free_leftovers(self, instance: str) -> bool:
        """Free the devices of an instance that has left. Say if it had any."""
        self._tracker.allocations.pop(instance, None)
        self._tracker.claims.pop(instance, None)
        claims = self._scanner.claims()
        leftovers = [
            pci
            for pci in self._scanner.pci_devices()
            if claims.get(pci.address) == instance
        ]
        for device in leftovers:
            self._tracker._free_device(device)
        return bool(leftovers)

    def _has_protected(self, claimed: Sequence[Any]) -> bool:
        protected = self._host.identifier.protected()
        return not protected.isdisjoint(_whole_devices(claimed))

    def _check_identity(self, claimed: Sequence[Any]) -> None:
        """Look at the devices that were taken, as no others matter."""
        try:
            is_known = self._host.identifier.are_as_recorded(
                _whole_devices(claimed), {pci.address for pci in claimed}
            )
        except reconcile.FAULTS:
            is_known = not self._has_protected(claimed)
        if not is_known:
            raise _NotAsRecorded

    def _burn(self, instance: str, claimed: Sequence[Any]) -> None:
        try:
            guarded = self._host.guarded() if claimed else {}
        except reconcile.FAULTS:
            if self._has_protected(claimed):
                raise
            return
        devices = [
            guarded[pci.address] for pci in claimed if pci.address in guarded
        ]
        parents = [
            guarded[address]
            for address in {pci.parent_addr for pci in claimed}
            if address in guarded and not guarded[address].is_used_by(instance)
        ]
        if not (devices or parents):
            return
        allocation = self._store.allocation_of(instance)
        pci_providers = {
            pci.extra_info.get('rp_uuid')
            for pci in self._scanner.pci_devices()
        }
        # If no device is allocated, Nova later allocates the claimed one.
        if allocation.providers & pci_providers:
            for device in devices:
                if (
                    device.in_placement
                    and device.provider not in allocation.providers
                ):
                    raise device_store.Refused(
                        f'Device {device.address} is not the one that '
                        f'Placement allocated.'
                    )
        self._store.burn([*devices, *parents], instance, allocation.project_id)

    def _claimed(self, instance: str) -> list[Any]:
        return [
            pci
            for pci in self._tracker.claims.get(instance, ())
            if pci.status == fields.PciDeviceStatus.CLAIMED
        ]

    @contextlib.contextmanager
    def _undone_on_failure(self, instance: str) -> Iterator[None]:
        """Free what this claim took, and keep the instance's earlier one."""
        claims = self._tracker.claims
        earlier = claims.get(instance)
        try:
            yield
        except Exception:
            if claims.get(instance) is not earlier:
                for device in claims.pop(instance):
                    self._tracker._free_device(device)
                if earlier:
                    claims[instance] = earlier
            raise


def _whole_devices(claimed: Sequence[Any]) -> set[str]:
    return {pci.parent_addr or pci.address for pci in claimed}


@contextlib.contextmanager
def _refused_on_error(instance: str) -> Iterator[None]:
    try:
        yield
    except (
        exception.PciDeviceRequestFailed,
        device_store.Refused,
        *reconcile.FAULTS,
    ) as exc:
        LOG.warning('Refused a claim: %s', exc, instance_uuid=instance)
        # The server's owner can read this, so the cause is only in the log.
        raise ClaimRefused(
            reason='no clean PCI device could be claimed'
        ) from exc

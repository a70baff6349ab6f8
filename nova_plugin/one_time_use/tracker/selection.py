"""Choosing the devices that a claim may take: clean, and allocated to it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
import dataclasses
from typing import Any

from oslo_log import log as logging

from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.store.device_store import Refused
from nova_plugin.one_time_use.tracker import pci_stats
from nova_plugin.one_time_use.tracker import reconcile
from nova_plugin.one_time_use.tracker.reconcile import HostDevices

LOG = logging.getLogger(__name__)

_SUBSTITUTES_TO_TRY = 3


def choose(
    host: HostDevices,
    instance: str,
    requests: Sequence[Any],
    providers: Collection[str] | None,
) -> pci_stats.Choice:
    """Return the devices that an instance's claim may take.

    If an allocated device is no longer available, the allocation and the PCI
    requests are moved to a clean device of the same kind. While the ledger
    cannot be used, the claim may take only devices that are not one-time-use.

    :param providers: The providers of the instance's allocation, if known.
    :raises Refused: If the host has no such device.
    """
    if providers is None:
        providers = _allocated_providers(host, instance, requests)
    allocated = _addresses_of(host, providers)
    try:
        host.identifier.identify_if_changed(allocated)
        providers = _with_clean_devices(host, instance, requests, providers)
        unavailable = _unavailable(host, instance)
        classes = {
            address: device.resource_class
            for address, device in host.guarded().items()
        }
    except reconcile.FAULTS as exc:
        if not host.identifier.protected().isdisjoint(allocated):
            raise
        unavailable, classes = _withheld(host, instance, exc), {}
    allocated = _addresses_of(host, providers)
    for address, pci in allocated.items():
        classes[address] = host.scanner.resource_class(pci)
    return pci_stats.Choice(
        instance, unavailable, frozenset(allocated), classes
    )


def choose_again(
    host: HostDevices, choice: pci_stats.Choice
) -> pci_stats.Choice:
    """Return a choice as it is after every device has been identified."""
    try:
        host.identify()
        unavailable = _unavailable(host, choice.instance)
    except reconcile.FAULTS as exc:
        unavailable = _withheld(host, choice.instance, exc)
    return dataclasses.replace(choice, unavailable=unavailable)


def _addresses_of(
    host: HostDevices, providers: Collection[str]
) -> dict[str, Any]:
    """Map each provider's PCI address to one of its devices."""
    return {
        pci.parent_addr or pci.address: pci
        for pci in host.scanner.pci_devices()
        if pci.extra_info.get('rp_uuid') in providers
    }


def _with_clean_devices(
    host: HostDevices,
    instance: str,
    requests: Sequence[Any],
    providers: Collection[str],
) -> set[str]:
    """Return an allocation's providers, after replacing the unavailable."""
    _record_providers(host, providers)
    allocated = set(providers)
    for device in host.guarded().values():
        if device.provider not in allocated:
            continue
        with host.store.locked(device) as device:
            device = host.store.sync(device)
        if not device.is_available:
            old, new = _substitute(host, instance, device, allocated)
            _replace_provider(requests, old, new)
            allocated = allocated - {old} | {new}
    return allocated


def _unavailable(host: HostDevices, instance: str) -> Mapping[str, str]:
    # An instance may take more virtual functions of a device that it has.
    parents = set(host.scanner.parents().values())
    return {
        address: device.state
        for address, device in host.unavailable().items()
        if not (address in parents and device.is_used_by(instance))
    }


def _withheld(
    host: HostDevices, instance: str, fault: Exception
) -> Mapping[str, str]:
    LOG.debug(
        'The claim can take no one-time-use device: %s',
        fault,
        instance_uuid=instance,
    )
    return dict.fromkeys(host.identifier.protected(), 'withheld')


def _allocated_providers(
    host: HostDevices, instance: str, requests: Sequence[Any]
) -> set[str]:
    """Find the allocation's providers. Ask Placement only if it matters."""
    stats = host.scanner.tracker.stats
    protected = host.identifier.protected()
    providers = set()
    for request in requests:
        if pci_stats.is_for_port(request):
            continue
        if named := request.spec[0].get('rp_uuids'):
            providers.update(named.split(','))
        elif any(
            pci_stats.accepts_class(request, host.scanner.resource_class(pci))
            for pool in stats._filter_pools_for_spec(stats.pools, request)
            if pool['address'] in protected
            for pci in pool['devices']
        ):
            return set(host.store.allocation_of(instance).providers)
    return providers


def _record_providers(host: HostDevices, providers: Collection[str]) -> None:
    """Record allocated providers that an audit missed during an outage."""
    guarded = host.guarded()
    for pci in host.scanner.pci_devices():
        provider = pci.extra_info.get('rp_uuid')
        device = guarded.get(pci.address)
        if provider in providers and device and device.provider != provider:
            host.store.set_provider(device, provider)


def _substitute(
    host: HostDevices,
    instance: str,
    device: Device,
    allocated: Collection[str],
) -> tuple[str, str]:
    """Move an allocation to a clean device. Return the old and new providers.

    The scheduler's alternatives are other hosts, so it would not try another
    device on this one.
    """
    assert device.provider
    # A substitute is chosen by its record, so each must be up to date.
    host.identify()
    for other in _substitutes(host, device, allocated)[:_SUBSTITUTES_TO_TRY]:
        assert other.provider
        if host.store.reallocate(instance, device.provider, other.provider):
            LOG.warning(
                'One-time-use device %s is %s. Allocated %s instead.',
                device.address,
                device.state,
                other.address,
                instance_uuid=instance,
            )
            return device.provider, other.provider
        LOG.debug(
            'The claim passes over device %s: Placement has it reserved, or '
            'allocated to another consumer.',
            other.address,
            instance_uuid=instance,
        )
    raise Refused(
        f'Device {device.address} is {device.state}, and the host has no '
        f'clean device of the same model and tags.'
    )


def _substitutes(
    host: HostDevices, device: Device, allocated: Collection[str]
) -> list[Device]:
    """Return the available devices of the same model and tags.

    Those on the same NUMA node come first.
    """
    by_address = {pci.address: pci for pci in host.scanner.pci_devices()}
    dev_filter = host.scanner.tracker.dev_filter

    def kind(record: Device) -> object:
        spec = dev_filter.get_devspec(by_address[record.address])
        return record.model, spec and spec.get_tags()

    numa_node = by_address[device.address].numa_node
    return sorted(
        (
            other
            for other in host.guarded().values()
            if other.is_available
            and other.provider
            and other.provider not in allocated
            and kind(other) == kind(device)
        ),
        key=lambda other: by_address[other.address].numa_node != numa_node,
    )


def _replace_provider(requests: Iterable[Any], old: str, new: str) -> None:
    for request in requests:
        for spec in request.spec:
            if 'rp_uuids' in spec:
                spec['rp_uuids'] = spec['rp_uuids'].replace(old, new)

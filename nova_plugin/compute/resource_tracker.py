"""The resource tracker, with one-time-use devices guarded."""

from collections.abc import Collection
import contextlib
from typing import Any

from nova import context as nova_context
from nova import exception
from nova import utils
from nova.compute import resource_tracker
from nova.compute import vm_states
import nova.conf
from nova.pci import whitelist

from nova_plugin.one_time_use import flag
from nova_plugin.one_time_use import guard
from nova_plugin.one_time_use import guests
from nova_plugin.one_time_use import host as hosts
from nova_plugin.one_time_use import keeper as keepers
from nova_plugin.one_time_use import ledger as ledgers
from nova_plugin.one_time_use import placement
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import reports

CONF = nova.conf.CONF

# A fair lock is reentrant, so stock's methods can be called under it.
_locked = utils.synchronized(
    resource_tracker.COMPUTE_RESOURCE_SEMAPHORE, fair=True
)


class ResourceTracker(resource_tracker.ResourceTracker):
    """Is stock's, on a host that has never had a one-time-use device."""

    pci_tracker: Any
    reportclient: Any
    #: Set by :meth:`open_ledger`, if the host has one.
    keeper: keepers.Keeper | None = None
    _devices: hosts.Host | None = None

    def open_ledger(self) -> None:
        """Raise InvalidConfiguration if a device would go unprotected."""
        specs = whitelist.Whitelist(CONF.pci.device_spec).specs
        flag.check_spelling(specs)
        ledger = ledgers.Ledger(CONF.outfitter.device_ledger_path, self.host)
        try:
            if ledger.exists():
                ledger.check()
            elif any(map(flag.is_set, specs)):
                ledger.create()
            else:
                return
        except ledgers.LedgerError as exc:
            raise exception.InvalidConfiguration(str(exc)) from exc
        self.keeper = keepers.Keeper(
            ledger, placement.Placement(self.reportclient)
        )

    def _setup_pci_tracker(
        self, context: Any, compute_node: Any, resources: Any
    ) -> None:
        super()._setup_pci_tracker(context, compute_node, resources)
        if self._devices or not self.keeper:
            return
        # If this fails there is no tracker, rather than an unguarded one.
        tracker, self.pci_tracker = self.pci_tracker, None
        devices = hosts.Host(
            self.keeper,
            tracker,
            self.driver,
            compute_node,
            self.tracked_instances,
            CONF.outfitter.quarantine_new_devices,
        )
        flag.check_devices(tracker.dev_filter.specs, devices.pci_devices())
        try:
            devices.identify()
        except ledgers.LedgerError as exc:
            raise exception.InvalidConfiguration(str(exc)) from exc
        self._devices = devices
        self.pci_tracker = guard.GuardedPciTracker(devices)
        self.reportclient = reports.ReportClient(self.reportclient, devices)

    @_locked
    def instance_claim(
        self,
        context: Any,
        instance: Any,
        nodename: str,
        allocations: Any,
        limits: Any = None,
    ) -> Any:
        try:
            with self._steering(instance, allocations):
                return super().instance_claim(
                    context, instance, nodename, allocations, limits
                )
        except guard.ClaimRefused:
            # Stock does not expect a claim to fail once it has set these.
            self._unset_instance_host_and_node(instance)
            raise

    def _move_claim(
        self,
        context: Any,
        instance: Any,
        new_flavor: Any,
        nodename: str,
        migration: Any,
        allocations: Any,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        with self._steering(instance, allocations):
            return super()._move_claim(
                *(context, instance, new_flavor, nodename, migration),
                *(allocations, *args),
                **kwargs,
            )

    @_locked
    def claim_pci_devices(
        self, context: Any, pci_requests: Any, instance_numa_topology: Any
    ) -> Any:
        with contextlib.ExitStack() as stack:
            if self._devices:
                stack.enter_context(
                    self.pci_tracker.steering(
                        pci_requests.instance_uuid, pci_requests.requests
                    )
                )
            return super().claim_pci_devices(
                context, pci_requests, instance_numa_topology
            )

    def _steering(
        self, instance: Any, providers: Collection[str] | None
    ) -> Any:
        if not self._devices:
            return contextlib.nullcontext()
        requests = instance.pci_requests
        return self.pci_tracker.steering(
            instance.uuid,
            requests.requests if requests else [],
            providers or (),
        )

    @_locked
    def update_usage(self, context: Any, instance: Any, nodename: str) -> None:
        super().update_usage(context, instance, nodename)
        # After a move, stock loses track of an instance until its next audit.
        # It would keep its devices through a delete, or a shelve and unshelve.
        if (
            self._devices
            and not self.disabled(nodename)
            and vm_states.allow_resource_removal(
                instance.vm_state, instance.task_state
            )
            and self.pci_tracker.free_leftovers(instance.uuid)
        ):
            self._update(context.elevated(), self.compute_nodes[nodename])

    def _update(
        self, context: Any, compute_node: Any, startup: bool = False
    ) -> None:
        if self._devices:
            self.pci_tracker.stats.withheld = self._withheld(self._devices)
        super()._update(context, compute_node, startup)

    @_locked
    def _update_available_resource(
        self, context: Any, resources: Any, startup: bool = False
    ) -> None:
        super()._update_available_resource(context, resources, startup)
        if self._devices:
            self._devices.sweep()
            self._offer(self._devices)

    @_locked
    def settle_devices(self, *device_ids: str) -> None:
        """Record releases, and offer what has been cleaned.

        :param device_ids: Devices to check even if they seem at rest.
        """
        if devices := self._devices:
            named = map(devices.keeper.ledger.device, device_ids)
            try:
                devices.settle({*devices.pending(), *named})
                devices.settle(devices.touched())
            finally:
                self._offer(devices)

    @_locked
    def request_clean(
        self, device: records.Device, user_id: str | None
    ) -> records.Device:
        assert self.keeper
        for child in self._devices.pci_devices() if self._devices else ():
            if child.parent_addr == device.address and hosts.user_of(child):
                raise keepers.Refused(
                    f'Server {child.instance_uuid} has a virtual function of '
                    f'device {device.address}.'
                )
        return self.keeper.request_clean(device, user_id)

    def check_start(self, instance: str, xml: str) -> None:
        """Raise if a libvirt guest would get another's one-time-use device."""
        if self.keeper and (addresses := list(guests.addresses_in(xml))):
            if self._devices:
                _locked(self._devices.identify)()
            guests.check_start(
                self.keeper.ledger.devices(), instance, addresses
            )

    def _offer(self, devices: hosts.Host) -> None:
        if self.pci_tracker.stats.withheld != self._withheld(devices):
            for node in self.compute_nodes.values():
                self._update(nova_context.get_admin_context(), node)

    @staticmethod
    def _withheld(devices: hosts.Host) -> frozenset[str]:
        """Return the unclean devices that Placement cannot hold back."""
        return frozenset(
            address
            for address, device in devices.unclean().items()
            if not (device.in_placement and device.present)
        )

"""The resource tracker, with one-time-use devices guarded."""

from collections.abc import Callable, Collection
import contextlib
from typing import Any, TypeVar

from nova import context as nova_context
from nova import exception
from nova import objects
from nova import utils
from nova.compute import resource_tracker
from nova.compute import vm_states
import nova.conf
from nova.pci import manager as pci_manager
from nova.pci import whitelist
from oslo_log import log as logging

from nova_plugin import compat
from nova_plugin.one_time_use.store import device_store
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.store import placement
from nova_plugin.one_time_use.tracker import claims
from nova_plugin.one_time_use.tracker import device_spec
from nova_plugin.one_time_use.tracker import hypervisor
from nova_plugin.one_time_use.tracker import opening
from nova_plugin.one_time_use.tracker import polling
from nova_plugin.one_time_use.tracker import reconcile
from nova_plugin.one_time_use.tracker import report_client
from nova_plugin.one_time_use.tracker import revisions
from nova_plugin.one_time_use.tracker import scanning
from nova_plugin.one_time_use.tracker import unsupported
from outfitter import errors

CONF = nova.conf.CONF
LOG = logging.getLogger(__name__)

_Result = TypeVar('_Result')

# The seconds for which a lock of the ledger is waited for, once.
_LEDGER_TIMEOUT = 10

# A fair lock is reentrant, so Nova's own methods can be called under it.
_locked = utils.synchronized(
    resource_tracker.COMPUTE_RESOURCE_SEMAPHORE, fair=True
)


class ResourceTracker(resource_tracker.ResourceTracker):
    """On a host that has never had such a device, this acts as Nova's own."""

    pci_tracker: Any
    reportclient: Any
    #: Set by :meth:`open_ledger`, if the host has one.
    otu_store: device_store.DeviceStore | None = None
    _devices: reconcile.HostDevices | None = None
    _revisions: revisions.Revisions | None = None
    _opener: opening.Opener | None = None
    _poller: polling.Poller | None = None

    def open_ledger(self) -> None:
        """Open the ledger, after creating or upgrading it if need be.

        :raises InvalidConfiguration: If a device would go unprotected.
        """
        specs = whitelist.Whitelist(CONF.pci.device_spec).specs
        device_spec.check_spelling(specs)
        host_ledger = ledger.Ledger(
            CONF.outfitter.device_ledger_path, self.host, _LEDGER_TIMEOUT
        )
        if not compat.HAS_ONE_TIME_USE:
            entries = [spec.dev_spec_conf for spec in specs]
            if problems := list(unsupported.problems(entries, host_ledger)):
                raise exception.InvalidConfiguration(' '.join(problems))
            return
        if is_flagged := any(map(device_spec.is_set, specs)):
            hypervisor.check_driver(self.driver)
        opener = opening.Opener(host_ledger)
        if opener.open_at_start(is_flagged):
            self._opener = opener
            self.otu_store = device_store.DeviceStore(
                host_ledger, placement.Placement(self.reportclient)
            )

    def _setup_pci_tracker(
        self, context: Any, compute_node: Any, resources: Any
    ) -> None:
        if self._devices or not self.otu_store:
            super()._setup_pci_tracker(context, compute_node, resources)
            return
        reported = resources.get('pci_passthrough_devices', '[]')
        super()._setup_pci_tracker(context, compute_node, resources)
        # If this fails there is no tracker, rather than an unguarded one.
        tracker, self.pci_tracker = self.pci_tracker, None
        devices = self._new_host_devices(
            context, compute_node, tracker, reported
        )
        device_spec.check_devices(
            tracker.dev_filter.specs, devices.scanner.pci_devices()
        )
        try:
            devices.identify()
        except reconcile.FAULTS as exc:
            # A claim of a device, and a report to Placement, try again first.
            LOG.warning('One-time-use devices have to wait: %s', exc)
        # Nova's own save waits for Placement, which may be down.
        for pci_device in devices.label_pci_devices():
            pci_device.save()
        self._devices = devices
        self.pci_tracker = claims.GuardedPciTracker(devices)
        self.reportclient = report_client.ReportClient(
            self.reportclient, devices
        )
        self._poller = polling.Poller(devices, _locked(devices.reconcile))

    def _new_host_devices(
        self, context: Any, node: Any, tracker: Any, reported: str
    ) -> reconcile.HostDevices:
        """:param tracker: A PCI tracker that has saved nothing yet."""
        assert self.otu_store
        if not self._revisions:
            self._revisions = revisions.Revisions(
                objects.PciDeviceList.get_by_compute_node(context, node.id)
            )
        return reconcile.HostDevices(
            self.otu_store,
            scanning.Scanner(tracker, reported),
            self._revisions,
            hypervisor.Guests(self.driver, self.tracked_instances),
            node,
            CONF.outfitter.quarantine_new_devices,
        )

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
            with self._restricted(instance, allocations):
                return super().instance_claim(
                    context, instance, nodename, allocations, limits
                )
        except claims.ClaimRefused:
            # Nova does not expect a claim to fail once it has set these.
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
        with self._restricted(instance, allocations):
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
                    self.pci_tracker.restricted(
                        pci_requests.instance_uuid, pci_requests.requests
                    )
                )
            return super().claim_pci_devices(
                context, pci_requests, instance_numa_topology
            )

    def _restricted(
        self, instance: Any, providers: Collection[str] | None
    ) -> Any:
        if not self._devices:
            return contextlib.nullcontext()
        requests = instance.pci_requests
        return self.pci_tracker.restricted(
            instance.uuid,
            requests.requests if requests else [],
            providers or (),
        )

    @_locked
    def update_usage(self, context: Any, instance: Any, nodename: str) -> None:
        super().update_usage(context, instance, nodename)
        # After a move, Nova loses track of an instance until its next audit.
        # The instance would keep its devices through a delete or a shelve.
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
        if self._devices:
            # Only this audit finds a device that was attached by hand.
            self._devices.guests.forget()
        super()._update_available_resource(context, resources, startup)
        if self._devices:
            try:
                self._devices.audit()
            except reconcile.FAULTS as exc:
                LOG.warning('One-time-use devices are not audited: %s', exc)
            self._offer(self._devices)

    def reconcile_devices(self, retry_stalled: bool) -> None:
        """Record the devices that servers have left, and offer clean ones.

        This takes the tracker's lock only if something is due.

        :param retry_stalled: Also try what an earlier call left waiting.
        """
        if not (self._opener and self._poller and self._devices):
            return
        try:
            self._opener.open()
            self._poller.poll(retry_stalled)
            if retry_stalled and self.reportclient.is_behind:
                self._catch_up(self._devices)
        finally:
            self._offer(self._devices)

    @_locked
    def _catch_up(self, devices: reconcile.HostDevices) -> None:
        """Report what was left out during a fault."""
        devices.audit()
        self._report()

    @_locked
    def with_devices(
        self, action: Callable[[reconcile.HostDevices], _Result]
    ) -> _Result:
        """Act on the host's devices, with no claim or audit under way."""
        if not self._devices:
            raise device_store.Refused(
                'The host has not found its devices yet.',
                errors.Code.OTU_HOST_NOT_READY,
            )
        # An operator's command is rare, and may follow a change by hand.
        self._devices.guests.forget()
        return action(self._devices)

    def check_start(self, instance: str, xml: str) -> None:
        """Raise if a libvirt guest would get another's one-time-use device."""
        if not self.otu_store:
            return
        addresses = set(hypervisor.addresses_in(xml))
        if self._devices:
            # A guest that is resumed gets its SR-IOV ports only afterwards.
            addresses |= {
                address
                for address, holder in self._devices.scanner.claims().items()
                if holder == instance
            }
        if addresses:
            self._check_start(instance, addresses)

    @_locked
    def _check_start(self, instance: str, addresses: set[str]) -> None:
        host = self._devices or self._devices_before_first_audit()
        parents = host.scanner.parents()
        addresses = {parents.get(address, address) for address in addresses}
        try:
            devices = host.identifier.records_for_start(addresses)
        except reconcile.FAULTS as exc:
            if host.identifier.protected().isdisjoint(addresses):
                return
            LOG.warning('Refused a start: %s', exc, instance_uuid=instance)
            raise exception.InstancePowerOnFailure(
                reason='its PCI devices cannot be checked just now'
            ) from exc
        hypervisor.check_start(devices, instance, addresses)

    def _devices_before_first_audit(self) -> reconcile.HostDevices:
        """Nova resumes guests as it starts, before it has a PCI tracker."""
        context = nova_context.get_admin_context()
        (name,) = self.driver.get_available_nodes()
        node = objects.ComputeNode.get_by_host_and_nodename(
            context, self.host, name
        )
        reported = self.driver._get_pci_passthrough_devices()
        tracker = pci_manager.PciDevTracker(context, node)
        tracker.update_devices_from_hypervisor_resources(reported)
        return self._new_host_devices(context, node, tracker, reported)

    def _offer(self, devices: reconcile.HostDevices) -> None:
        """Report the PCI pools again, if other devices are now withheld."""
        if self.pci_tracker.stats.withheld != self._withheld(devices):
            self._report()

    @_locked
    def _report(self) -> None:
        for node in self.compute_nodes.values():
            self._update(nova_context.get_admin_context(), node)

    def _withheld(self, devices: reconcile.HostDevices) -> frozenset[str]:
        """Return the unavailable devices that have no provider to reserve.

        While the ledger cannot be read, that is every one-time-use device.
        """
        try:
            unavailable = devices.unavailable()
        except ledger.LedgerError:
            return devices.identifier.protected()
        parents = set(devices.scanner.parents().values())
        return frozenset(
            address
            for address, device in unavailable.items()
            if address in parents
            or not (device.in_placement and device.present)
        )

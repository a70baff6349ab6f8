"""A copy, in Nova's database, of the revision of each record of the ledger.

A ledger cannot tell by itself that it has been restored from a backup, and a
device with a ``physical_network`` has no provider that could. So the id and
the revision of each record go into the ``label`` of the device's row in
``pci_devices``, in the write that also stores a claim.

Nova never reads that column, and sets it anew whenever it starts. So the copy
is also lost if a service without this ledger has managed the device.
"""

from collections.abc import Iterable, Sequence
import re
from typing import Any

from nova_plugin.one_time_use.records import Device

_LABEL = re.compile(
    r'outfitter:(?P<id>.+):(?P<revision>[0-9]+)(?P<retired>:retired)?'
)


class Revisions:
    def __init__(self, pci_devices: Sequence[Any]) -> None:
        """:param pci_devices: The rows, before Nova's start updates them."""
        labels = [_LABEL.fullmatch(pci.label) for pci in pci_devices]
        self._retired = {
            label['id']: bool(label['retired']) for label in labels if label
        }
        self._highest = {
            label['id']: int(label['revision']) for label in labels if label
        }
        self._stored = {pci.address: pci.label for pci in pci_devices}

    def of(self, device: Device) -> int:
        """Return the highest revision that a record is known to have had."""
        return self._highest.get(device.id, 0)

    def is_retired(self, device: Device) -> bool:
        """Say whether a record was retired at its highest revision."""
        return self._retired.get(device.id, False)

    def confirm(self, device: Device) -> bool:
        """Say whether Nova's database was last used with this ledger."""
        if device.revision:
            return device.id in self._highest
        # The version that wrote the record set no label, but Nova had a row.
        return device.address in self._stored

    def accept(self, devices: Iterable[Device]) -> None:
        """Note the revisions of records that were checked against the host."""
        for device in devices:
            if device.revision >= self.of(device):
                self._retired[device.id] = device.retirement is not None
            self._highest[device.id] = max(self.of(device), device.revision)

    def label(
        self, devices: Iterable[Device], pci_devices: Iterable[Any]
    ) -> list[Any]:
        """Label Nova's objects, and return those that now need saving."""
        accepted = {
            device.address: device
            for device in devices
            if device.present and device.id in self._highest
        }
        self.accept(accepted.values())
        changed = []
        for pci in pci_devices:
            if device := accepted.get(pci.address):
                label = f'outfitter:{device.id}:{self.of(device)}'
                if self.is_retired(device):
                    label += ':retired'
                if pci.label != label:
                    pci.label = label
                    changed.append(pci)
        return changed

    def keep_labels(self, pci_devices: Iterable[Any]) -> None:
        """Give Nova's objects the labels that their rows had at the start."""
        for pci in pci_devices:
            label = self._stored.get(pci.address, '')
            if _LABEL.fullmatch(label) and pci.label != label:
                pci.label = label

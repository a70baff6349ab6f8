"""Why a host must not start on a release of Nova that lacks the flag.

Nothing guards a device there. The flag would be ignored, and a device that a
later release has left dirty would be offered like any other.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from oslo_utils import strutils

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.tracker.spelling import FLAG

NEEDS = 'One-time-use devices need Nova 2025.2 or later.'

_ANY_VENDOR = '*'


def problems(
    specs: Sequence[Mapping[str, Any]], host_ledger: ledger.Ledger
) -> Iterator[str]:
    """:param specs: The entries of ``[pci] device_spec``, as written."""
    # A value that is neither true nor false may be meant as true.
    if any(
        strutils.bool_from_string(spec.get(FLAG, False), default=True)
        for spec in specs
    ):
        yield (
            f'{NEEDS} This release would ignore {FLAG} in [pci] device_spec, '
            f'and give a used device to the next server. Upgrade Nova, or '
            f'remove the flagged entries.'
        )
    try:
        devices = (
            host_ledger.devices() if specs and host_ledger.exists() else []
        )
    except ledger.LedgerError as exc:
        yield (
            f'{NEEDS} This host has had such devices, and which of them are '
            f'dirty is not known. {exc}'
        )
        return
    if exposed := [
        f'{device.address} ({device.state})'
        for device in devices
        if not device.is_available
        and any(_could_match(spec, device) for spec in specs)
    ]:
        yield (
            f'{NEEDS} This release could give a server these devices, which '
            f'are not clean: {", ".join(exposed)}. Clean them under a later '
            f'release, or give each entry of [pci] device_spec a vendor_id '
            f'other than theirs. If you have erased or removed them yourself, '
            f'move {host_ledger.folder} away.'
        )


def _could_match(spec: Mapping[str, Any], device: records.Device) -> bool:
    """Say whether an entry could offer a device.

    Only the vendor rules that out. The device may have moved to another
    address, and its virtual functions have another product ID.
    """
    vendor = str(spec.get('vendor_id', _ANY_VENDOR)).strip()
    try:
        return int(vendor, 16) == int(device.model.partition(':')[0], 16)
    except ValueError:
        return True

"""Why the cleaner must not touch a device yet."""

from nova_plugin.one_time_use import sharing
from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.store.ledger import Ledger
from nova_plugin.one_time_use.transitions import State


def find(ledger: Ledger, device: Device) -> str | None:
    """Say why a locked device has to wait, if it does."""
    if ledger.is_worked_on(device.address):
        return 'The programs of an earlier clean are still running.'
    if not is_seen(device):
        return (
            'The compute service has not seen the device since the host '
            'started or the device was plugged in.'
        )
    port = busy_port(ledger, device)
    return port_state(port) if port else None


def is_seen(device: Device) -> bool:
    """Say whether the compute service has looked at what the address has."""
    return not device.boot_id or (device.boot_id, device.inode) == (
        sysfs.boot_id(),
        sysfs.Function(device.address).inode,
    )


def busy_port(ledger: Ledger, device: Device) -> Device | None:
    """Return another port of a drive that a server or a cleaner has."""
    for port in sharing.other_ports(device, ledger.devices()):
        if port.state is State.IN_USE or ledger.is_worked_on(port.address):
            return port
    return None


def port_state(port: Device) -> str:
    return f"The drive's other port, {port.address}, is {port.state}."

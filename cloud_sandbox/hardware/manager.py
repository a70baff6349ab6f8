"""ironic-python-agent's generic hardware manager, on simulated disks."""

from typing import Any

# Importing this registers the options that the next import reads.
from ironic_python_agent import config  # noqa: F401
from ironic_python_agent import hardware


class HardwareManager(hardware.GenericHardwareManager):
    """The real manager, which here sees four disks and touches none."""

    def list_block_devices(self, *args: Any, **kwargs: Any) -> list[Any]:
        return [
            hardware.BlockDevice(f'sd{letter}', 'simulated', 2**40, False)
            for letter in 'abcd'
        ]

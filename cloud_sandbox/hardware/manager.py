"""ironic-python-agent's generic hardware manager, on simulated disks."""

from typing import Any

from ironic_python_agent import config

# The next import reads these options.
config.populate_config()

from ironic_python_agent import hardware  # noqa: E402


class HardwareManager(hardware.GenericHardwareManager):
    """The real manager, which here sees four disks and touches none."""

    def list_block_devices(self, *args: Any, **kwargs: Any) -> list[Any]:
        return [
            hardware.BlockDevice(f'sd{letter}', 'simulated', 2**40, False)
            for letter in 'abcd'
        ]

"""Running a driver's own checks of a step's arguments, before it runs."""

from collections.abc import Iterator
from typing import Any

from ironic.common import exception
from ironic.drivers.modules.intel_ipmi import management as intel_management
from ironic.drivers.modules.redfish import firmware as redfish_firmware
from ironic.drivers.modules.redfish import firmware_utils
from ironic.drivers.modules.redfish import raid as redfish_raid

from ironic_plugin.plan import masking
from ironic_plugin.plan import raid
from ironic_plugin.plan import steps

_SPEED_SELECT = 'management.configure_intel_speedselect'


def problems(task: Any, step: steps.Step) -> Iterator[str]:
    """Describe what the node's driver would refuse. Nothing asks the BMC."""
    try:
        yield from _check(task, step)
    except exception.InvalidParameterValue as exc:
        # The message for a schema's error quotes all of the arguments.
        cause = getattr(exc.__context__, 'message', None) or str(exc)
        yield masking.scrubbed(
            f'{steps.name_of(step)}: {cause.rstrip(".")}.', steps.args_of(step)
        )


def has_redfish_raid(task: Any) -> bool:
    return isinstance(task.driver.raid, redfish_raid.RedfishRAID)


def _check(task: Any, step: steps.Step) -> Iterator[str]:
    # An argument that is missing has been reported already.
    name, args = steps.name_of(step), steps.args_of(step)
    interface = getattr(task.driver, step['interface'])
    if name == raid.APPLY and args.get('raid_config') is not None:
        if has_redfish_raid(task) and any(
            disk.get('size_gb') == 'MAX' and not disk.get('physical_disks')
            for disk in raid.disks_of(step)
        ):
            yield 'Redfish RAID takes the size MAX only with physical_disks.'
        interface.validate_raid_config(task, args['raid_config'])
    elif (
        name == 'firmware.update'
        and isinstance(interface, redfish_firmware.RedfishFirmware)
        and 'settings' in args
    ):
        firmware_utils.validate_firmware_interface_update_args(
            args['settings']
        )
    elif (
        name == _SPEED_SELECT
        and isinstance(interface, intel_management.IntelIPMIManagement)
        and 'intel_speedselect_config' in args
    ):
        sockets = args.get('socket_count', 1)
        interface._validate_input(args['intel_speedselect_config'], sockets)
        # The driver's check takes "2", and the step then fails on it.
        if not isinstance(sockets, int):
            yield f'{name} takes a whole number, unquoted, for socket_count.'

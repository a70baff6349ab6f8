"""Reads from a node's interfaces which deploy steps it supports."""

from collections.abc import Iterator
import functools
from typing import Any

from ironic.common import driver_factory
from ironic.common import exception
from ironic.conductor import steps as conductor_steps
from ironic.conf import CONF
from ironic.drivers import base
from ironic.drivers.modules import agent
from ironic.drivers.modules import agent_base
from ironic.drivers.modules import noop
from ironic.drivers.modules import pxe
from ironic.drivers.modules import ramdisk
from ironic.drivers.modules.redfish import raid as redfish_raid

from ironic_plugin import compat
from ironic_plugin.plan import raid
from ironic_plugin.plan import steps
from ironic_plugin.plan import support

_AGENT_STEPS_KEY = 'agent_cached_deploy_steps'


def of(task: Any, any_instance: bool = False) -> support.NodeSupport:
    """Return what the task's node supports.

    :param any_instance: Assume an instance that is written to a local disk,
        in place of the node's present instance.
    """
    ranks = conductor_steps.DEPLOYING_INTERFACE_PRIORITY
    interfaces = {name: getattr(task.driver, name) for name in ranks}
    deploy = interfaces['deploy'] = _deploy_interface(task, any_instance)
    uses_agent = isinstance(deploy, agent.CustomAgentDeploy) and (
        any_instance or task.driver.storage.should_write_image(task)
    )
    is_anaconda = isinstance(deploy, pxe.PXEAnacondaDeploy)
    # An interface overrides get_deploy_steps in order to add the agent's.
    extended_by_agent = [
        name
        for name, interface in interfaces.items()
        if type(interface).get_deploy_steps
        is not base.BaseInterface.get_deploy_steps
    ]
    has_agent_steps = _AGENT_STEPS_KEY in task.node.driver_internal_info
    in_band = set(map(steps.name_of, agent_base.get_steps(task, 'deploy')))
    out_of_band = {
        steps.name_of(step)
        for interface in interfaces.values()
        if not isinstance(interface, agent.AgentRAID)
        for step in interface.deploy_steps
    }
    return support.NodeSupport(
        offered=[
            step
            for interface in interfaces.values()
            for step in interface.get_deploy_steps(task)
        ],
        ranks=ranks,
        missing={
            name: task.node.get_interface(name)
            for name, interface in interfaces.items()
            if isinstance(interface, noop.FailMixin)
        },
        uses_agent=uses_agent,
        deploy_step_boots=is_anaconda
        or isinstance(deploy, ramdisk.RamdiskDeploy),
        deploy_step_is_last=is_anaconda,
        expected_from_agent=interfaces['raid'].deploy_steps,
        awaiting_agent=extended_by_agent
        if uses_agent and not has_agent_steps
        else (),
        from_agent=in_band - out_of_band,
        disallowed=CONF.api.disallow_deploy_steps,
        additive=CONF.outfitter.additive_steps,
        raid_deletes_by_default=not _has_redfish_raid(task),
        raid_never_deletes=_has_redfish_raid(task),
        check_raid=functools.partial(_raid_problems, task),
    )


def _deploy_interface(task: Any, any_instance: bool) -> Any:
    deploy = task.driver.deploy
    if not compat.is_autodetect(deploy):
        return deploy
    if any_instance:
        # The last interface is the fallback, for any image.
        return driver_factory.get_interface(
            driver_factory.get_hardware_type(task.node.driver),
            'deploy',
            compat.autodetect_candidates()[-1],
        )
    # Autodetect switches as a deploy starts. This is its choice for now.
    return deploy._create_switchable_interface(task)[0]


def _has_redfish_raid(task: Any) -> bool:
    return isinstance(task.driver.raid, redfish_raid.RedfishRAID)


def _raid_problems(task: Any, step: steps.Step) -> Iterator[str]:
    config = steps.args_of(step).get('raid_config')
    if config is None:
        return
    try:
        task.driver.raid.validate_raid_config(task, config)
    except exception.InvalidParameterValue as exc:
        yield f'{str(exc).rstrip(".")}.'
    if _has_redfish_raid(task) and any(
        disk.get('size_gb') == 'MAX' and not disk.get('physical_disks')
        for disk in raid.disks_of(step)
    ):
        yield 'Redfish RAID takes the size MAX only with physical_disks.'

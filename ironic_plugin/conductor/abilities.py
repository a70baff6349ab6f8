"""Asking a node's interfaces what they can do."""

from collections.abc import Iterator
import functools
from typing import Any

from ironic.common import driver_factory
from ironic.common import exception
from ironic.conductor import steps as stock_steps
from ironic.conf import CONF
from ironic.drivers import base
from ironic.drivers.modules import agent
from ironic.drivers.modules import agent_base
from ironic.drivers.modules import autodetect
from ironic.drivers.modules import noop
from ironic.drivers.modules import pxe
from ironic.drivers.modules import ramdisk
from ironic.drivers.modules.redfish import raid as redfish_raid

from ironic_plugin import raid
from ironic_plugin import steps
from ironic_plugin import support

_AGENTS_STEPS = 'agent_cached_deploy_steps'


def of(task: Any, any_instance: bool = False) -> support.Abilities:
    """:param any_instance: Assume a usual instance, not the node's present."""
    ranks = stock_steps.DEPLOYING_INTERFACE_PRIORITY
    interfaces = {x: getattr(task.driver, x) for x in ranks}
    deploy = interfaces['deploy'] = _deploy_interface(task, any_instance)
    uses_agent = isinstance(deploy, agent.CustomAgentDeploy) and (
        any_instance or task.driver.storage.should_write_image(task)
    )
    is_anaconda = isinstance(deploy, pxe.PXEAnacondaDeploy)
    # An interface with its own way to list steps is one that asks the agent.
    open_ended = [
        name
        for name, x in interfaces.items()
        if type(x).get_deploy_steps is not base.BaseInterface.get_deploy_steps
    ]
    has_heard = _AGENTS_STEPS in task.node.driver_internal_info
    in_band = set(map(steps.name_of, agent_base.get_steps(task, 'deploy')))
    out_of_band = {
        steps.name_of(x)
        for interface in interfaces.values()
        if not isinstance(interface, agent.AgentRAID)
        for x in interface.deploy_steps
    }
    return support.Abilities(
        offered=[
            y for x in interfaces.values() for y in x.get_deploy_steps(task)
        ],
        ranks=ranks,
        lacking={
            name: task.node.get_interface(name)
            for name, x in interfaces.items()
            if isinstance(x, noop.FailMixin)
        },
        uses_agent=uses_agent,
        boots_at_once=is_anaconda or isinstance(deploy, ramdisk.RamdiskDeploy),
        ends_at_once=is_anaconda,
        expected=interfaces['raid'].deploy_steps,
        awaited=open_ended if uses_agent and not has_heard else (),
        from_agent=in_band - out_of_band,
        disallowed=CONF.api.disallow_deploy_steps,
        raid_deletes_by_default=not _has_redfish_raid(task),
        raid_never_deletes=_has_redfish_raid(task),
        check_raid=functools.partial(_raid_problems, task),
    )


def _deploy_interface(task: Any, any_instance: bool) -> Any:
    deploy = task.driver.deploy
    if not isinstance(deploy, autodetect.AutodetectDeploy):
        return deploy
    if any_instance:
        # The last is the one for every image that no other claims.
        return driver_factory.get_interface(
            driver_factory.get_hardware_type(task.node.driver),
            'deploy',
            CONF.autodetect_deploy_interfaces[-1],
        )
    # It chooses as the deploy starts, and would choose this now.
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
        x.get('size_gb') == 'MAX' and not x.get('physical_disks')
        for x in raid.disks_of(step)
    ):
        yield 'Redfish RAID takes the size MAX only with physical_disks.'

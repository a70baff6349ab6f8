"""Asking a node's interfaces what they can do."""

from collections.abc import Iterator
import functools
from typing import Any

from ironic.common import exception
from ironic.conductor import steps as stock_steps
from ironic.conf import CONF
from ironic.drivers import base
from ironic.drivers.modules import agent
from ironic.drivers.modules import agent_base
from ironic.drivers.modules import autodetect
from ironic.drivers.modules import noop

from ironic_plugin import raid
from ironic_plugin import steps
from ironic_plugin import support

_AGENTS_STEPS = 'agent_cached_deploy_steps'


def of(task: Any) -> support.Abilities:
    ranks = stock_steps.DEPLOYING_INTERFACE_PRIORITY
    interfaces = {x: getattr(task.driver, x) for x in ranks}
    if isinstance(interfaces['deploy'], autodetect.AutodetectDeploy):
        # It chooses as the deploy starts, and would choose this now.
        interfaces['deploy'], *_ = (
            task.driver.deploy._create_switchable_interface(task)
        )
    uses_agent = isinstance(
        interfaces['deploy'], agent.CustomAgentDeploy
    ) and task.driver.storage.should_write_image(task)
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
        awaited=open_ended if uses_agent and not has_heard else (),
        from_agent=in_band - out_of_band,
        disallowed=CONF.api.disallow_deploy_steps,
        raid_deletes_by_default=task.node.raid_interface != 'redfish',
        check_raid=functools.partial(_raid_problems, task),
    )


def _raid_problems(task: Any, step: steps.Step) -> Iterator[str]:
    config = steps.args_of(step).get('raid_config')
    if config is None:
        return
    try:
        task.driver.raid.validate_raid_config(task, config)
    except exception.InvalidParameterValue as exc:
        yield f'{str(exc).rstrip(".")}.'
    if task.node.raid_interface == 'redfish' and any(
        x.get('size_gb') == 'MAX' and not x.get('physical_disks')
        for x in raid.disks_of(step)
    ):
        yield 'Redfish RAID takes the size MAX only with physical_disks.'

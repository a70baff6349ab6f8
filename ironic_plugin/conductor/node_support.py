"""Reads from a node's interfaces which deploy steps it supports."""

import functools
from typing import Any

from ironic.common import driver_factory
from ironic.conductor import steps as conductor_steps
from ironic.conf import CONF
from ironic.drivers import base
from ironic.drivers.modules import agent
from ironic.drivers.modules import agent_base
from ironic.drivers.modules import noop
from ironic.drivers.modules import pxe
from ironic.drivers.modules import ramdisk
from ironic.drivers.modules.ansible import deploy as ansible

from ironic_plugin import compat
from ironic_plugin.conductor import bios_changes
from ironic_plugin.conductor import step_arguments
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
    has_local_disk = any_instance or task.driver.storage.should_write_image(
        task
    )
    uses_agent = has_local_disk and isinstance(deploy, agent.CustomAgentDeploy)
    is_redfish_raid = step_arguments.has_redfish_raid(task)
    is_anaconda = isinstance(deploy, pxe.PXEAnacondaDeploy)
    # An interface overrides get_deploy_steps in order to add the agent's.
    extended_by_agent = [
        name
        for name, interface in interfaces.items()
        if type(interface).get_deploy_steps
        is not base.BaseInterface.get_deploy_steps
    ]
    info = task.node.driver_internal_info
    has_agent_steps = _AGENT_STEPS_KEY in info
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
        writes_image=uses_agent or isinstance(deploy, ansible.AnsibleDeploy),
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
        raid_deletes_by_default=not is_redfish_raid,
        raid_never_deletes=is_redfish_raid,
        has_agent_raid=isinstance(interfaces['raid'], agent.AgentRAID),
        hardware_managers=info.get('hardware_manager_version') or ()
        if has_agent_steps
        else (),
        check_arguments=functools.partial(step_arguments.problems, task),
        bios=bios_changes.cached(task),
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

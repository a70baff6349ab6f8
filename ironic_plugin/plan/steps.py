"""Deploy steps and templates, as plain data."""

from collections.abc import Iterable, Mapping, Sequence
import dataclasses
from typing import Any

# The keys are interface, step, priority and, optionally, args.
Step = Mapping[str, Any]

#: The steps that make up a deploy, with the priorities that they must keep.
CORE = {
    'deploy.deploy': 100,
    'deploy.write_image': 80,
    'deploy.execute_bootc_install': 80,
    'deploy.prepare_instance_boot': 60,
    'deploy.set_boot_to_disk': 60,
    'deploy.tear_down_agent': 40,
    'deploy.switch_to_tenant_network': 30,
    'deploy.boot_instance': 20,
}
BIOS = 'bios.apply_configuration'
BIOS_RESET = 'bios.factory_reset'
#: The highest priority that Ironic's table can hold.
MAX_PRIORITY = 2**31 - 1
#: The priorities at which the agent is running.
IN_BAND = range(CORE['deploy.tear_down_agent'] + 1, CORE['deploy.deploy'])
#: The steps that write the instance's image.
IMAGE = ('deploy.write_image', 'deploy.execute_bootc_install')

_MAX_LISTED = 5


@dataclasses.dataclass(frozen=True)
class Template:
    name: str
    steps: Sequence[Step]
    aliases: Sequence[str] = ()


def name_of(step: Step) -> str:
    return f'{step["interface"]}.{step["step"]}'


def args_of(step: Step) -> Mapping[str, Any]:
    return step.get('args') or {}


def listed(names: Iterable[str]) -> str:
    """Join some names in a sentence, or the first few of many."""
    shown = sorted(names)
    if (more := len(shown) - _MAX_LISTED) > 1:
        shown[_MAX_LISTED:] = [f'{more} more']
    *others, last = shown
    return f'{", ".join(others)} and {last}' if others else last


def plain(step: Step) -> dict[str, Any]:
    """Return only a step's four keys, with a string priority as a number."""
    return {
        'interface': step['interface'],
        'step': step['step'],
        'args': dict(args_of(step)),
        'priority': int(step['priority']),
    }

"""The faults of a merged plan that no step has alone."""

from collections.abc import Iterable, Iterator, Sequence
import itertools

from ironic_plugin.plan import origins
from ironic_plugin.plan import raid
from ironic_plugin.plan import raid_layouts
from ironic_plugin.plan import steps
from ironic_plugin.plan.steps import Step
from ironic_plugin.plan.support import NodeSupport

# The start of the names of the steps that overwrite every disk.
_ERASING = ('deploy.burnin_disk', 'deploy.erase_devices')
_BOOT_ENTRY = ('deploy.prepare_instance_boot', 'deploy.set_boot_to_disk')


def destructions(merged: Sequence[Step], node: NodeSupport) -> Iterator[str]:
    """Describe each step that would destroy what the deploy has written."""
    for step in _after(merged, steps.IMAGE, node) if node.writes_image else ():
        if steps.name_of(step).startswith(_ERASING):
            harm = 'would destroy the image'
        elif raid_layouts.takes_any_disks(step, node.raid_never_deletes) and (
            # These two have a problem of their own, with the same fix.
            not raid.makes_root(step)
            and not raid.deletes(step, node.raid_deletes_by_default)
        ):
            harm = 'names no physical_disks, and so could destroy the image'
        else:
            continue
        yield (
            f'{origins.describe(step)}, {harm}. Give it priority '
            f'{node.before_image.start} or more.'
        )
    for step in _after(merged, _BOOT_ENTRY, node):
        if steps.name_of(step) == 'deploy.clean_uefi_nvram':
            yield (
                f"{origins.describe(step)}, would remove the instance's boot "
                f'entry. Give it priority {steps.CORE[_BOOT_ENTRY[0]] + 1} or '
                f'more.'
            )


def shared_disks(merged: Sequence[Step], node: NodeSupport) -> Iterator[str]:
    layouts = raid_layouts.on_the_same_disks(merged, node.raid_never_deletes)
    if all(map(node.has_begun, layouts)):
        return
    sources = {origins.of(step)['source'] for step in layouts}
    fix = 'Put the logical disks in one step'
    if not any(map(raid_layouts.is_software, layouts)):
        fix += ', or give each step physical_disks of its own'
    yield (
        f'The RAID layouts from {steps.listed(sources)} may use the same '
        f'disks. {fix}.'
    )


def missing_arguments(merged: Sequence[Step]) -> Iterator[str]:
    """Describe each step that runs by default, and cannot run as it is."""
    for step in merged:
        if origins.of(step)['source'] not in (origins.AGENT, origins.DRIVER):
            continue
        for argument, info in (step.get('argsinfo') or {}).items():
            if info.get('required') and argument not in steps.args_of(step):
                yield (
                    f'{origins.describe(step)}, needs the argument {argument}.'
                    f' Request a template that gives it, or that disables the '
                    f'step with priority 0.'
                )


def _after(
    merged: Sequence[Step], names: Iterable[str], node: NodeSupport
) -> list[Step]:
    """Return the steps yet to run after the first with one of the names."""
    for position, step in enumerate(merged):
        if steps.name_of(step) in names:
            later = merged[position + 1 :]
            return list(itertools.filterfalse(node.has_begun, later))
    return []

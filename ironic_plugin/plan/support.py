"""Whether a node can run a step, by what its interfaces have reported."""

from collections.abc import (
    Callable,
    Collection,
    Hashable,
    Iterator,
    Mapping,
    Sequence,
)
import dataclasses
import difflib

from ironic_plugin.plan import bios_registry
from ironic_plugin.plan import origins
from ironic_plugin.plan import raid
from ironic_plugin.plan import raid_layouts
from ironic_plugin.plan import steps
from ironic_plugin.plan.steps import Step

# The steps of these interfaces reboot into the agent and wait for it.
_NEEDING_RAMDISK = ('bios', 'firmware', 'raid')
_BEFORE_DEPLOY = range(steps.CORE['deploy.deploy'] + 1, steps.MAX_PRIORITY + 1)


@dataclasses.dataclass(frozen=True)
class NodeSupport:
    """The steps that a node's interfaces offer, and the limits on them."""

    #: Every known step, with its default priority and its argsinfo.
    offered: Sequence[Step]
    #: Among steps of one priority, a higher-ranked interface runs first.
    ranks: Mapping[str, int]
    #: For each interface that the node lacks, its no-op, such as ``no-raid``.
    missing: Mapping[str, str] = dataclasses.field(default_factory=dict)
    #: Whether a ramdisk writes the image, with the agent or with Ansible.
    writes_image: bool = False
    #: Whether ``deploy.deploy`` itself boots the instance or its installer.
    deploy_step_boots: bool = False
    #: Whether the deploy ends with ``deploy.deploy``, skipping any later step.
    deploy_step_is_last: bool = False
    #: The interfaces to which the agent has yet to add its steps.
    awaiting_agent: Collection[str] = ()
    #: The agent's steps whose arguments the conductor knows in advance.
    expected_from_agent: Sequence[Step] = ()
    #: The names of the steps that the agent has added.
    from_agent: Collection[str] = ()
    #: The names in ``[api] disallow_deploy_steps``.
    disallowed: Collection[str] = ()
    #: The names in ``[outfitter] additive_steps``.
    additive: Collection[str] = ()
    raid_deletes_by_default: bool = False
    #: Whether the RAID interface accepts ``delete_existing`` and ignores it.
    raid_never_deletes: bool = False
    #: Whether the agent makes the RAID volumes.
    has_agent_raid: bool = False
    #: The names of the agent's hardware managers, once it has reported them.
    hardware_managers: Collection[str] = ()
    #: Yields the driver's own reasons to refuse a step's arguments.
    check_arguments: Callable[[Step], Iterator[str]] = lambda _: iter(())
    #: The BIOS settings that Ironic has cached, with their registry.
    bios: bios_registry.Cache = dataclasses.field(default_factory=dict)
    #: The identities of the steps that have begun, in a running deploy.
    begun: Collection[Hashable] = ()

    @property
    def before_image(self) -> range:
        """The usual priorities of a step that has to precede the image."""
        if self.deploy_step_boots:
            return _BEFORE_DEPLOY
        return range(steps.CORE['deploy.write_image'] + 1, steps.IN_BAND.stop)

    def has_begun(self, step: Step) -> bool:
        return origins.identity(step) in self.begun

    def offered_step(self, name: str) -> Step | None:
        return _named(name, self.offered)

    def is_unverified(self, step: Step) -> bool:
        """Say whether only the agent, once it boots, could offer a step."""
        is_known = self.offered_step(steps.name_of(step))
        return not is_known and step['interface'] in self.awaiting_agent


def problems(step: Step, node: NodeSupport) -> Iterator[str]:
    """Describe each reason why the node cannot run a step."""
    name, interface = steps.name_of(step), step['interface']
    if interface in node.missing:
        yield (
            f'{name} cannot run, because the {interface} interface of the '
            f'node is {node.missing[interface]}.'
        )
        return
    offered = node.offered_step(name)
    hint = '' if offered else _suggestion(name, node)
    if not (offered or node.is_unverified(step)):
        yield f'The node has no step {name}.{hint}'
        return
    if known := offered or _named(name, node.expected_from_agent):
        yield from _bad_arguments(step, known.get('argsinfo') or {})
    if not step['priority']:
        return
    if reason := _bad_priority(step, node):
        if name == raid.APPLY and _deletes_too_late(step, node):
            hint = (
                ' To keep the existing volumes, give delete_existing: false.'
            )
        priority = step['priority']
        yield f'{name} cannot run at priority {priority}: {reason}.{hint}'
    if name == raid.APPLY:
        yield from raid.bad_flags(step)
        if [*node.hardware_managers] == [raid_layouts.GENERIC_MANAGER]:
            yield from _refused_by_generic_agent(step, node)
    if not node.has_begun(step):
        yield from node.check_arguments(step)


def warnings(step: Step, node: NodeSupport) -> Iterator[str]:
    """Describe what only another hardware manager of the agent could do."""
    if step['priority'] and not node.hardware_managers:
        for refusal in _refused_by_generic_agent(step, node):
            yield f'{refusal} It works only with another hardware manager.'


def _refused_by_generic_agent(step: Step, node: NodeSupport) -> Iterator[str]:
    needs = '; '.join(raid_layouts.generic_agent_needs(step))
    if needs and node.has_agent_raid:
        yield f'For {raid.APPLY}, the generic agent needs {needs}.'


def _named(name: str, among: Sequence[Step]) -> Step | None:
    return next((step for step in among if steps.name_of(step) == name), None)


def _suggestion(name: str, node: NodeSupport) -> str:
    names = list(map(steps.name_of, node.offered))
    found = difflib.get_close_matches(name, names, 1, 0.8)
    return f' Did you mean {found[0]}?' if found else ''


def _bad_arguments(step: Step, known: Mapping[str, Step]) -> Iterator[str]:
    name, given = steps.name_of(step), steps.args_of(step)
    for argument in sorted(given.keys() - known.keys()):
        yield (
            f'{name} has no argument {argument}. It takes '
            f'{", ".join(sorted(known)) or "none"}.'
        )
    for argument, info in known.items():
        if step['priority'] and info.get('required') and argument not in given:
            yield f'{name} needs the argument {argument}.'


def _deletes_too_late(step: Step, node: NodeSupport) -> bool:
    return (
        node.writes_image
        and raid.deletes(step, node.raid_deletes_by_default)
        and not raid.makes_root(step)
        and step['priority'] < node.before_image.start
    )


def _bad_priority(step: Step, node: NodeSupport) -> str | None:
    name, priority = steps.name_of(step), step['priority']
    is_in_band = node.is_unverified(step) or name in node.from_agent
    lowest, why = 1, ''
    needs_ramdisk = step['interface'] in _NEEDING_RAMDISK
    if name != 'deploy.deploy' and node.deploy_step_is_last:
        lowest, why = _BEFORE_DEPLOY.start, 'deploy.deploy ends this deploy'
    elif needs_ramdisk and node.deploy_step_boots:
        lowest, why = _BEFORE_DEPLOY.start, 'deploy.deploy boots the instance'
    elif raid.makes_root(step) and node.writes_image:
        lowest = node.before_image.start
        why = 'a root volume is made before the image is written'
    elif _deletes_too_late(step, node):
        lowest = node.before_image.start
        why = 'it deletes volumes, which would erase the image'
    elif is_in_band:
        lowest = steps.IN_BAND.start
        why = 'only the agent could have this step'
    elif needs_ramdisk and node.offered_step('deploy.tear_down_agent'):
        lowest, why = steps.IN_BAND.start, 'the ramdisk is gone by then'
    if is_in_band and not lowest <= priority < steps.IN_BAND.stop:
        return f'{why}, so it takes {lowest} to {steps.IN_BAND.stop - 1}'
    if priority < lowest:
        return f'{why}, so it takes {lowest} or more'
    return None

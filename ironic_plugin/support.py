"""Whether a node can run a step, as far as can be known so far."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
import dataclasses
import difflib

from ironic_plugin import raid
from ironic_plugin import steps
from ironic_plugin.steps import Step

# These restart the machine into the agent, and wait to hear from it.
_NEEDING_RAMDISK = ('bios', 'firmware', 'raid')


@dataclasses.dataclass(frozen=True)
class Abilities:
    """What a node's interfaces say of themselves."""

    #: Every step that is known, with its default priority and its argsinfo.
    offered: Sequence[Step]
    #: The order of interfaces among steps of one priority, the highest first.
    ranks: Mapping[str, int]
    #: The implementation, such as ``no-raid``, of each one that is lacking.
    lacking: Mapping[str, str] = dataclasses.field(default_factory=dict)
    uses_agent: bool = False
    #: The interfaces to which the agent has yet to add its steps.
    awaited: Collection[str] = ()
    #: The names of the steps that it has added.
    from_agent: Collection[str] = ()
    disallowed: Collection[str] = ()
    raid_deletes_by_default: bool = False
    #: Describes what the RAID interface has against a step.
    check_raid: Callable[[Step], Iterator[str]] = lambda _: iter(())

    def offer(self, name: str) -> Step | None:
        return next(
            (x for x in self.offered if steps.name_of(x) == name), None
        )

    def is_unverified(self, step: Step) -> bool:
        is_known = self.offer(steps.name_of(step))
        return not is_known and step['interface'] in self.awaited


def problems(step: Step, node: Abilities) -> Iterator[str]:
    name, interface = steps.name_of(step), step['interface']
    if interface in node.lacking:
        yield (
            f'{name} cannot run, because the {interface} interface of the '
            f'node is {node.lacking[interface]}.'
        )
        return
    offered = node.offer(name)
    hint = '' if offered else _nearest(name, node)
    if not (offered or node.is_unverified(step)):
        yield f'The node has no step {name}.{hint}'
        return
    if offered:
        yield from _bad_arguments(step, offered.get('argsinfo') or {})
    if not step['priority']:
        return
    if bad := _bad_priority(step, node):
        yield f'{name} cannot run at priority {step["priority"]}: {bad}.{hint}'
    if name == raid.APPLY:
        yield from node.check_raid(step)


def _nearest(name: str, node: Abilities) -> str:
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
    for argument, about in known.items():
        if (
            step['priority']
            and about.get('required')
            and argument not in given
        ):
            yield f'{name} needs the argument {argument}.'


def _bad_priority(step: Step, node: Abilities) -> str | None:
    name, priority = steps.name_of(step), step['priority']
    is_in_band = node.is_unverified(step) or name in node.from_agent
    least, why = 1, ''
    if raid.makes_root(step) and node.offer('deploy.write_image'):
        least = raid.BEFORE_IMAGE.start
        why = 'a root volume is made before the image is written'
    elif is_in_band:
        least = steps.IN_BAND.start
        why = 'only the agent could have this step'
    elif node.uses_agent and step['interface'] in _NEEDING_RAMDISK:
        least, why = steps.IN_BAND.start, 'the agent is gone by then'
    if is_in_band and not least <= priority < steps.IN_BAND.stop:
        return f'{why}, so it takes {least} to {steps.IN_BAND.stop - 1}'
    if priority < least:
        return f'{why}, so it takes {least} or more'
    return None

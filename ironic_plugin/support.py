"""Whether a node can run a step, as far as can be known so far."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
import dataclasses
import difflib

from ironic_plugin import raid
from ironic_plugin import steps
from ironic_plugin.steps import Step

# These restart the machine into the agent, and wait to hear from it.
_NEEDING_RAMDISK = ('bios', 'firmware', 'raid')
_BEFORE_DEPLOY = range(steps.CORE['deploy.deploy'] + 1, steps.MAX_PRIORITY + 1)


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
    #: Whether ``deploy.deploy`` itself boots the instance or its installer.
    boots_at_once: bool = False
    #: Whether the deploy ends with ``deploy.deploy``, whatever comes after it.
    ends_at_once: bool = False
    #: The interfaces to which the agent has yet to add its steps.
    awaited: Collection[str] = ()
    #: What the conductor knows of some of those steps already.
    expected: Sequence[Step] = ()
    #: The names of the steps that the agent has added.
    from_agent: Collection[str] = ()
    disallowed: Collection[str] = ()
    raid_deletes_by_default: bool = False
    #: Whether the RAID interface takes ``delete_existing``, and ignores it.
    raid_never_deletes: bool = False
    #: Describes what the RAID interface has against a step.
    check_raid: Callable[[Step], Iterator[str]] = lambda _: iter(())

    @property
    def before_image(self) -> range:
        """The usual priorities of a step that has to precede the image."""
        if self.boots_at_once:
            return _BEFORE_DEPLOY
        return range(steps.CORE['deploy.write_image'] + 1, steps.IN_BAND.stop)

    def offer(self, name: str) -> Step | None:
        return _named(name, self.offered)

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
    if known := offered or _named(name, node.expected):
        yield from _bad_arguments(step, known.get('argsinfo') or {})
    if not step['priority']:
        return
    if bad := _bad_priority(step, node):
        yield f'{name} cannot run at priority {step["priority"]}: {bad}.{hint}'
    if name == raid.APPLY:
        yield from node.check_raid(step)


def _named(name: str, among: Sequence[Step]) -> Step | None:
    return next((x for x in among if steps.name_of(x) == name), None)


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
    needs_ramdisk = step['interface'] in _NEEDING_RAMDISK
    if name != 'deploy.deploy' and node.ends_at_once:
        least, why = _BEFORE_DEPLOY.start, 'deploy.deploy ends this deploy'
    elif needs_ramdisk and node.boots_at_once:
        least, why = _BEFORE_DEPLOY.start, 'deploy.deploy boots the instance'
    elif raid.makes_root(step) and node.uses_agent:
        least = node.before_image.start
        why = 'a root volume is made before the image is written'
    elif is_in_band:
        least = steps.IN_BAND.start
        why = 'only the agent could have this step'
    elif needs_ramdisk and node.uses_agent:
        least, why = steps.IN_BAND.start, 'the agent is gone by then'
    if is_in_band and not least <= priority < steps.IN_BAND.stop:
        return f'{why}, so it takes {least} to {steps.IN_BAND.stop - 1}'
    if priority < least:
        return f'{why}, so it takes {least} or more'
    return None

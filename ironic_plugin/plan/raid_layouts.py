"""What the agent and the disks allow of RAID layouts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
import dataclasses
import json
from typing import Any

from ironic_plugin.plan import raid
from ironic_plugin.plan.steps import Step

#: The name under which ironic-python-agent reports its own hardware manager.
GENERIC_MANAGER = 'generic_hardware_manager'

_SOFTWARE = 'software'
_SOFTWARE_LEVELS = ('0', '1', '1+0', '5', '6')
# Two logical disks that differ in one of these are on different disks.
_SELECTORS = ('controller', 'disk_type', 'interface_type')

_Disk = Mapping[str, Any]


def generic_agent_needs(step: Step) -> Iterator[str]:
    """Yield what the agent's generic hardware manager misses in a layout.

    It makes only software RAID. It also counts the machine's disks, which only
    the machine knows.
    """
    disks = raid.disks_of(step)
    if not disks:
        return
    if any(disk.get('controller') != _SOFTWARE for disk in disks):
        yield '"controller": "software" in each logical disk'
    if len(disks) > 2:
        yield 'at most two logical disks'
    if disks[0].get('raid_level') != '1':
        yield 'RAID level 1 for the first logical disk'
    if len(disks) == 2:
        first, second = disks
        if second.get('raid_level') not in _SOFTWARE_LEVELS:
            yield f'one of the RAID levels {", ".join(_SOFTWARE_LEVELS)}'
        if first.get('size_gb') == second.get('size_gb') == 'MAX':
            yield 'the size MAX in only one logical disk'
        name = first.get('volume_name')
        if name is not None and name == second.get('volume_name'):
            yield 'a different volume_name for each logical disk'
    if not all(map(_has_valid_hints, disks)):
        yield 'physical_disks as two or more device hints'


def _has_valid_hints(disk: _Disk) -> bool:
    hints = disk.get('physical_disks')
    return hints is None or (
        isinstance(hints, list)
        and len(hints) > 1
        and all(isinstance(hint, Mapping) for hint in hints)
    )


def takes_any_disks(step: Step, is_redfish: bool) -> bool:
    """Say whether a layout may be made on disks that are already in use."""
    return any(
        not _physical_disks(disk)
        and (is_redfish or disk.get('controller') == _SOFTWARE)
        for disk in raid.disks_of(step)
    )


@dataclasses.dataclass
class _Claims:
    """The first layout to use each disk of one kind, by its position."""

    first: int
    unnamed: int | None = None
    named: dict[str, tuple[int, bool]] = dataclasses.field(
        default_factory=dict
    )

    def rival(self, disk: _Disk) -> int | None:
        names = _physical_disks(disk)
        if not names:
            return self.first
        for name in names & self.named.keys():
            position, is_shared = self.named[name]
            if not (is_shared and disk.get('share_physical_disks')):
                return position
        return self.unnamed

    def add(self, disk: _Disk, position: int) -> None:
        names = _physical_disks(disk)
        if not names and self.unnamed is None:
            self.unnamed = position
        is_shared = bool(disk.get('share_physical_disks'))
        for name in names:
            self.named.setdefault(name, (position, is_shared))


def on_the_same_disks(plan: Sequence[Step], is_redfish: bool) -> list[Step]:
    """Return the layouts that may use a disk which another layout uses.

    Ironic lays each step out on its own, as if every disk were empty.
    """
    claims: dict[tuple[str, ...], _Claims] = {}
    involved = set()
    for position, step in enumerate(plan):
        disks = [_selection(disk, is_redfish) for disk in raid.disks_of(step)]
        for disk in disks:
            for earlier in _of_same_kind(claims, _kind(disk)):
                if (rival := earlier.rival(disk)) is not None:
                    involved |= {rival, position}
        for disk in disks:
            of_kind = claims.setdefault(_kind(disk), _Claims(position))
            of_kind.add(disk, position)
    return [plan[position] for position in sorted(involved)]


def is_software(step: Step) -> bool:
    return any(
        disk.get('controller') == _SOFTWARE for disk in raid.disks_of(step)
    )


def _selection(disk: _Disk, is_redfish: bool) -> _Disk:
    """Return the fields that keep a logical disk apart from another step's."""
    if disk.get('controller') == _SOFTWARE:
        # Whatever its disks, each step of the agent starts again at /dev/md0.
        return {}
    # Redfish RAID chooses disks without regard to the controller.
    return {**disk, 'controller': None} if is_redfish else disk


def _kind(disk: _Disk) -> tuple[str, ...]:
    return tuple(str(disk.get(selector) or '') for selector in _SELECTORS)


def _of_same_kind(
    claims: Mapping[tuple[str, ...], _Claims], kind: Iterable[str]
) -> Iterator[_Claims]:
    for other, found in claims.items():
        if all(
            first == second or not (first and second)
            for first, second in zip(kind, other, strict=True)
        ):
            yield found


def _physical_disks(disk: _Disk) -> set[str]:
    given = disk.get('physical_disks')
    names = given if isinstance(given, list) else []
    return {json.dumps(name, sort_keys=True) for name in names}

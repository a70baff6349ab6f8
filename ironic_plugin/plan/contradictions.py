"""The ways in which one template would undo another.

Steps are grouped by what they set, and are never compared in pairs. So the
work grows with their number, and each clash is reported once.
"""

import collections
from collections.abc import (
    Callable,
    Collection,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
import json
from typing import NamedTuple

from ironic_plugin.plan import bios
from ironic_plugin.plan import raid
from ironic_plugin.plan import steps
from ironic_plugin.plan.steps import name_of
from ironic_plugin.plan.steps import Step
from ironic_plugin.plan.steps import Template

_INJECT_FILES = 'deploy.inject_files'
# Repeating one of these steps adds to its effect. If any other step is
# repeated with different arguments, the last run undoes the earlier ones.
_ADDITIVE = (steps.BIOS, raid.APPLY, _INJECT_FILES)


class _Entry(NamedTuple):
    template: str
    step: Step


def find(
    templates: Sequence[Template],
    user_steps: Sequence[Step],
    raid_deletes_by_default: bool = False,
    additive: Collection[str] = (),
) -> list[str]:
    """Describe each clash, among the steps that the user does not replace.

    :param additive: The names of further steps whose repeats add up.
    """
    replaced = set(map(name_of, user_steps))
    entries = [
        _Entry(template.name, step)
        for template in sorted(templates, key=lambda template: template.name)
        for step in template.steps
        if name_of(step) not in replaced
    ]
    running = sorted(
        (entry for entry in entries if entry.step['priority']),
        key=lambda entry: -entry.step['priority'],
    )
    clashes = [
        *_disagreements(entries, _whether_it_runs),
        *_disagreements(running, _bios_values),
        *_disagreements(running, _files),
        *_disagreements(running, lambda step: _arguments(step, additive)),
        *_bios_resets(running),
        *_raid_clashes(running, raid_deletes_by_default),
    ]
    return [f'{steps.listed(names)} {clash}' for names, clash in clashes]


def _disagreements(
    entries: Iterable[_Entry],
    choices_of: Callable[[Step], Iterable[tuple[str, str]]],
) -> Iterator[tuple[set[str], str]]:
    """Yield each thing that several templates set, to different values.

    :param choices_of: Yields what a step sets, as the words for a clash over
        it, and the value.
    """
    templates = collections.defaultdict(set)
    values = collections.defaultdict(set)
    for entry in entries:
        for clash, value in choices_of(entry.step):
            templates[clash].add(entry.template)
            values[clash].add(value)
    for clash in sorted(templates):
        if len(templates[clash]) > 1 and len(values[clash]) > 1:
            yield templates[clash], clash


def _whether_it_runs(step: Step) -> Iterator[tuple[str, str]]:
    runs = bool(step['priority'])
    yield f'disagree on whether {name_of(step)} runs', str(runs)


def _bios_values(step: Step) -> Iterator[tuple[str, str]]:
    for name, value in bios.settings_of(step).items():
        # Ironic converts a value to its setting's type: 1 is "1".
        text = str(value)
        if text.lower() in ('true', 'false'):
            text = text.lower()
        yield f'give BIOS setting {name} different values', text


def _files(step: Step) -> Iterator[tuple[str, str]]:
    files = steps.args_of(step).get('files')
    if name_of(step) != _INJECT_FILES or not isinstance(files, list):
        return
    # The agent refuses a malformed list, so it is ignored here.
    for file in filter(lambda file: isinstance(file, Mapping), files):
        place = str(file.get('path'))
        if 'partition' in file:
            place += f' of partition {file["partition"]}'
        yield f'write the file {place} differently', _as_json(file)


def _arguments(
    step: Step, additive: Collection[str]
) -> Iterator[tuple[str, str]]:
    name = name_of(step)
    if name in steps.CORE:
        clash = f'give {name}, which runs once, different arguments'
    elif name in _ADDITIVE or name in additive:
        return
    else:
        clash = (
            f'give {name} different arguments, and it is not in [outfitter] '
            f'additive_steps'
        )
    yield clash, _as_json(steps.args_of(step))


def _bios_resets(running: Sequence[_Entry]) -> Iterator[tuple[set[str], str]]:
    if names := _undone(
        running,
        lambda step: name_of(step) == steps.BIOS,
        lambda step: name_of(step) == steps.BIOS_RESET,
    ):
        yield names, 'set BIOS values and then reset them'


def _raid_clashes(
    running: Sequence[_Entry], deletes_by_default: bool
) -> Iterator[tuple[set[str], str]]:
    roots = {
        entry.template for entry in running if raid.makes_root(entry.step)
    }
    if len(roots) > 1:
        yield roots, 'each have a RAID layout for the root volume'
    elif names := _undone(
        running,
        lambda step: name_of(step) == raid.APPLY,
        lambda step: raid.deletes(step, deletes_by_default),
    ):
        yield names, 'make a RAID layout and then delete it'


def _undone(
    running: Sequence[_Entry],
    does: Callable[[Step], bool],
    undoes: Callable[[Step], bool],
) -> set[str]:
    """Return the templates of which one undoes what another has done."""
    involved: set[str] = set()
    doers: set[str] = set()
    # The doers that are not yet among those involved.
    pending: set[str] = set()
    for template, step in running:
        if undoes(step) and len(doers) > (template in doers):
            involved |= {template, *pending}
            pending.clear()
        if does(step):
            doers.add(template)
            pending.add(template)
    return involved


def _as_json(value: object) -> str:
    return json.dumps(value, sort_keys=True)

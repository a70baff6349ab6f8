"""Where a planned step came from, and how that is stored and shown."""

from collections.abc import Hashable, Mapping
from typing import Any

from ironic_plugin.plan import masking
from ironic_plugin.plan import raid
from ironic_plugin.plan import steps
from ironic_plugin.plan.steps import Step

#: The sources of steps other than templates, whose names are in upper case.
AGENT, DRIVER, RESTORE, USER = 'agent', 'driver', 'restore', 'user'

#: The codes that say why the plan changed or added a step. They are stored.
TRANSLATED, DELETION_ADDED, RESTORES_BIOS = (
    'translated',
    'deletion_added',
    'restores_bios',
)

_NOTES = {
    TRANSLATED: (
        f'Translated from {raid.LEGACY_CREATE} at priority '
        '{written_priority}, to run before the image is written.'
    ),
    DELETION_ADDED: 'Added, because Redfish RAID ignores delete_existing.',
    RESTORES_BIOS: 'Puts back the settings that an earlier deploy changed.',
}
_NOTE_KEYS = ('note_code', 'written_priority')
_SOURCES = {
    AGENT: 'the agent',
    DRIVER: 'the driver',
    RESTORE: "the node's BIOS settings to restore",
    USER: "the user's request",
    None: 'a conductor without the hook',
}
# A planned step holds its origin under this key.
_KEY = 'outfitter'


def attach(step: Step, **origin: Any) -> Step:
    """Return a step with its origin.

    :param origin: ``source``, and any of ``position`` (among the steps of that
        source), ``unverified``, ``note_code`` and ``written_priority``.
    """
    return {**step, _KEY: origin}


def of(step: Step) -> Mapping[str, Any]:
    return step.get(_KEY) or {}


def is_added_deletion(step: Step) -> bool:
    return of(step).get('note_code') == DELETION_ADDED


def identity(step: Step) -> Hashable:
    """Return a key that finds the same step when the plan is made again."""
    origin = of(step)
    return steps.name_of(step), origin.get('source'), origin.get('position')


def recorded(step: Step) -> dict[str, Any]:
    """Return a planned step as a deploy's record holds it: with no secret."""
    origin = of(step)
    return {
        **steps.plain(step),
        'args': masking.masked(steps.args_of(step)),
        'source': origin.get('source'),
        'verified': not origin.get('unverified'),
        # During an upgrade, conductors of the previous release still write a
        # sentence under this key, and serve the key as they find it.
        'note': origin.get('note'),
        **{key: origin[key] for key in _NOTE_KEYS if key in origin},
    }


def shown(recorded_step: Step) -> dict[str, Any]:
    """Return a recorded step as the API shows it, with its note in words."""
    view = {
        key: value
        for key, value in recorded_step.items()
        if key not in _NOTE_KEYS
    }
    return {**view, 'note': _note(recorded_step)}


def describe(step: Step) -> str:
    """Name a planned step and its source for a log, without its arguments."""
    source = of(step).get('source')
    return (
        f'{steps.name_of(step)} at priority {step["priority"]}, from '
        f'{_SOURCES.get(source, f"template {source}")}'
    )


def explain(step: Step) -> str:
    """Describe a planned step, and what planning has done to it, for a log."""
    sentences = [f'{describe(step)}.', _note(of(step))]
    if of(step).get('unverified'):
        sentences.append('It is unverified until the agent lists its steps.')
    return ' '.join(filter(None, sentences))


def _note(values: Mapping[str, Any]) -> str | None:
    if sentence := _NOTES.get(values.get('note_code', '')):
        return sentence.format_map(values)
    return values.get('note')

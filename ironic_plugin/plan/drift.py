"""How a deployed node has come to differ from what its deploy did."""

from collections.abc import Iterator, Mapping, Sequence
import hashlib
import json
from typing import Any, NamedTuple

from ironic_plugin.plan import bios
from ironic_plugin.plan import masking
from ironic_plugin.plan import steps
from ironic_plugin.plan.steps import Step

BIOS, TEMPLATE = 'bios', 'template'


class Reading(NamedTuple):
    """A BIOS setting as Ironic has cached it."""

    value: str | None
    attribute_type: str | None
    #: When Ironic read this value from the BMC.
    read_at: str | None


class Edition(NamedTuple):
    """A template as it is now."""

    steps: Sequence[Step]
    digest: str
    updated_at: str | None


def digest(template_steps: Sequence[Step]) -> str:
    """Return what a deploy's record keeps to recognize a template's steps."""
    text = json.dumps(list(map(steps.plain, template_steps)), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def values_set_by(plan: Sequence[Step]) -> dict[str, Any]:
    """Return the BIOS values that a recorded plan left, except secrets."""
    values: dict[str, Any] = {}
    for step in plan:
        if steps.name_of(step) == steps.BIOS_RESET:
            values.clear()
        values |= bios.settings_of(step)
    return {
        name: value for name, value in values.items() if value != masking.MASK
    }


def of_bios(
    deployed: Mapping[str, Any], cache: Mapping[str, Reading]
) -> Iterator[dict[str, Any]]:
    for name in sorted(deployed.keys() & cache.keys()):
        reading = cache[name]
        # A BMC never gives a password back.
        if reading.value is None or bios.is_secret(
            name, reading.attribute_type
        ):
            continue
        current = masking.masked(reading.value)
        is_text = reading.attribute_type in ('Enumeration', 'String')
        normalized = str if is_text else bios.comparable
        if normalized(current) != normalized(deployed[name]):
            if isinstance(deployed[name], bool):
                current = bios.converted(current, bool)
            yield _view(BIOS, name, reading.read_at, deployed[name], current)


def of_templates(
    deploy: Mapping[str, Any], editions: Mapping[str, Edition]
) -> Iterator[dict[str, Any]]:
    """Yield each of a recorded deploy's templates that has changed or is gone.

    :param editions: The templates, by their names and by their aliases.
    """
    for template in deploy['templates']:
        name = template['name']
        if not (edition := editions.get(name)):
            yield _view(TEMPLATE, name, None, current='deleted')
        elif _is_edited(template, deploy, edition):
            yield _view(TEMPLATE, name, edition.updated_at, current='edited')


def _is_edited(
    template: Mapping[str, Any], deploy: Mapping[str, Any], edition: Edition
) -> bool:
    if 'digest' in template:
        return bool(template['digest'] != edition.digest)
    # A conductor of an earlier release has recorded only the planned steps.
    if (edition.updated_at or '') <= deploy['started_at']:
        return False
    planned = [
        step for step in deploy['steps'] if step['source'] == template['name']
    ]
    return _in_any_order(planned) != _in_any_order(edition.steps)


def _in_any_order(some_steps: Sequence[Step]) -> list[str]:
    return sorted(
        json.dumps(masking.masked(steps.plain(step)), sort_keys=True)
        for step in some_steps
        if step['priority']
    )


def _view(
    kind: str,
    name: str,
    time: str | None,
    deployed: Any = None,
    current: Any = None,
) -> dict[str, Any]:
    return {
        'kind': kind,
        'name': name,
        'deployed': deployed,
        'current': current,
        'time': time,
    }

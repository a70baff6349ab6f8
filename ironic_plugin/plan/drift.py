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
        if bios.as_text(reading.value) != bios.as_text(deployed[name]):
            current: Any = reading.value
            if isinstance(deployed[name], bool):
                current = bios.converted(reading.value, bool)
            yield _view(BIOS, name, reading.read_at, deployed[name], current)


def of_templates(
    recorded: Sequence[Mapping[str, Any]],
    started_at: str,
    editions: Mapping[str, Edition],
) -> Iterator[dict[str, Any]]:
    """Yield each of a deploy's templates that has changed or is gone.

    :param editions: The templates, by their names and by their aliases.
    """
    for template in recorded:
        name = template['name']
        if name not in editions:
            yield _view(TEMPLATE, name, None, current='deleted')
            continue
        current, updated_at = editions[name]
        if 'digest' in template:
            is_edited = template['digest'] != current
        else:
            # A conductor of an earlier release has made the record.
            is_edited = (updated_at or '') > started_at
        if is_edited:
            yield _view(TEMPLATE, name, updated_at, current='edited')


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

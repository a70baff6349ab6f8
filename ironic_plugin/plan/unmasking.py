"""Steps that a client read with their secrets masked, and has written back."""

import collections
from collections.abc import Hashable, Iterator, Mapping, Sequence
import json
from typing import Any

from ironic_plugin.plan import masking
from ironic_plugin.plan import steps
from ironic_plugin.plan.masking import MASK
from ironic_plugin.plan.steps import Step

# The name of a step, followed by the path to one value in its arguments.
_Place = tuple[Hashable, ...]
# The stored secrets as JSON, keyed by their place and their masked form.
_Secrets = Mapping[tuple[_Place, str], set[str]]

_PROBE = 'probe'


def has_mask(written: Any) -> bool:
    """Say whether steps have a mask where they should have a secret."""
    return any(map(_is_masked, masking.leaves(written)))


def _is_masked(text: str) -> bool:
    # Asterisks are a mask only where masking would put them, as in a URL's
    # password. A row of them in a file's content is not one.
    if text == MASK or MASK not in text:
        return text == MASK
    probed = text.replace(MASK, _PROBE)
    return bool(masking.masked(probed).count(_PROBE) < probed.count(_PROBE))


def blanked(stored: Any) -> Any:
    """Mask each secret, but keep the keys and length of a dict or a list."""
    return _blanked(stored, masking.masked(stored))


def _blanked(real: Any, shown: Any) -> Any:
    is_secret = shown == MASK
    if isinstance(real, Mapping):
        return {
            key: _blanked(item, MASK if is_secret else shown[key])
            for key, item in real.items()
        }
    if isinstance(real, list):
        return [
            _blanked(item, MASK if is_secret else shown[index])
            for index, item in enumerate(real)
        ]
    return shown


def restored(written: Sequence[Step], stored: Sequence[Step]) -> list[Step]:
    """Return the written steps with the stored secrets in place of masks.

    A mask stays unless exactly one secret is stored in the same place of a
    step of the same name. Steps and settings may have been reordered.
    """
    secrets = collections.defaultdict(set)
    for step in stored:
        args, place = steps.args_of(step), (steps.name_of(step),)
        for key, secret in _stored_secrets(args, masking.masked(args), place):
            secrets[key].add(json.dumps(secret))
    return [
        {
            **step,
            'args': _with_secrets(
                steps.args_of(step), (steps.name_of(step),), secrets
            ),
        }
        for step in written
    ]


def _stored_secrets(
    real: Any, shown: Any, place: _Place
) -> Iterator[tuple[tuple[_Place, str], Any]]:
    if isinstance(shown, Mapping):
        for key, item in shown.items():
            yield from _stored_secrets(real[key], item, (*place, key))
    elif isinstance(shown, list):
        for real_item, item in zip(real, shown, strict=True):
            yield from _stored_secrets(
                real_item, item, (*place, _identity(item))
            )
    elif isinstance(shown, str) and shown != real:
        yield (place, shown), real


def _with_secrets(value: Any, place: _Place, secrets: _Secrets) -> Any:
    if isinstance(value, Mapping):
        return {
            key: _with_secrets(item, (*place, key), secrets)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [
            _with_secrets(item, (*place, _identity(item)), secrets)
            for item in value
        ]
    if isinstance(value, str):
        candidates = secrets.get((place, value), set())
        if len(candidates) == 1:
            return json.loads(*candidates)
    return value


def _identity(item: Any) -> str:
    """Return a key that identifies a list's item after it has been moved."""
    if isinstance(item, Mapping):
        item = item.get('name') or item.get('path') or item
    return json.dumps(item, sort_keys=True)

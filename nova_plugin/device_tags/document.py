"""The ``devices`` list that a guest reads in meta_data.json."""

from collections.abc import Iterable, Mapping
from typing import Any

# What stock writes for a value that it does not know. The specification's
# schema allows neither, and has the key left out.
_PLACEHOLDERS = (('address', 'none'), ('address', None), ('serial', None))


def without_placeholders(
    devices: Iterable[Mapping[str, Any]],
) -> list[dict[str, Any]]:
    return [
        dict(item for item in device.items() if item not in _PLACEHOLDERS)
        for device in devices
    ]

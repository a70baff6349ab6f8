"""The server property with which a tenant locks the server's user data."""

from collections.abc import Mapping
from typing import Any

from nova import exception
from nova import objects

PROPERTY = 'outfitter:user_data'
REFUSAL = (
    f"This server's user data is locked. Remove its property {PROPERTY} to "
    f'have it served again.'
)
_UNLOCKED = 'unlocked'


def is_locked(properties: Mapping[str, str | None]) -> bool:
    """Tell whether properties lock it. A mistyped ``locked`` does too."""
    return any(
        _folded(key) == PROPERTY and _folded(value) != _UNLOCKED
        for key, value in properties.items()
    )


def read_lock(context: Any, instance_id: str) -> bool:
    try:
        instance = objects.Instance.get_by_uuid(
            context, instance_id, expected_attrs=['metadata']
        )
    except exception.InstanceNotFound:
        # Deleting a server deletes its properties, but must not unlock it.
        return True
    return is_locked(instance.metadata)


def _folded(text: str | None) -> str:
    return (text or '').strip().casefold()

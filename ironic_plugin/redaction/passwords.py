"""Tells masking which BIOS settings the BMCs' registries type as passwords.

A name such as ``SETUP001`` does not show that a setting is a password, but
Ironic caches the type of each node's settings.
"""

from typing import Any

from ironic.common import context

from ironic_plugin import objects
from ironic_plugin.plan import masking


def load_all() -> None:
    """Load the password names of every node. This reads the whole cache."""
    _load(None)


def load_for_node(node_uuid: str | None, about_to_mask: Any) -> None:
    """Load a node's password names, if the value to mask has a BIOS step."""
    if node_uuid and 'bios' in str(about_to_mask).lower():
        _load(node_uuid)


def _load(node_uuid: str | None) -> None:
    masking.add_password_names(
        objects.OutfitterTemplate.password_names(
            context.get_admin_context(), node_uuid
        )
    )

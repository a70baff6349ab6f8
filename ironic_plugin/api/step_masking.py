"""Masks steps that could run on any node, such as a template's."""

from collections.abc import Mapping
from typing import Any

from ironic import api

from ironic_plugin.plan import masking
from ironic_plugin.redaction import passwords

_LOADED = 'outfitter.passwords_loaded'


def load_passwords() -> None:
    """Load the names of all nodes' BIOS passwords, once in each request."""
    if not api.request.environ.get(_LOADED):
        passwords.load_all()
        api.request.environ[_LOADED] = True


def masked_args(step: Mapping[str, Any]) -> Any:
    if 'settings' in (step['args'] or ()):
        load_passwords()
    return masking.servable(step['args'])

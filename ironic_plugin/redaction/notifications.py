"""Masks the secrets of steps in Ironic's notifications, in either service."""

from typing import Any

from ironic.objects import notification

from ironic_plugin.plan import masking
from ironic_plugin.redaction import passwords

_upstream_emit = notification.NotificationBase.emit


def install() -> None:
    # Before 2026.2, Ironic's own mask_secrets() sees only a node's payloads.
    notification.NotificationBase.emit = emit


def emit(self: Any, context: Any) -> None:
    _mask(self.payload)
    _upstream_emit(self, context)


def _mask(payload: Any) -> None:
    values = {
        name: getattr(payload, name)
        for name in payload.fields
        if payload.obj_attr_is_set(name)
    }
    # For a template, the API has loaded every node's password names.
    if 'steps' not in values:
        maskable = masking.maskable_values(values)
        passwords.load_for_node(values.get('uuid'), maskable)
    for name, value in masking.masked_fields(values).items():
        setattr(payload, name, value)

"""Masks the secrets of steps in the responses of upstream Ironic's routes.

Upstream masks a value by its key, and so misses a BIOS password, whose key is
``value``. It does not mask a node's current step, last error or history.
"""

from typing import Any

from ironic.api.controllers.v1 import bios as bios_api
from ironic.api.controllers.v1 import deploy_template as template_api
from ironic.api.controllers.v1 import node as node_api

from ironic_plugin.api import step_masking
from ironic_plugin.plan import bios
from ironic_plugin.plan import json_values
from ironic_plugin.plan import masking
from ironic_plugin.redaction import notifications
from ironic_plugin.redaction import passwords

_History = node_api.NodeHistoryController

_upstream_template_sanitize = template_api.template_sanitize
_upstream_node_sanitize = node_api.node_sanitize
_upstream_states_view = node_api.node_states_convert
_upstream_event_view = _History._history_event_convert_with_links
_upstream_setting_view = bios_api.convert_with_links


def install() -> None:
    template_api.template_sanitize = template_sanitize
    template_api.step_sanitize = step_sanitize
    node_api.node_sanitize = node_sanitize
    node_api.node_states_convert = states_view
    _History._history_event_convert_with_links = event_view
    bios_api.convert_with_links = setting_view
    notifications.install()


def template_sanitize(template: dict[str, Any], fields: Any) -> None:
    template['extra'] = json_values.servable(template['extra'])
    _upstream_template_sanitize(template, fields)


def step_sanitize(step: dict[str, Any]) -> None:
    # This masks everything that upstream's function masks.
    step['args'] = step_masking.masked_args(step)


def node_sanitize(node: dict[str, Any], *args: Any, **kwargs: Any) -> None:
    """Mask a node, whether it is shown alone, in a list or to its agent."""
    uuid = node.get('uuid')  # Upstream drops the fields not asked for.
    _upstream_node_sanitize(node, *args, **kwargs)
    passwords.load_for_node(uuid, masking.maskable_values(node))
    node.update(masking.masked_fields(node))


def states_view(node: Any) -> dict[str, Any]:
    view = _upstream_states_view(node)
    passwords.load_for_node(node.uuid, masking.maskable_values(view))
    return {**view, **masking.masked_fields(view)}


def event_view(
    controller: Any, node_uuid: str, event: Any, detail: bool = False
) -> Any:
    """Mask an event, which a conductor without the hook may have stored."""
    passwords.load_for_node(node_uuid, event.event)
    event.event = event.event and masking.masked_message(event.event)
    return _upstream_event_view(controller, node_uuid, event, detail)


def setting_view(setting: Any, *args: Any, **kwargs: Any) -> Any:
    """Mask a cached password. Not every BMC reads one back as null."""
    view = _upstream_setting_view(setting, *args, **kwargs)
    if view.get('value') and bios.is_secret(
        setting.name, setting.attribute_type
    ):
        view['value'] = masking.MASK
    return view

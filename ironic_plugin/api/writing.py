"""Creating and patching a deploy template, for both of its routes."""

import copy
import json
from typing import Any

from ironic import api
from ironic import objects as stock_objects
from ironic.api.controllers.v1 import deploy_template
from ironic.api.controllers.v1 import notification_utils as notify
from ironic.api.controllers.v1 import utils
from ironic.common import args
from ironic.common import exception
from ironic.conf import CONF
from oslo_utils import uuidutils

from ironic_plugin import objects
from ironic_plugin import rules
from ironic_plugin import steps

_FIELDS = ('name', 'extra', 'steps', 'aliases')
_MAX_NAME = 255


def _schema(with_aliases: bool) -> dict[str, Any]:
    schema: dict[str, Any] = copy.deepcopy(deploy_template.TEMPLATE_SCHEMA)
    if with_aliases:
        schema['properties']['aliases'] = {
            'type': 'array',
            'items': utils.TRAITS_SCHEMA,
        }
    return schema


def aliases_of(template: Any) -> list[str]:
    context = api.request.context
    (found,) = objects.OutfitterTemplate.aliases_of(context, [template.id])
    return list(found)


def create(body: Any, with_aliases: bool) -> Any:
    """Store a new template, and return stock's object of it."""
    utils.check_policy('baremetal:deploy_template:create')
    context = api.request.context
    values = _checked(body, _schema(with_aliases))
    _check_rules(values, _FIELDS)
    uuid = args.uuid('uuid', body.get('uuid')) or uuidutils.generate_uuid()
    announced = stock_objects.DeployTemplate(
        context,
        uuid=uuid,
        **{x: values[x] for x in ('name', 'extra', 'steps')},
    )
    notify.emit_start_notification(context, announced, 'create')
    with notify.handle_error_notification(context, announced, 'create'):
        objects.OutfitterTemplate(context, uuid=uuid, **values).create()
    return _ended(uuid, 'create')


def patch(ident: str, operations: Any, with_aliases: bool) -> Any:
    """Apply a JSON Patch, and return stock's object of the template."""
    utils.check_policy('baremetal:deploy_template:update')
    context = api.request.context
    schema = _schema(with_aliases)
    utils.patch_validate_allowed_fields(
        operations, sorted(schema['properties'].keys() - {'uuid'})
    )
    template = utils.get_rpc_deploy_template_with_suffix(ident)
    before = {
        'name': template.name,
        'extra': template.extra,
        'steps': objects.ordered_steps(template),
        'aliases': aliases_of(template),
    }
    document = {x: before.get(x) for x in schema['properties'] if x != 'uuid'}
    after = _checked(utils.apply_jsonpatch(document, operations), schema)
    if not with_aliases:
        after['aliases'] = before['aliases']
    # In Python 1 equals True, and in a step's arguments it may not.
    changes = {
        x: after[x]
        for x in _FIELDS
        if json.dumps(after[x]) != json.dumps(before[x])
    }
    _check_rules(after, changes)
    for name in changes.keys() - {'aliases'}:
        template[name] = changes[name]
    notify.emit_start_notification(context, template, 'update')
    with notify.handle_error_notification(context, template, 'update'):
        objects.OutfitterTemplate(
            context, uuid=template.uuid, **changes
        ).save()
    return _ended(template.uuid, 'update')


def _ended(uuid: str, action: str) -> Any:
    template = stock_objects.DeployTemplate.get_by_uuid(
        api.request.context, uuid
    )
    notify.emit_end_notification(api.request.context, template, action)
    return template


def _checked(body: Any, schema: dict[str, Any]) -> dict[str, Any]:
    """Return a body's values, if it has the right form and size."""
    for name, most in (
        ('steps', rules.MAX_STEPS),
        ('aliases', rules.MAX_ALIASES),
    ):
        items = body.get(name)
        if isinstance(items, list) and len(items) > most:
            _refuse(f'A template has at most {most} {name}.')
    args.schema(schema)('template', body)
    for step in body['steps']:
        # The length is looked at first, since a vast number is slow to parse.
        if (
            len(str(step['priority'])) > 10
            or int(step['priority']) > steps.MAX_PRIORITY
        ):
            _refuse(f'A priority is at most {steps.MAX_PRIORITY}.')
        if len(step['step']) > _MAX_NAME or not step['step'].isascii():
            _refuse(f"A step's name has at most {_MAX_NAME} ASCII characters.")
    if len(json.dumps(body.get('extra'))) > rules.MAX_BYTES:
        _refuse(f'extra is at most {rules.MAX_BYTES >> 10} KiB of JSON.')
    return {
        'name': body['name'],
        'extra': body.get('extra') or {},
        'steps': list(map(steps.plain, body['steps'])),
        'aliases': sorted(set(body.get('aliases', ()))),
    }


def _check_rules(values: dict[str, Any], changed: Any) -> None:
    """Judge what is being written, so that an old template can be renamed."""
    new_steps = values['steps'] if 'steps' in changed else []
    new_aliases = values['aliases'] if 'aliases' in changed else []
    problems = [
        *rules.oversized(new_steps),
        *rules.impossible(new_steps, CONF.api.disallow_deploy_steps),
    ]
    if CONF.pin_release_version:
        problems += rules.while_pinned([], new_aliases, new_steps)
    if problems:
        _refuse(' '.join(problems))


def _refuse(problem: str) -> None:
    raise exception.InvalidParameterValue(err=problem)

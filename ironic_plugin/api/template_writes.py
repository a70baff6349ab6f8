"""Creating, patching and deleting a deploy template, on either route."""

from collections.abc import Iterable, Iterator
import contextlib
import copy
import json
from typing import Any

from ironic import api
from ironic.api.controllers.v1 import deploy_template
from ironic.api.controllers.v1 import notification_utils
from ironic.api.controllers.v1 import utils
from ironic.common import args
from ironic.common import exception
from ironic.conf import CONF
from ironic.objects.deploy_template import DeployTemplate
from oslo_utils import uuidutils

from ironic_plugin import objects
from ironic_plugin.api import errors
from ironic_plugin.api import limits
from ironic_plugin.api import step_masking
from ironic_plugin.plan import json_values
from ironic_plugin.plan import masking
from ironic_plugin.plan import rules
from ironic_plugin.plan import steps
from ironic_plugin.plan import unmasking
from outfitter.errors import Code

# The size of Ironic's column. Its validator accepts longer forms, as a URN.
_MAX_UUID = 36


def create(body: Any, with_aliases: bool) -> DeployTemplate:
    utils.check_policy('baremetal:deploy_template:create')
    step_masking.load_passwords()
    context = api.request.context
    with _scrubbing_errors(body):
        fields = _validated(body, _schema(with_aliases))
    _check_written(fields)
    uuid = args.uuid('uuid', body.get('uuid')) or uuidutils.generate_uuid()
    if len(uuid) > _MAX_UUID:
        raise errors.Refused(
            Code.REQUEST_INVALID, f'uuid has at most {_MAX_UUID} characters.'
        )
    template = DeployTemplate(
        context,
        uuid=uuid,
        **{name: fields[name] for name in ('name', 'extra', 'steps')},
    )
    with _notifying(template, 'create'):
        objects.OutfitterTemplate(context, uuid=uuid, **fields).create()
    return _reload_and_notify(uuid, 'create')


def patch(ident: str, operations: Any, with_aliases: bool) -> DeployTemplate:
    """Apply a JSON Patch, and store only the fields that it changes."""
    utils.check_policy('baremetal:deploy_template:update')
    step_masking.load_passwords()
    context = api.request.context
    schema = _schema(with_aliases)
    patchable = sorted(schema['properties'].keys() - {'uuid'})
    utils.patch_validate_allowed_fields(operations, patchable)
    limits.check_operations(operations)

    template = utils.get_rpc_deploy_template_with_suffix(ident)
    before = objects.values_of(context, template)
    document = {name: before[name] for name in patchable}
    with _scrubbing_errors([before['steps'], operations]):
        after = _validated(_patched(document, operations), schema)
    after['steps'] = unmasking.restored(after['steps'], before['steps'])
    _check_secrets_stay_hidden(document, operations, after['steps'])
    changes = {
        name: after[name]
        for name in patchable
        if json_values.differ(after[name], before[name])
    }
    _check_written(changes)

    for name in changes.keys() - {'aliases', 'description'}:
        template[name] = changes[name]
    update = objects.OutfitterTemplate(context, uuid=template.uuid, **changes)
    with _notifying(template, 'update'), _refusing_if_in_use():
        expected = {name: before[name] for name in changes}
        if stale_field := update.save(expected=expected):
            raise errors.Refused(
                Code.TEMPLATE_CONCURRENT_UPDATE,
                f'Another request changed the {stale_field} of deploy '
                f'template {before["name"]} at the same time. Try again.',
            )
    return _reload_and_notify(template.uuid, 'update')


def delete(ident: str) -> None:
    utils.check_policy('baremetal:deploy_template:delete')
    step_masking.load_passwords()
    context = api.request.context
    template = utils.get_rpc_deploy_template_with_suffix(ident)
    with _notifying(template, 'delete'), _refusing_if_in_use():
        objects.OutfitterTemplate(context, uuid=template.uuid).destroy()
    notification_utils.emit_end_notification(context, template, 'delete')


def _schema(with_aliases: bool) -> dict[str, Any]:
    schema: dict[str, Any] = copy.deepcopy(deploy_template.TEMPLATE_SCHEMA)
    if with_aliases:
        schema['properties']['aliases'] = {
            'type': 'array',
            'items': utils.TRAITS_SCHEMA,
        }
    return schema


def _patched(document: dict[str, Any], operations: Any) -> Any:
    try:
        return utils.apply_jsonpatch(document, operations)
    except exception.PatchError as exc:
        # Upstream quotes the operation. Its value can be a secret, which has
        # no name beside it by which it could be masked.
        failed = json.loads(exc.kwargs['patch'])
        raise exception.PatchError(
            patch=f'{failed["op"]} {failed["path"]}',
            reason=exc.kwargs['reason'],
        ) from None
    except (TypeError, ValueError):
        # Upstream lets these escape, from a path into a string or a number,
        # or with an index that has thousands of digits.
        raise errors.Refused(
            Code.REQUEST_INVALID,
            'A path of the patch does not lead to a place in the template.',
        ) from None


def _validated(template: Any, schema: dict[str, Any]) -> dict[str, Any]:
    """Check a whole template against its schema, and return its fields."""
    limits.check_counts(template)
    args.schema(schema)('template', template)
    limits.check_priorities(template['steps'])
    return {
        'name': template['name'],
        'description': template.get('description'),
        'extra': template.get('extra') or {},
        'steps': list(map(steps.plain, template['steps'])),
        'aliases': sorted(set(template.get('aliases', ()))),
    }


def _check_secrets_stay_hidden(
    document: dict[str, Any], operations: Any, patched_steps: Any
) -> None:
    """Refuse a patch whose response would depend on a stored secret."""
    blanked = {**document, 'steps': unmasking.blanked(document['steps'])}
    expected = list(map(steps.plain, _patched(blanked, operations)['steps']))
    if json_values.differ(
        masking.masked(expected), masking.masked(patched_steps)
    ):
        raise errors.Refused(
            Code.SECRET_EXPOSED,
            'This change would show a stored secret, because its new name is '
            'not that of a secret. Give the value together with the name.',
        )


def _check_written(fields: dict[str, Any]) -> None:
    """Check only the fields that are about to be written."""
    limits.check_fields(fields)
    new_steps, new_aliases = fields.get('steps', []), fields.get('aliases', [])
    disallowed = CONF.api.disallow_deploy_steps
    checks: list[tuple[Code, Iterable[str]]] = [
        (Code.SECRET_MASKED, rules.masked_secrets(new_steps)),
        (Code.STEP_IMPOSSIBLE, rules.impossible(new_steps, disallowed)),
    ]
    if CONF.pin_release_version:
        pinned = rules.refused_while_pinned([], new_aliases, new_steps)
        checks.append((Code.CONDUCTOR_PINNED, pinned))
    for code, problems in checks:
        if message := ' '.join(problems):
            raise errors.Refused(code, message)


@contextlib.contextmanager
def _scrubbing_errors(secrets_among: Any) -> Iterator[None]:
    """Mask upstream's refusals, which quote the part that is at fault."""
    try:
        yield
    except exception.Invalid as exc:
        raise type(exc)(masking.scrubbed(str(exc), secrets_among)) from None


@contextlib.contextmanager
def _refusing_if_in_use() -> Iterator[None]:
    try:
        yield
    except exception.Conflict as exc:
        # A name that is taken is a subclass of Conflict, with its own code.
        if errors.code_of(exc):
            raise
        raise errors.Refused(Code.TEMPLATE_IN_USE, exc.args[0]) from exc


@contextlib.contextmanager
def _notifying(template: DeployTemplate, action: str) -> Iterator[None]:
    """Send the start notification, and the error notification if needed."""
    context = api.request.context
    notification_utils.emit_start_notification(context, template, action)
    with notification_utils.handle_error_notification(
        context, template, action
    ):
        yield


def _reload_and_notify(uuid: str, action: str) -> DeployTemplate:
    context = api.request.context
    template = DeployTemplate.get_by_uuid(context, uuid)
    notification_utils.emit_end_notification(context, template, action)
    return template

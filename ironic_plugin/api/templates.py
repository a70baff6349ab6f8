"""``/v1/deploy-templates``, and upstream's ``/v1/deploy_templates``."""

from collections.abc import Sequence
import http
from typing import Any

from ironic import api
from ironic.api import method
from ironic.api.controllers import link
from ironic.api.controllers.v1 import collection
from ironic.api.controllers.v1 import deploy_template
from ironic.api.controllers.v1 import utils
from ironic.common import args
from ironic.common import exception
from ironic.objects.deploy_template import DeployTemplate

from ironic_plugin import objects
from ironic_plugin.api import errors
from ironic_plugin.api import routing
from ironic_plugin.api import step_masking
from ironic_plugin.api import template_writes
from ironic_plugin.api import versions
from ironic_plugin.plan import json_values
from outfitter import microversion
from outfitter.errors import Code

PATH = 'deploy-templates'
UPSTREAM_PATH = 'deploy_templates'

_SORT_KEYS = ('id', 'uuid', 'name', 'created_at', 'updated_at')
_DESCRIPTION_SINCE = microversion.Version(1, 5)


# Upstream's checks of a body's type quote the whole body, with its secrets.
def _validate_template(name: str, body: Any) -> Any:
    if not isinstance(body, dict):
        raise errors.Refused(
            Code.REQUEST_INVALID, f'The {name} has to be an object.'
        )
    return body


def _validate_patch(name: str, body: Any) -> Any:
    if not isinstance(body, list) or not all(
        isinstance(operation, dict) for operation in body
    ):
        raise errors.Refused(
            Code.REQUEST_INVALID, f'The {name} has to be a list of objects.'
        )
    return args.patch(name, body)


class _BaseController(
    routing.CheckedController, deploy_template.DeployTemplatesController
):
    @method.expose(status_code=http.HTTPStatus.NO_CONTENT)
    @args.validate(template_ident=args.uuid_or_name)
    def delete(self, template_ident: str) -> None:
        template_writes.delete(template_ident)


class UpstreamTemplatesController(_BaseController):
    """Upstream's route. Its writes keep the steps' order and allow repeats."""

    @method.expose(status_code=http.HTTPStatus.CREATED)
    @method.body('template')
    @args.validate(template=_validate_template)
    def post(self, template: Any) -> Any:
        created = template_writes.create(template, with_aliases=False)
        api.response.location = link.build_url(UPSTREAM_PATH, created.uuid)
        return deploy_template.convert_with_links(created)

    @method.expose()
    @method.body('patch')
    @args.validate(template_ident=args.uuid_or_name, patch=_validate_patch)
    def patch(self, template_ident: str, patch: Any = None) -> Any:
        return deploy_template.convert_with_links(
            template_writes.patch(template_ident, patch, with_aliases=False)
        )


class TemplatesController(versions.VersionedController, _BaseController):
    """The specification's route."""

    @method.expose()
    @args.validate(
        marker=args.uuid,
        limit=args.integer,
        sort_key=args.string,
        sort_dir=args.string,
    )
    def get_all(
        self,
        marker: str | None = None,
        limit: int | None = None,
        sort_key: str = 'id',
        sort_dir: str = 'asc',
    ) -> Any:
        utils.check_policy('baremetal:deploy_template:get')
        context = api.request.context
        if sort_key not in _SORT_KEYS:
            raise exception.InvalidParameterValue(
                err=f'sort_key is one of {", ".join(_SORT_KEYS)}.'
            )
        limit = utils.validate_limit(limit)
        order = {
            'sort_key': sort_key,
            'sort_dir': utils.validate_sort_dir(sort_dir),
        }
        try:
            after = marker and DeployTemplate.get_by_uuid(context, marker)
        except exception.DeployTemplateNotFound:
            raise exception.InvalidParameterValue(
                err=f'The marker {marker} is not the UUID of a template.'
            ) from None
        found = DeployTemplate.list(
            context, limit=limit, marker=after, **order
        )
        return collection.list_convert_with_links(
            _views(found), PATH, limit, PATH, **order
        )

    @method.expose()
    @args.validate(template_ident=args.uuid_or_name)
    def get_one(self, template_ident: str) -> Any:
        utils.check_policy('baremetal:deploy_template:get')
        return _view(utils.get_rpc_deploy_template_with_suffix(template_ident))

    @method.expose(status_code=http.HTTPStatus.CREATED)
    @method.body('template')
    @args.validate(template=_validate_template)
    def post(self, template: Any) -> Any:
        created = template_writes.create(template, with_aliases=True)
        api.response.location = link.build_url(PATH, created.uuid)
        return _view(created)

    @method.expose()
    @method.body('patch')
    @args.validate(template_ident=args.uuid_or_name, patch=_validate_patch)
    def patch(self, template_ident: str, patch: Any = None) -> Any:
        return _view(
            template_writes.patch(template_ident, patch, with_aliases=True)
        )


def _view(template: Any) -> dict[str, Any]:
    return _views([template])[0]


def _views(templates: Sequence[Any]) -> list[dict[str, Any]]:
    context = api.request.context
    ids = [template.id for template in templates]
    aliases = objects.OutfitterTemplate.aliases_of(context, ids)
    views = [
        {
            **utils.object_to_dict(
                template, fields=('name',), link_resource=PATH
            ),
            'extra': json_values.servable(template.extra),
            'aliases': list(template_aliases),
            'steps': [
                {**step, 'args': step_masking.masked_args(step)}
                for step in objects.ordered_steps(template)
            ],
        }
        for template, template_aliases in zip(templates, aliases, strict=True)
    ]
    if versions.requested() >= _DESCRIPTION_SINCE:
        descriptions = objects.OutfitterTemplate.descriptions_of(context, ids)
        for view, description in zip(views, descriptions, strict=True):
            view['description'] = description
    return views

"""``/v1/deploy-templates``, and stock's ``/v1/deploy_templates`` beside it."""

import http
from typing import Any

from ironic import api
from ironic import objects as stock_objects
from ironic.api import method
from ironic.api.controllers import link
from ironic.api.controllers.v1 import collection
from ironic.api.controllers.v1 import deploy_template as stock
from ironic.api.controllers.v1 import utils
from ironic.common import args
from ironic.common import exception
import pecan

from ironic_plugin import masking
from ironic_plugin import objects
from ironic_plugin.api import versions
from ironic_plugin.api import writing

PATH = 'deploy-templates'
STOCK_PATH = 'deploy_templates'

_SORT_KEYS = ('id', 'uuid', 'name', 'created_at', 'updated_at')


class StockTemplatesController(stock.DeployTemplatesController):
    """Stock's route, whose writes keep order and may repeat a step."""

    @method.expose(status_code=http.HTTPStatus.CREATED)
    @method.body('template')
    @args.validate(template=args.types(dict))
    def post(self, template: Any) -> Any:
        created = writing.create(template, with_aliases=False)
        api.response.location = link.build_url(STOCK_PATH, created.uuid)
        return stock.convert_with_links(created)

    @method.expose()
    @method.body('patch')
    @args.validate(template_ident=args.uuid_or_name, patch=args.patch)
    def patch(self, template_ident: str, patch: Any = None) -> Any:
        return stock.convert_with_links(
            writing.patch(template_ident, patch, with_aliases=False)
        )


class TemplatesController(stock.DeployTemplatesController):
    """The specification's route. It deletes as stock's does."""

    @pecan.expose()
    def _route(self, args: Any, request: Any = None) -> Any:
        try:
            versions.negotiate()
        except exception.IronicException as exc:
            pecan.abort(exc.code, str(exc))
        if any(args[1:]):
            pecan.abort(http.HTTPStatus.NOT_FOUND)
        return super()._route(args, request)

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
            after = marker and stock_objects.DeployTemplate.get_by_uuid(
                context, marker
            )
        except exception.DeployTemplateNotFound:
            raise exception.InvalidParameterValue(
                err=f'The marker {marker} is no template.'
            ) from None
        found = stock_objects.DeployTemplate.list(
            context, limit=limit, marker=after, **order
        )
        aliases = objects.OutfitterTemplate.aliases_of(
            context, [x.id for x in found]
        )
        return collection.list_convert_with_links(
            list(map(_view, found, aliases)), PATH, limit, PATH, **order
        )

    @method.expose()
    @args.validate(template_ident=args.uuid_or_name)
    def get_one(self, template_ident: str) -> Any:
        utils.check_policy('baremetal:deploy_template:get')
        return _view(utils.get_rpc_deploy_template_with_suffix(template_ident))

    @method.expose(status_code=http.HTTPStatus.CREATED)
    @method.body('template')
    @args.validate(template=args.types(dict))
    def post(self, template: Any) -> Any:
        created = writing.create(template, with_aliases=True)
        api.response.location = link.build_url(PATH, created.uuid)
        return _view(created)

    @method.expose()
    @method.body('patch')
    @args.validate(template_ident=args.uuid_or_name, patch=args.patch)
    def patch(self, template_ident: str, patch: Any = None) -> Any:
        return _view(writing.patch(template_ident, patch, with_aliases=True))


def _view(template: Any, aliases: list[str] | None = None) -> dict[str, Any]:
    return {
        **utils.object_to_dict(
            template, fields=('name', 'extra'), link_resource=PATH
        ),
        'aliases': writing.aliases_of(template)
        if aliases is None
        else aliases,
        'steps': [
            {**x, 'args': masking.masked(x['args'])}
            for x in objects.ordered_steps(template)
        ],
    }

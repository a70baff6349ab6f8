"""``/v1/deploy-drift``: how active nodes differ from what was deployed."""

from typing import Any
from urllib import parse

from ironic import api
from ironic.api import method
from ironic.api.controllers import link
from ironic.api.controllers.v1 import utils
from ironic.common import args

from ironic_plugin import drift_report
from ironic_plugin.api import policies
from ironic_plugin.api import versions
from outfitter import microversion

PATH = 'deploy-drift'


class DriftController(versions.VersionedController):
    _since = microversion.Version(1, 5)

    @method.expose()
    @args.validate(marker=args.uuid, limit=args.integer)
    def get_all(
        self, marker: str | None = None, limit: int | None = None
    ) -> dict[str, Any]:
        utils.check_policy(policies.LIST_DRIFT)
        project = utils.check_list_policy('node')
        limit = utils.validate_limit(limit)
        page = drift_report.OutfitterDrift.page(
            api.request.context, project, marker, limit
        )
        body = {'drift': page['drift']}
        if page['last']:
            query = parse.urlencode({'limit': limit, 'marker': page['last']})
            body['next'] = link.build_url(PATH, f'?{query}')
        return body

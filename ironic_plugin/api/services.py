"""``/v1/outfitter-services``: which conductors have Outfitter's hook."""

from concurrent import futures
import dataclasses
from typing import Any
from urllib import parse

from ironic import api
from ironic import objects
from ironic.api import method
from ironic.api.controllers import link
from ironic.api.controllers.v1 import conductor as conductor_api
from ironic.api.controllers.v1 import utils
from ironic.common import args
from oslo_log import log as logging
from oslo_utils import timeutils

from ironic_plugin.api import conductors
from ironic_plugin.api import policies
from ironic_plugin.api import versions
from outfitter import microversion
from outfitter import parts

LOG = logging.getLogger(__name__)

PATH = 'outfitter-services'
# The seconds in which the conductors of a page have to answer.
_TIMEOUT = 5
_RETIRED_SECONDS = 24 * 60 * 60

_NO_ANSWER = {'alive': False}
_HAS_HOOK = {
    'alive': True,
    'has_outfitter': True,
    'features': [parts.Feature.DEPLOY_TEMPLATES.value],
}


class ServicesController(versions.VersionedController):
    _since = microversion.Version(1, 5)

    @method.expose()
    @args.validate(marker=args.host_port, limit=args.integer)
    def get_all(
        self, marker: str | None = None, limit: int | None = None
    ) -> dict[str, Any]:
        utils.check_policy(policies.LIST_SERVICES)
        context, limit = api.request.context, utils.validate_limit(limit)
        page = objects.Conductor.list(
            context,
            limit=limit,
            marker=marker
            and objects.Conductor.get_by_hostname(context, marker, None),
            sort_key='hostname',
        )
        answers = _ask_all(
            [
                conductor.hostname
                for conductor in page
                if conductor_api.convert_with_links(conductor)['alive']
            ]
        )
        body: dict[str, Any] = {
            'services': [
                dataclasses.asdict(
                    parts.Part(
                        conductor.hostname,
                        parts.Binary.CONDUCTOR.value,
                        disabled=_is_retired(conductor),
                        **answers.get(conductor.hostname, _NO_ANSWER),
                    )
                )
                for conductor in page
            ]
        }
        if len(page) == limit:
            query = {'limit': limit, 'marker': page[-1].hostname}
            href = link.build_url(PATH, f'?{parse.urlencode(query)}')
            body['services_links'] = [{'rel': 'next', 'href': href}]
        return body


def _is_retired(conductor: Any) -> bool:
    """Say whether it was stopped long ago. 2025.1 never deletes its row."""
    return not conductor.online and timeutils.is_older_than(
        conductor.updated_at, _RETIRED_SECONDS
    )


def _ask_all(hosts: list[str]) -> dict[str, Any]:
    """Return what each conductor says that answers in time."""
    topic = api.request.rpcapi.topic
    executor = futures.ThreadPoolExecutor(len(hosts) or 1)
    calls = {
        host: executor.submit(
            _ask, host, conductors.Planner(f'{topic}.{host}', f'host {host}')
        )
        for host in hosts
    }
    # A call that is left behind ends with Ironic's own RPC timeout.
    executor.shutdown(wait=False)
    done = futures.wait(calls.values(), _TIMEOUT).done
    return {
        host: call.result() for host, call in calls.items() if call in done
    }


def _ask(host: str, planner: conductors.Planner) -> dict[str, Any]:
    try:
        planner.call('ping')
    except conductors.NoHook:
        return {'alive': True, 'has_outfitter': False, 'features': []}
    except Exception as exc:
        LOG.warning('Conductor %s could not be asked: %r', host, exc)
        return _NO_ANSWER
    try:
        return _HAS_HOOK | {'version': planner.call('outfitter_version')}
    except Exception as exc:
        # An earlier Outfitter lacks the method, and JSON-RPC hides that cause.
        LOG.debug('Conductor %s gave no version: %r', host, exc)
        return _HAS_HOOK

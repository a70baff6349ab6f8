"""``/otu-history``: the audit trail of one-time-use devices."""

from collections.abc import Iterable, Iterator, Mapping
import contextlib
import datetime
from typing import Any

from nova.api import validation
from nova.api.openstack import common
from nova.api.openstack import wsgi
import nova.conf
from nova.db.api import api as api_db
from oslo_db import exception as db_exception
from oslo_log import log as logging
from oslo_utils import timeutils
import sqlalchemy as sa
import webob.exc

from nova_plugin.api import faults
from nova_plugin.api import otu_history_schemas
from nova_plugin.api import policies
from nova_plugin.api import versions
from nova_plugin.one_time_use.audit import entries
from nova_plugin.one_time_use.audit import hosts
from nova_plugin.one_time_use.audit import listing
from nova_plugin.one_time_use.audit import reports
from nova_plugin.one_time_use.audit import retention
from nova_plugin.one_time_use.audit import schema
from outfitter import errors
from outfitter import microversion

CONF = nova.conf.CONF
LOG = logging.getLogger(__name__)

_SINCE = microversion.Version(1, 5)
_PAGE_SIZE = 1000


class ViewBuilder(common.ViewBuilder):
    def page(
        self,
        req: wsgi.Request,
        page: listing.Page,
        unheard: Iterable[hosts.Unheard],
    ) -> dict[str, Any]:
        body: dict[str, Any] = {
            'uses': page.uses,
            'dropped_before': entries.format_time(page.dropped_before),
            'unheard_hosts': [
                {
                    'host': host.host,
                    'status': host.status.value,
                    'heard_at': entries.format_time(host.heard_at),
                    'unsent': host.unsent,
                    'lost_before': entries.format_time(host.lost_before),
                }
                for host in unheard
            ],
        }
        if marker := page.next_marker:
            href = self._get_next_link(req, str(marker), 'otu-history')
            body['uses_links'] = [{'rel': 'next', 'href': href}]
        return body


class OtuHistoryController(wsgi.Controller):
    @wsgi.expected_errors((400, 404, 409, 503))
    @validation.query_schema(otu_history_schemas.QUERY)
    def index(self, req: wsgi.Request) -> dict[str, Any]:
        versions.authorize(req, _SINCE, policies.LIST_OTU_HISTORY)
        with _invalid_as_400():
            query = _query(req.GET)
        with _database() as engine:
            # Read first, this never vouches for more than the page has.
            unheard = hosts.unheard(engine, req.GET.get('host'), query.since)
            page = listing.page(engine, query)
        return ViewBuilder().page(req, page, unheard)

    @wsgi.expected_errors((400, 404, 409, 503))
    @validation.schema(otu_history_schemas.REPORT)
    def report(
        self, req: wsgi.Request, body: dict[str, Any]
    ) -> dict[str, Any]:
        versions.authorize(req, _SINCE, policies.REPORT_OTU_HISTORY)
        report = body['report']
        host = report['host']
        summary = entries.Summary(
            **{key: report[key] for key in otu_history_schemas.SUMMARY}
        )
        with _invalid_as_400():
            sent = [entries.Entry.parse(host, e) for e in report['events']]
        with _database() as engine:
            # A host that has found another region's API must keep its events.
            if not hosts.is_mapped(engine, host):
                raise faults.Refusal(
                    errors.Code.HOST_NOT_FOUND,
                    f'Host {host} is not mapped to a cell of this cloud.',
                )
            resend_after = reports.accept(engine, host, summary, sent)
            # The API has no periodic tasks, so the hosts' reports drive this.
            if days := CONF.outfitter.history_retention_days:
                age = datetime.timedelta(days=days)
                now = timeutils.utcnow().replace(microsecond=0)
                retention.prune(engine, now - age)
        return {'report': {'resend_after': resend_after}}


def _query(given: Mapping[str, str]) -> listing.Query:
    since, until = (
        entries.parse_time(given[name], day_time) if name in given else None
        for name, day_time in (('since', '00:00:00'), ('until', '23:59:59'))
    )
    if since and until and since > until:
        raise ValueError('The period ends before it begins.')
    most = min(_PAGE_SIZE, CONF.api.max_limit or _PAGE_SIZE)
    return listing.Query(
        min(int(given.get('limit', most)), most),
        {name: given[name] for name in listing.FILTERS if name in given},
        since,
        until,
        listing.Marker.parse(given['marker']) if 'marker' in given else None,
    )


@contextlib.contextmanager
def _invalid_as_400() -> Iterator[None]:
    try:
        yield
    except ValueError as exc:
        raise faults.Refusal(errors.Code.REQUEST_INVALID, str(exc)) from None


@contextlib.contextmanager
def _database() -> Iterator[sa.Engine]:
    try:
        engine = api_db.get_engine()
        schema.check(engine)
        yield engine
    except schema.SchemaError as exc:
        raise faults.Refusal(
            errors.Code.OTU_HISTORY_NO_TABLES, str(exc)
        ) from None
    except (
        db_exception.DBConnectionError,
        db_exception.DBDeadlock,
        sa.exc.OperationalError,
        sa.exc.TimeoutError,
    ) as exc:
        LOG.warning('The audit trail cannot be reached: %s', exc)
        raise webob.exc.HTTPServiceUnavailable(
            explanation="Nova's API database cannot be used. Try again later."
        ) from None

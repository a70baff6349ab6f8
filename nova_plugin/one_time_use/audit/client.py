"""A compute host's requests to the audit trail, through the compute API."""

from collections.abc import Mapping, Sequence
import contextlib
import dataclasses
import functools
import http
from typing import Any

from keystoneauth1 import adapter
from keystoneauth1 import exceptions
from keystoneauth1 import loading
from oslo_config import cfg

from nova_plugin.one_time_use.audit.entries import Summary
from outfitter import microversion

GROUP = cfg.OptGroup(
    'outfitter_audit',
    title='How a compute host reaches the audit trail',
    help=(
        'A compute host sends the history of its one-time-use devices to the '
        'compute API. It uses the credentials and the certificates in '
        '[placement], unless auth_type is set here. It also uses the region '
        'and the interfaces in [placement], unless they are set here.'
    ),
)

_FALLBACK = 'placement'
_VERSION = '1.5'
_TIMEOUT = 60
_ENDPOINT_OPTIONS = ('endpoint_override', 'region_name', 'valid_interfaces')
# With any other status, it is not the events that the API objects to.
_REFUSALS = (
    http.HTTPStatus.BAD_REQUEST,
    http.HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    http.HTTPStatus.INTERNAL_SERVER_ERROR,
)


class Unavailable(Exception):
    """The trail cannot be reached. It may have stored the events anyway."""


class Refused(Unavailable):
    """The API did not take a report, perhaps because of one of its events."""


def _endpoint_options() -> list[cfg.Opt]:
    options = loading.get_adapter_conf_options(include_deprecated=False)
    return [option for option in options if option.dest in _ENDPOINT_OPTIONS]


def register(conf: cfg.ConfigOpts) -> None:
    conf.register_opts(_endpoint_options(), GROUP)
    loading.register_session_conf_options(conf, GROUP.name)
    loading.register_auth_conf_options(conf, GROUP.name)


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    options = [
        *_endpoint_options(),
        *loading.get_session_conf_options(),
        *loading.get_auth_common_conf_options(),
    ]
    return [(GROUP, options)]


def connect(conf: cfg.ConfigOpts) -> adapter.Adapter:
    """Return an adapter for the compute API, without making a request."""
    own, fallback = conf[GROUP.name], conf[_FALLBACK]
    group = GROUP.name if own.auth_type or own.auth_section else _FALLBACK
    session = loading.load_session_from_conf_options(
        conf,
        group,
        auth=loading.load_auth_from_conf_options(conf, group),
        timeout=own.timeout or _TIMEOUT,
    )
    if own.insecure or own.cafile:
        session.verify = False if own.insecure else own.cafile
    return adapter.Adapter(
        session,
        service_type='compute',
        interface=own.valid_interfaces or fallback.valid_interfaces,
        region_name=own.region_name or fallback.region_name,
        endpoint_override=own.endpoint_override,
    )


class Client:
    def __init__(self, conf: cfg.ConfigOpts, host: str) -> None:
        self._conf = conf
        self._host = host

    @functools.cached_property
    def _api(self) -> adapter.Adapter:
        return connect(self._conf)

    def report(
        self, events: Sequence[Mapping[str, Any]], summary: Summary
    ) -> int | None:
        """Send events, and a summary of the ledger.

        :returns: None if they are stored. Otherwise, the trail lacks earlier
            events, and this is the number of the last one that it has.
        :raises Unavailable:
        """
        report = {
            'host': self._host,
            'events': events,
            **dataclasses.asdict(summary),
        }
        try:
            response = self._api.post(
                '/otu-history/reports',
                json={'report': report},
                headers={microversion.HEADER: _VERSION},
                raise_exc=False,
                # A client may follow a redirect with a GET, which succeeds.
                redirect=False,
                log=False,
            )
        except exceptions.ClientException as exc:
            raise Unavailable(str(exc)) from exc
        if response.status_code == http.HTTPStatus.OK:
            with contextlib.suppress(KeyError, TypeError, ValueError):
                after = response.json()['report']['resend_after']
                return None if after is None else int(after)
        message = (
            f'The compute API answered {response.status_code}: '
            f'{response.text[:300]!r}'
        )
        if microversion.HEADER not in response.headers and (
            response.status_code
            in (http.HTTPStatus.NOT_FOUND, http.HTTPStatus.NOT_ACCEPTABLE)
        ):
            message = f'The compute API lacks Outfitter API {_VERSION}.'
        if response.status_code in _REFUSALS:
            raise Refused(message)
        raise Unavailable(message)

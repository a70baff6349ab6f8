"""What every SDK call shares: its Outfitter API version and its error code."""

from collections.abc import Iterator, Mapping
import copy
import functools
import http
from typing import Any, ClassVar, Self, TypeVar
from urllib import parse
import weakref

from keystoneauth1 import adapter
from openstack import exceptions
from openstack import resource
import requests

from outfitter import errors
from outfitter import microversion

_Session = TypeVar('_Session', bound=adapter.Adapter)

_PAGES_SINCE = microversion.Version(1, 5)

# The newest version that both this SDK and a proxy's service have.
_negotiated: weakref.WeakKeyDictionary[
    adapter.Adapter, microversion.Version
] = weakref.WeakKeyDictionary()


class Resource(resource.Resource):
    """A resource whose requests, inherited or not, all go through send()."""

    #: The oldest Outfitter API version that has the resource.
    VERSION: ClassVar[str | None] = None

    @classmethod
    @functools.cache
    def _attributes_iterator(cls, *components: Any) -> Any:
        # openstacksdk searches the classes a dozen times for each resource
        # that it makes, which takes seconds for a list of thousands.
        return tuple(super()._attributes_iterator(*components))

    @classmethod
    def _get_session(cls, session: _Session) -> _Session:
        if getattr(session.request, 'func', None) is send:
            # find() passes the session from here on to fetch() and list().
            return session
        # Of openstacksdk's methods, only list() takes headers. All of them
        # make their requests with the session that is returned here.
        versioned = copy.copy(super()._get_session(session))
        vars(versioned)['request'] = functools.partial(
            send, session, version=cls.VERSION
        )
        return versioned


class Versions(Resource):
    """The range of Outfitter API versions that a service offers."""

    base_path = '/outfitter'
    resource_key = 'outfitter'
    allow_fetch = True
    requires_id = False

    #: The oldest version, such as ``1.0``.
    min_version = resource.Body('min_version')
    #: The newest version.
    max_version = resource.Body('max_version')

    @classmethod
    def discover(cls, session: adapter.Adapter) -> Self | None:
        """Ask a compute or bare metal proxy; None if it lacks the plugin."""
        try:
            versions = cls().fetch(session, requires_id=False)
        except exceptions.NotFoundException:
            return None
        _negotiated[session] = min(
            _parse(versions.max_version), microversion.MAXIMUM
        )
        return versions

    def offers(self, version: str) -> bool:
        """Say whether a version, such as ``1.2``, is within the range."""
        oldest, newest = _parse(self.min_version), _parse(self.max_version)
        return bool(oldest <= _parse(version) <= newest)


def is_offered(session: adapter.Adapter, version: str) -> bool:
    """Say whether a service has the plugin, and this version of its API."""
    versions = Versions.discover(session)
    return versions is not None and versions.offers(version)


def send(
    session: adapter.Adapter,
    url: str,
    method: str,
    *,
    version: str | None,
    headers: dict[str, str] | None = None,
    **options: Any,
) -> requests.Response:
    """Make a request, at the newest API version that both sides have.

    :param version: The oldest version that will do. None asks for no version.
    :raises openstack.exceptions.HttpException: or the subclass for the
        status, with the refusal's code, or None, as ``error_code``.
    """

    def request_at(asked: microversion.Version | None) -> requests.Response:
        own = {} if asked is None else {microversion.HEADER: str(asked)}
        return session.request(
            url, method, headers=own | (headers or {}), **options
        )

    if version is None:
        return _checked(request_at(None))
    needed, negotiated = _parse(version), _negotiate(session)
    response = request_at(max(needed, negotiated))
    if negotiated > needed and _is_version_refused(response):
        # During an upgrade, an older API worker can share the endpoint with
        # the one that was asked for its versions. It has done nothing yet.
        _negotiated.pop(session, None)
        response = request_at(needed)
    return _checked(response)


def pages(
    session: adapter.Adapter,
    url: str,
    key: str,
    *,
    version: str,
    params: Mapping[str, Any],
) -> Iterator[dict[str, Any]]:
    """Yield the body of each page of a list, which has its items under key."""
    while True:
        body = send(session, url, 'GET', version=version, params=params).json()
        yield body
        links = {
            link['rel']: link['href'] for link in body.get(f'{key}_links', [])
        }
        if 'next' not in links:
            return
        # Only the query is taken, because an API behind a proxy may not know
        # the address at which its clients reach it.
        params = parse.parse_qs(parse.urlsplit(links['next']).query)
        # A version without pages would refuse the marker.
        version = str(max(_parse(version), _PAGES_SINCE))


def _negotiate(session: adapter.Adapter) -> microversion.Version:
    """Return the newest common version, or the oldest if it is not known."""
    if session not in _negotiated:
        try:
            Versions.discover(session)
        except exceptions.ForbiddenException:
            # Policy may hide the range from a user who may make the call.
            _negotiated[session] = microversion.MINIMUM
    return _negotiated.get(session, microversion.MINIMUM)


def _is_version_refused(response: requests.Response) -> bool:
    return response.status_code == http.HTTPStatus.NOT_ACCEPTABLE and (
        _error_code(response) in (None, errors.Code.VERSION_UNSUPPORTED)
    )


def _parse(version: str) -> microversion.Version:
    return microversion.Version(*map(int, version.split('.')))


def _checked(response: requests.Response) -> requests.Response:
    try:
        exceptions.raise_from_response(response)
    except exceptions.HttpException as exc:
        vars(exc)['error_code'] = _error_code(response)
        raise
    return response


def _error_code(response: requests.Response) -> str | None:
    try:
        body = response.json()
    except ValueError:
        return None
    return body.get(errors.BODY_KEY) if isinstance(body, dict) else None

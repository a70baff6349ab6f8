"""The real SDK and commands, connected to a service's WSGI application."""

from importlib import metadata
import io
from unittest import mock

from keystoneauth1 import noauth
from keystoneauth1 import session
import openstack
import requests
import webob

from outfitter import microversion

URL = 'http://cloud.invalid'


class Transport(requests.adapters.BaseAdapter):
    """Hands each request to a WSGI application, with no socket."""

    def __init__(self, application, headers):
        super().__init__()
        self._application = application
        self.headers = dict(headers)
        #: The newest Outfitter API version that the service has.
        self.maximum = microversion.MAXIMUM
        #: The path and the Outfitter API version of each request.
        self.sent = []

    def send(self, request, **options):
        body = request.body or b''
        inner = webob.Request.blank(
            request.url,
            method=request.method,
            headers={**self.headers, **request.headers},
            body=body.encode() if isinstance(body, str) else body,
        )
        self.sent.append((inner.path, inner.headers.get(microversion.HEADER)))
        with mock.patch.object(microversion, 'MAXIMUM', self.maximum):
            answer = inner.get_response(self._application)
        response = requests.Response()
        response.request, response.url = request, request.url
        response.status_code = answer.status_int
        response.headers.update(answer.headers)
        response.raw = io.BytesIO(answer.body)
        return response

    def close(self):
        pass


def connect(transport, **settings):
    """Return a connection, each of whose requests goes to the transport."""
    http = requests.Session()
    http.trust_env = False
    for scheme in ('http://', 'https://'):
        http.mount(scheme, transport)
    return openstack.connection.Connection(
        session=session.Session(noauth.NoAuth(), session=http),
        compute_endpoint_override=f'{URL}/v2.1',
        baremetal_endpoint_override=f'{URL}/v1',
        **settings,
    )


def run_command(name, *arguments, **clients):
    """Run a command, and return its output."""
    return attempt_command(name, *arguments, **clients)[1]


def attempt_command(name, *arguments, **clients):
    """Run a command as the shell would. Return its status, output and errors.

    :param clients: The attributes of the shell's client manager.
    """
    shell = mock.Mock(stdout=io.StringIO(), stderr=io.StringIO())
    shell.command_manager.namespace = 'openstack.cli'
    shell.client_manager.configure_mock(**clients)
    if name == 'flavor set':
        # There is no Keystone, whose proxy it takes and does not use.
        shell.client_manager.sdk_connection.identity.api_version = '3'
    (entry_point,) = (
        found
        for group in ('outfitter.v1', 'compute.v2', 'baremetal.v1')
        for found in metadata.entry_points(
            group=f'openstack.{group}', name=name.replace(' ', '_')
        )
    )
    command = entry_point.load()(shell, None, name)
    status = command.run(command.get_parser(name).parse_args(arguments))
    return status, shell.stdout.getvalue(), shell.stderr.getvalue()

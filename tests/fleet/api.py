"""Serves the compute API, to an admin: ``api.py NOVA_CONF PORT``."""

import os
import socketserver
import sys
from wsgiref import simple_server

os.environ.setdefault('OS_NOVA_DISABLE_EVENTLET_PATCHING', 'true')

from nova import config
from nova import context
from nova import objects
import nova.conf
from oslo_log import log as logging
from paste import urlmap

objects.register_all()

from nova_plugin.api import router  # noqa: E402
from tests.fleet import servers  # noqa: E402


class _Server(socketserver.ThreadingMixIn, simple_server.WSGIServer):
    daemon_threads = True
    request_queue_size = 128


def main():
    settings, port = sys.argv[1:]
    config.parse_args(['api'], default_config_files=[settings])
    logging.setup(nova.conf.CONF, 'nova')
    routes = urlmap.URLMap()
    routes['/v2.1'] = router.Router()

    def as_admin(environ, start_response):
        environ['nova.context'] = context.RequestContext(
            'admin', 'admin', roles=['admin', 'member', 'reader']
        )
        return routes(environ, start_response)

    simple_server.make_server(
        servers.ADDRESS, int(port), as_admin, _Server
    ).serve_forever()


if __name__ == '__main__':
    main()

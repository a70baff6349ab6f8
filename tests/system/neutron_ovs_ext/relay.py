"""A relay in front of the real Nova, which records what the proxy sends."""

import collections
import contextlib
import http.client
import http.server
import threading

NOVA = ('127.0.0.1', 8775)

Request = collections.namedtuple('Request', 'path headers peer')


class Server(http.server.ThreadingHTTPServer):
    """Serves in the background from its creation to the end of its context."""

    request_queue_size = 128

    def __init__(self, endpoint, handler, tls=None):
        super().__init__(endpoint, handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_bind(self):
        # The base class would ask DNS for its own name.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Ignore it: the tests close connections, and check the answers."""


class Relay(Server):
    def __init__(self, address, tls=None, port=0):
        self.requests = []
        super().__init__((address, port), _Handler, tls)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = 'HTTP/1.1'

    def do_GET(self):
        self.server.requests.append(
            Request(self.path, self.headers, self.client_address)
        )
        body = self.rfile.read(int(self.headers.get('Content-Length', 0)))
        with contextlib.closing(http.client.HTTPConnection(*NOVA)) as nova:
            nova.request(self.command, self.path, body, self.headers)
            answer = nova.getresponse()
            body = answer.read()
        self.send_response(answer.status)
        self.send_header('Content-Type', answer.getheader('Content-Type'))
        self.send_header('Content-Length', len(body))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *args):
        pass

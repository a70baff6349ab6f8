"""Gunicorn's settings for the API services."""

import sys

control_socket_disable = True
graceful_timeout = 2
# At the default of 2 s, a client that polls every 2 s, as "--wait" does, can
# send a request just as its connection is closed.
keepalive = 3600
threads = 8
timeout = 300


def post_fork(server: object, worker: object) -> None:
    # The WSGI modules would parse gunicorn's arguments as their own.
    del sys.argv[1:]

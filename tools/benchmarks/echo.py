"""A server that answers each request with the instance that it is for."""

import pathlib

from cloud_sandbox.lab import hosts

ADDRESS, PORT = '127.0.0.1', 8775


def start(host: hosts.Host) -> None:
    host.spawn('haproxy', '-f', pathlib.Path(__file__).with_name('echo.cfg'))

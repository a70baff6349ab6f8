"""Telling one ``tap-meta`` from the next."""

import socket

from neutron_ovs_ext import names


def index() -> int | None:
    """Return its interface index, which changes when it is re-created."""
    try:
        return socket.if_nametoindex(names.TAP)
    except OSError:
        return None

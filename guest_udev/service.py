"""Asking the metadata service."""

from __future__ import annotations

from collections.abc import Iterable
import contextlib
import http.client
import math
import socket
import threading
import time

from guest_udev import document
from guest_udev import errors

_IPV4 = '169.254.169.254'
_IPV6 = 'fe80::a9fe:a9fe'
_PATH = '/openstack/latest/meta_data.json'
_TIMEOUT = 10


def addresses(nics: Iterable[str]) -> list[tuple[str, int]]:
    """Return where the service may be. IPv6 has an address on each link."""
    return [(_IPV4, 80), *((f'{_IPV6}%{name}', 80) for name in nics)]


def fetch(
    places: Iterable[tuple[str, int]],
    timeout: float = _TIMEOUT,
    in_all: float | None = None,
) -> document.Document:
    """Return the document of the first place that has one."""
    problems = {}
    end = time.monotonic() + (in_all or math.inf)
    for host, port in places:
        if (left := end - time.monotonic()) <= 0:
            break
        try:
            content = _get(host, port, min(timeout, left))
        except (OSError, http.client.HTTPException) as exc:
            problems[host] = _explain(exc)
        else:
            return document.parse(content, document.SERVICE)
    listing = '; '.join(f'{host}: {x}' for host, x in problems.items())
    raise errors.Error(f'The metadata service does not answer ({listing}).')


def _get(host: str, port: int, timeout: float) -> bytes:
    # Unlike urllib, this follows no redirection and uses no proxy.
    connection = http.client.HTTPConnection(host, port, timeout=timeout)
    end = time.monotonic() + timeout
    with contextlib.closing(connection):
        connection.connect()
        late = threading.Event()
        # The socket's own limit is for one read, and an answer may trickle.
        timer = threading.Timer(
            end - time.monotonic(), _cut, (connection.sock, late)
        )
        timer.start()
        try:
            connection.request('GET', _PATH)
            with connection.getresponse() as response:
                if response.status != http.client.OK:
                    raise OSError(f'status {response.status}')
                return response.read(document.MAX_BYTES + 1)
        finally:
            timer.cancel()
            if late.is_set():
                raise socket.timeout('timed out')


def _cut(connection: socket.socket, late: threading.Event) -> None:
    late.set()
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _explain(exc: Exception) -> str:
    if isinstance(exc, OSError):
        return exc.strerror or str(exc)
    # Its text may be whatever the other end sent.
    return f'bad HTTP ({type(exc).__name__})'

"""Fetching the document from the metadata service."""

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


def endpoints(nics: Iterable[str]) -> list[tuple[str, int]]:
    """Return the hosts and ports to try: IPv4, then IPv6 on each NIC."""
    return [(_IPV4, 80), *((f'{_IPV6}%{name}', 80) for name in nics)]


def fetch(
    candidates: Iterable[tuple[str, int]],
    timeout: float = _TIMEOUT,
    time_limit: float | None = None,
) -> document.Document:
    """Return the document of the first endpoint that serves one.

    :param timeout: the seconds allowed for each request.
    :param time_limit: the seconds allowed for all of the requests together.
    """
    problems = []
    deadline = time.monotonic() + (time_limit or math.inf)
    for host, port in candidates:
        if (remaining := deadline - time.monotonic()) <= 0:
            break
        try:
            content = _get(host, port, min(timeout, remaining))
        except (OSError, http.client.HTTPException) as exc:
            problems.append(f'{host}: {_explain(exc)}')
        else:
            return document.parse(content, document.Origin.METADATA_SERVICE)
    raise errors.Error(
        f'The metadata service does not answer ({"; ".join(problems)}).'
    )


def _get(host: str, port: int, timeout: float) -> bytes:
    # Unlike urllib, this follows no redirection and uses no proxy.
    connection = http.client.HTTPConnection(host, port, timeout=timeout)
    deadline = time.monotonic() + timeout
    with contextlib.closing(connection):
        connection.connect()
        expired = threading.Event()
        # The socket's timeout is for each read, so it would not end an answer
        # that arrives a byte at a time.
        timer = threading.Timer(
            deadline - time.monotonic(), _abort, (connection.sock, expired)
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
            if expired.is_set():
                raise socket.timeout('timed out')


def _abort(connection: socket.socket, expired: threading.Event) -> None:
    expired.set()
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _explain(exc: Exception) -> str:
    if isinstance(exc, OSError):
        return exc.strerror or str(exc)
    # The exception's message can quote whatever the server sent.
    return f'bad HTTP ({type(exc).__name__})'

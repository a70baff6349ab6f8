"""One line to a Unix socket, and all that comes back."""

import pathlib
import socket


def ask(path: pathlib.Path, line: str, timeout: float) -> str:
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(timeout)
        client.connect(str(path))
        client.sendall(f'{line}\n'.encode())
        with client.makefile(errors='replace') as reply:
            return reply.read()

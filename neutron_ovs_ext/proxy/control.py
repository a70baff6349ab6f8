"""The agent's requests to ``outfitter-metadata-proxy``: one word each way."""

import pathlib

from neutron_ovs_ext import errors
from neutron_ovs_ext.proxy import paths
from neutron_ovs_ext.proxy import unix_socket

START, STOP, STATUS = 'start', 'stop', 'status'
RUNNING, STOPPED, FAILED = 'running', 'stopped', 'failed'

_TIMEOUT = 30


class NoService(errors.MetadataError):
    """No service is listening in the folder."""


def ask(folder: pathlib.Path, request: str) -> str:
    path = folder / paths.SERVICE_SOCKET
    try:
        return unix_socket.ask(path, request, _TIMEOUT).strip()
    except (FileNotFoundError, ConnectionRefusedError):
        raise NoService(
            f'outfitter-metadata-proxy is not running with the folder '
            f'{folder}. Start it or see its log, or unset [outfitter] '
            f'metadata_proxy_service.'
        ) from None
    except OSError as exc:
        raise errors.MetadataError(
            f'outfitter-metadata-proxy does not answer at {path}: {exc}'
        ) from exc

"""The addresses of ``nova_metadata_host``, as its name changes.

HAProxy could ask DNS itself, but it reads neither ``/etc/hosts`` nor the
search domains, on which deployment tools rely.
"""

import contextlib
import json
import pathlib
import socket

from oslo_log import log as logging
from oslo_utils import netutils

from neutron_ovs_ext import errors
from neutron_ovs_ext.proxy import paths
from neutron_ovs_ext.proxy import runner

LOG = logging.getLogger(__name__)


class Resolver:
    def __init__(self, host: str, folder: pathlib.Path) -> None:
        self._host = host
        self._file = folder / paths.NOVA_ADDRESSES
        #: The last ones that were found, also by an earlier run of the agent.
        self.addresses = (
            [host] if netutils.is_valid_ip(host) else self._stored()
        )

    def refresh(self) -> None:
        """Look the name up. If that fails, the addresses stay as they are."""
        try:
            found = socket.getaddrinfo(
                self._host, None, type=socket.SOCK_STREAM
            )
        except (OSError, UnicodeError) as exc:
            meanwhile = (
                f'Its last addresses are used: {", ".join(self.addresses)}.'
                if self.addresses
                else 'Until it can, guests get status 503.'
            )
            raise errors.MetadataError(
                f'[METADATA] nova_metadata_host {self._host!r} cannot be '
                f'resolved: {exc}. {meanwhile}'
            ) from exc
        addresses = sorted({str(address[0]) for *_, address in found})
        if addresses != self.addresses:
            LOG.info('%s is at %s', self._host, ', '.join(addresses))
            self.addresses = addresses
            runner.write(self._file, json.dumps({self._host: addresses}))

    def _stored(self) -> list[str]:
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads(self._file.read_bytes())[self._host]
            return list(filter(netutils.is_valid_ip, stored))
        return []

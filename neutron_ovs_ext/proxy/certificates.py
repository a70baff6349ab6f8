"""The PEM files for HAProxy's connections to Nova."""

import pathlib
import ssl

from neutron_ovs_ext import errors
from neutron_ovs_ext import settings
from neutron_ovs_ext.proxy import paths


def files(nova: settings.Nova) -> dict[str, str]:
    """Check and copy the PEM files, joining the certificate and its key."""
    result: dict[str, str] = {}
    if not nova.https:
        return result
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if not nova.insecure:
            path = nova.ca_cert or ssl.get_default_verify_paths().cafile or ''
            what = f'auth_ca_cert ({path or "the system has no default"})'
            context.load_verify_locations(path)
            result[paths.CA] = _read_pem(path)
        if nova.client_cert:
            pair = [nova.client_cert, nova.client_key or nova.client_cert]
            what = f'nova_client_cert and its key ({", ".join(pair)})'
            # Given a password, an encrypted key fails and does not prompt.
            context.load_cert_chain(pair[0], pair[1], password='')
            result[paths.CLIENT] = '\n'.join(
                map(_read_pem, dict.fromkeys(pair))
            )
    except OSError as exc:
        raise errors.MetadataError(
            f'Cannot load [METADATA] {what}: {exc}. Give the agent a '
            f'readable, unencrypted PEM file.'
        ) from exc
    return result


def _read_pem(path: str) -> str:
    return pathlib.Path(path).read_text('utf-8-sig', errors='replace')

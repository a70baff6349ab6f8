"""The plugins' own series of API versions, the same in every service."""

from collections.abc import Mapping
import re
from typing import Any

import microversion_parse

SERVICE_TYPE = 'outfitter'
HEADER = 'X-Outfitter-API-Version'
STANDARD_HEADER = 'OpenStack-API-Version'

Version = microversion_parse.Version
MINIMUM = Version(1, 0)
MAXIMUM = Version(1, 5)


class VersionError(Exception):
    """The request asks for a version that cannot be served."""

    def __init__(self, status: int, problem: str) -> None:
        super().__init__(
            f'{problem} Ask for a version from {MINIMUM} to {MAXIMUM}, or '
            f'for "latest".'
        )
        self.status = status


def requested(headers: Mapping[str, str]) -> Version | None:
    """Return the version that a request asks for, if it asks for one."""
    text = microversion_parse.get_version(
        {
            name: headers[name]
            for name in (STANDARD_HEADER, HEADER)
            if name in headers
        },
        service_type=SERVICE_TYPE,
        legacy_headers=[HEADER],
    )
    if text is None:
        return None
    if text == 'latest':
        return MAXIMUM
    if not re.fullmatch(r'[0-9]{1,9}\.[0-9]{1,9}', text):
        raise VersionError(400, f'{text!r} is not an Outfitter API version.')
    version = microversion_parse.parse_version_string(text)
    if not MINIMUM <= version <= MAXIMUM:
        raise VersionError(406, f'Outfitter API {version} is not supported.')
    return version


def echo(version: Version, headers: Any) -> None:
    """Add the version that was served to a WebOb response's headers."""
    # The standard header is left to the service, whose clients cannot parse
    # a second value in it.
    headers[HEADER] = str(version)
    headers.add('Vary', f'{HEADER}, {STANDARD_HEADER}')


def document() -> dict[str, dict[str, str]]:
    """Return the body of ``GET /outfitter``."""
    return {
        SERVICE_TYPE: {
            'min_version': str(MINIMUM),
            'max_version': str(MAXIMUM),
        }
    }

"""The oldest HAProxy that the proxy's configuration loads in."""

import os
import re
import shutil
import subprocess

from neutron_ovs_ext import errors

NEEDED = 'It needs HAProxy 2.6 or later'
_OLDEST = (2, 6)


def find_haproxy() -> str:
    """Return the program, after checking its version."""
    # Packages put it where only root's PATH looks.
    path = f'{os.environ.get("PATH", "")}:/usr/local/sbin:/usr/sbin'
    program = shutil.which('haproxy', path=path)
    if not program:
        raise errors.MetadataError(f'{NEEDED}, and none is installed.')
    result = subprocess.run(
        [program, '-v'], capture_output=True, text=True, errors='replace'
    )
    check(result.stdout + result.stderr)
    return program


def check(banner: str) -> None:
    """Refuse an HAProxy that is too old, given the output of its ``-v``."""
    found = re.search(r'version ((\d+)\.(\d+)\S*)', banner)
    if not found:
        raise errors.MetadataError(
            f'{NEEDED}, but "haproxy -v" names no version: {banner!r}'
        )
    if (int(found[2]), int(found[3])) < _OLDEST:
        raise errors.MetadataError(f'{NEEDED}, but this is {found[1]}.')

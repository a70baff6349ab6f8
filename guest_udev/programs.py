"""Running the guest's own programs, never through a shell."""

from __future__ import annotations

import os
import subprocess

from guest_udev import errors

_PATH = '/usr/sbin:/usr/bin:/sbin:/bin'
_TIMEOUT = 60


def run(*command: object) -> str:
    words = [str(word) for word in command]
    try:
        result = subprocess.run(
            # Encoded here, because the locale's encoding may be ASCII.
            [word.encode() for word in words],
            env={**os.environ, 'PATH': _PATH},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding='utf-8',
            errors='replace',
            timeout=_TIMEOUT,
        )
    except OSError as exc:
        raise errors.Error(f'Cannot run {words[0]}: {exc.strerror}.') from exc
    except subprocess.TimeoutExpired as exc:
        raise errors.Error(f'{words[0]} did not end in {_TIMEOUT} s.') from exc
    if result.returncode:
        stderr = ' '.join(result.stderr.split())
        raise errors.Error(f'{" ".join(words[:3])} failed: {stderr}')
    return result.stdout

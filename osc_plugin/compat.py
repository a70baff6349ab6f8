"""What differs between the releases of the client."""

from packaging import version

from outfitter import releases


def outdated_library() -> str | None:
    """Say which library is older than the commands and hooks need, if any."""
    for name, oldest in releases.OLDEST_CLIENT.items():
        installed = releases.installed_version(name)
        if installed and version.parse(installed) < version.parse(oldest):
            return f'{name} {oldest} or later, and {installed} is installed'
    return None

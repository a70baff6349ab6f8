"""The releases of OpenStack that Outfitter supports."""

from importlib import metadata

#: The major version of each service in each release, the oldest first.
#: ``tools/environment.sh`` reads the releases from these lines.
VERSIONS = {
    '2025.1': {'nova': 31, 'neutron': 26, 'ironic': 29},
    '2025.2': {'nova': 32, 'neutron': 27, 'ironic': 32},
    '2026.1': {'nova': 33, 'neutron': 28, 'ironic': 35},
    '2026.2': {'nova': 34, 'neutron': 29, 'ironic': 39},
}
*_, NEWEST = VERSIONS
#: The first client libraries of the oldest release.
OLDEST_CLIENT = {
    'python-openstackclient': '7.4',
    'openstacksdk': '4.4',
    'osc-lib': '3.2',
    'cliff': '4.9',
}


def installed_version(service: str) -> str | None:
    """Return a service's version in this environment, if it is installed."""
    try:
        return metadata.version(service)
    except metadata.PackageNotFoundError:
        return None


def release_of(service: str, version: str) -> str | None:
    """Return the release that has this version, if it is a supported one."""
    for release, versions in VERSIONS.items():
        if versions[service] == _major(version):
            return release
    return None


def at_least(service: str, release: str) -> bool:
    """Whether the installed service is of that release or a later one.

    Only a package's ``compat.py`` asks this. A service that is not installed
    counts as the newest.
    """
    version = installed_version(service)
    return not version or _major(version) >= VERSIONS[release][service]


def _major(version: str) -> int:
    return int(version.partition('.')[0])

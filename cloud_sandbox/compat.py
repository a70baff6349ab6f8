"""All that differs in a sandbox between the releases of OpenStack."""

from ironic_plugin import compat as ironic_compat
from nova_plugin import compat as nova_compat
from outfitter import releases


def release() -> str:
    """Return the name of the release that this environment has."""
    version = releases.installed_version('nova')
    return (version and releases.release_of('nova', version)) or 'unknown'


def has_one_time_use() -> bool:
    """Whether Nova knows the ``one_time_use`` flag of a PCI device."""
    return nova_compat.HAS_ONE_TIME_USE


def nova_api_runs_eventlet() -> bool:
    """Whether Nova's WSGI modules monkey-patch the process that loads them."""
    return not releases.at_least('nova', '2026.1')


def ironic_loads_middleware() -> bool:
    """Whether Ironic's own command reads ``[api] middleware``."""
    return ironic_compat.LOADS_API_MIDDLEWARE

"""The option that every service has, and how to report a bad option."""

import re

from oslo_config import cfg

GROUP = cfg.OptGroup('outfitter', title='Outfitter')

ALLOW_UNKNOWN_RELEASE = cfg.BoolOpt(
    'allow_unknown_release',
    default=False,
    help=(
        'Run with a release of this service that Outfitter has not been '
        'tested with, and log a warning. The service still stops at start-up '
        'if it lacks something that Outfitter relies on, but a change in its '
        'behaviour is not noticed.'
    ),
)


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, [ALLOW_UNKNOWN_RELEASE])]


def explain(error: Exception) -> str:
    """Return an error's text, without the ``repr`` that oslo.config adds."""
    return re.sub(r' from LocationInfo\(.*\) is', ' is', str(error))

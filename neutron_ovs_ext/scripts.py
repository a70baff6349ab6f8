"""The console script, which imports Neutron only if it is one that we know."""

import sys
from typing import Any
import warnings

from neutron_ovs_ext import upstream


def metadata() -> Any:
    if not sys.warnoptions:
        # Neutron's libraries fill a screen with deprecations on import.
        warnings.simplefilter('ignore')
    return upstream.AGENT.launch('neutron_ovs_ext.cli:main')

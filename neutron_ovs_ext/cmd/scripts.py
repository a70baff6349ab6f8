"""The console script, which checks Neutron's release before importing it."""

import sys
from typing import Any
import warnings

from neutron_ovs_ext import names
from neutron_ovs_ext import upstream


def metadata() -> Any:
    if not sys.warnoptions:
        # Neutron's libraries fill a screen with deprecations on import.
        warnings.simplefilter('ignore')
    return upstream.AGENT.launch(
        'neutron_ovs_ext.cmd.cli:main',
        'neutron-openvswitch-agent',
        *names.AGENT_FILES,
    )

"""The entry point of ``outfitter-metadata``."""

import sys
import warnings

from neutron_ovs_ext import upstream
from outfitter import upstream as contract


def main() -> int:
    if not sys.warnoptions:
        # Neutron's libraries fill a screen with deprecations on import.
        warnings.simplefilter('ignore')
    try:
        upstream.AGENT.check()
    except contract.UnsupportedService as exc:
        print(f'outfitter-metadata: {exc}', file=sys.stderr)
        return 2

    from neutron_ovs_ext import cli

    return cli.main()

"""Running one of Outfitter's commands under the name of upstream's."""

import sys

from oslo_log import handlers


def run_as(name: str) -> None:
    """Use another command's configuration files, log file and journal name.

    Call this before the configuration is read.
    """
    sys.argv[0] = name
    # oslo.log takes the name from the script's file, and has no option for it.
    handlers._get_binary_name = lambda: name

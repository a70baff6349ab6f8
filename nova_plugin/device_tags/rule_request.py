"""Whether a server is to get udev rules for its tags."""

from typing import Any

import nova.conf
from oslo_utils import strutils

CONF = nova.conf.CONF

KEY = 'outfitter:udev_rules'


def is_made_by(instance: Any) -> bool:
    """Ask the server, its image, its flavor and the cloud, in that order."""
    for value in (
        instance.metadata.get(KEY),
        instance.system_metadata.get(f'image_{KEY}'),
        instance.flavor.extra_specs.get(KEY),
    ):
        answer = strutils.bool_from_string(value, default=None)
        if answer is not None:
            return bool(answer)
    return bool(CONF.outfitter.udev_rules)

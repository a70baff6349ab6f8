"""The definitions of Outfitter's own extra specs."""

from nova.api.validation.extra_specs import base

UNTAGGED = base.ExtraSpecValidator(
    name='outfitter:list_untagged_devices',
    description=(
        "List the server's untagged NICs and disks too, in the ``devices`` of "
        'its metadata.'
    ),
    value={'type': bool, 'description': 'Whether to list them.'},
)

BY_NAME = {UNTAGGED.name: UNTAGGED}

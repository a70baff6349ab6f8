"""The extra specs that this site's scheduler filters read."""

from nova.api.validation.extra_specs import base

from nova_plugin.extra_specs import definitions
from nova_plugin.extra_specs import rules

DEFINITIONS = [
    base.ExtraSpecValidator(
        name='site:tier',
        description='The class of host that the server is put on.',
        value={'type': str, 'enum': ['gold', 'silver']},
    ),
    # Outfitter's own class can also name a replacement, drivers and needs.
    definitions.Definition(
        'site:gold',
        'Whether the server is put on a gold host.',
        rules.Boolean(),
        deprecated=True,
        replacement='site:tier',
    ),
]

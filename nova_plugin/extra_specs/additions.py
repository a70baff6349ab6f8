"""The extra specs that Outfitter defines: its own, and the SCS standard's.

They are not registered in Nova's entry point group, because Nova would then
load them even where Outfitter is not enabled.
"""

import re

from nova_plugin.extra_specs import rules
from nova_plugin.extra_specs.definitions import Definition
from nova_plugin.extra_specs.definitions import Parameter

UNTAGGED = Definition(
    'outfitter:list_untagged_devices',
    "List the server's untagged NICs and disks too, in the ``devices`` of its "
    'metadata.',
    rules.Boolean(),
    drivers=['libvirt'],
)

_SCS = ' From the Sovereign Cloud Stack standard scs-0103. Nova ignores it.'

DEFINITIONS = [
    UNTAGGED,
    Definition(
        'outfitter:udev_rules',
        'Give the guest udev rules that name its devices by their tags, '
        "unless the server's or the image's property of this name is false.",
        rules.Boolean(),
        drivers=['libvirt'],
    ),
    Definition(
        'scs:name-v{num}',
        f'A name that the flavor could have by the naming standard.{_SCS}',
        rules.Pattern(re.compile(r'SCS-\S+'), 'a name such as SCS-2V-4-20s'),
        {'num': Parameter('[1-9][0-9]*', 'Which of its names this is.')},
    ),
    Definition(
        'scs:cpu-type',
        f'How much of a host CPU each vCPU can count on.{_SCS}',
        rules.Choice(
            [
                'crowded-core',
                'shared-core',
                'dedicated-thread',
                'dedicated-core',
            ]
        ),
    ),
    Definition(
        'scs:disk{num}-type',
        f'The kind of storage behind a disk.{_SCS}',
        rules.Choice(['network', 'hdd', 'ssd', 'nvme']),
        {'num': Parameter('0|[1-9][0-9]*', 'The disk, counted from 0.')},
    ),
    Definition(
        'scs:required',
        f'Whether other clouds of the standard have this flavor too.{_SCS}',
        rules.Pattern(
            re.compile('(?:mandatory|recommended)v[1-9][0-9]*|optional'),
            'optional, or a word such as mandatoryv1 or recommendedv1',
        ),
    ),
]

"""Which of Outfitter's features a cloud has, and what their tests need."""

from oslo_config import cfg

GROUP = cfg.OptGroup(
    'outfitter_feature_enabled', title='Enabled Outfitter features'
)

OPTIONS = [
    cfg.BoolOpt(
        'deploy_templates',
        default=False,
        help="Ironic's API and conductors run Outfitter.",
    ),
    cfg.BoolOpt(
        'device_tags',
        default=False,
        help="Nova's API and compute hosts run Outfitter, with unique tags.",
    ),
    cfg.BoolOpt(
        'distributed_metadata',
        default=False,
        help='The Open vSwitch agents run the distributed_metadata extension.',
    ),
    cfg.BoolOpt(
        'extra_spec_validation',
        default=False,
        help="Nova's API runs Outfitter, with its default policies.",
    ),
    cfg.BoolOpt(
        'flavor_explanation',
        default=False,
        help="Nova's API and schedulers run Outfitter.",
    ),
    cfg.BoolOpt(
        'one_time_use',
        default=False,
        help='The hosts with one-time-use devices run the device cleaner.',
    ),
]

SETTINGS_GROUP = cfg.OptGroup('outfitter', title="Outfitter's tests")

SETTINGS = [
    cfg.StrOpt(
        'baremetal_node',
        help=(
            'The UUID of an available node that Nova manages, with BIOS and '
            'RAID interfaces. The test deploys it, and destroys its data.'
        ),
    ),
    cfg.StrOpt('baremetal_image', help='The ID of an image for that node.'),
    cfg.StrOpt(
        'raid_controller',
        default='software',
        help="The node's RAID controller. If it is empty, Ironic chooses one.",
    ),
    cfg.StrOpt(
        'vmx_setting',
        default='ProcVirtualization',
        help="A setting of the node's BIOS that is Enabled or Disabled.",
    ),
    cfg.StrOpt(
        'one_time_use_alias',
        help=(
            'The PCI alias of one-time-use devices that have a cleaner. The '
            "test takes all of one host's, and has them erased."
        ),
    ),
    cfg.IntOpt(
        'cleaning_timeout',
        default=1800,
        help='The seconds that a device may take to be cleaned.',
    ),
]

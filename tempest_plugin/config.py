"""The flags that say which of Outfitter's features a cloud has."""

from oslo_config import cfg

GROUP = cfg.OptGroup(
    'outfitter_feature_enabled', title='Enabled Outfitter features'
)

OPTIONS = [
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
]

"""The options in ``[outfitter]`` of nova.conf."""

from oslo_config import cfg

GROUP = cfg.OptGroup('outfitter', title='Outfitter')

OPTIONS = [
    cfg.BoolOpt(
        'unique_device_tags',
        default=True,
        help=(
            'Refuse a tag that another device of the same type already has '
            'on the server. Give this the same value in the API and on every '
            'compute host.'
        ),
    ),
]


def register(conf: cfg.ConfigOpts) -> None:
    conf.register_opts(OPTIONS, GROUP)


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.BoolOpt]]]:
    return [(GROUP, OPTIONS)]

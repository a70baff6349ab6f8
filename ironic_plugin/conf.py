"""The options in ``[outfitter]`` of ironic.conf."""

from oslo_config import cfg

GROUP = cfg.OptGroup('outfitter', title='Outfitter')

OPTIONS = [
    cfg.StrOpt(
        'unrequested_templates',
        default='fail',
        choices=[
            ('fail', "The node's validation fails, so Nova cannot use it."),
            ('warn', "The conductor's log has a warning."),
        ],
        help=(
            'What to do about a deploy template that a node has as a trait '
            'and cannot run, when nobody is requesting it.'
        ),
    )
]


def register(conf: cfg.ConfigOpts) -> None:
    conf.register_opts(OPTIONS, GROUP)


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.StrOpt]]]:
    return [(GROUP, OPTIONS)]

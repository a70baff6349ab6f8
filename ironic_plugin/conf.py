"""The options in ``[outfitter]`` of ironic.conf."""

from oslo_config import cfg
from oslo_config import types

from outfitter import options

GROUP = options.GROUP

OPTIONS: list[cfg.Opt] = [
    cfg.StrOpt(
        'unrequested_templates',
        default='fail',
        choices=[
            ('fail', "The node's validation fails, so Nova cannot use it."),
            ('warn', "The conductor's log has a warning."),
        ],
        help=(
            'What to do when a node has the trait of a deploy template that '
            'it cannot run, and its instance does not request that trait.'
        ),
    ),
    cfg.ListOpt(
        'additive_steps',
        default=[],
        item_type=types.String(regex=r'^\w+\.\w+$'),
        help=(
            'Deploy steps, as ``interface.step``, whose repeats add up, so '
            'that templates which are requested together may give them '
            'different arguments. ``bios.apply_configuration``, '
            '``raid.apply_configuration`` and ``deploy.inject_files`` need '
            'not be listed.'
        ),
    ),
]


def register(conf: cfg.ConfigOpts) -> None:
    conf.register_opts(OPTIONS, GROUP)


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTIONS)]

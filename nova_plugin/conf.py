"""The options in ``[outfitter]`` of nova.conf."""

from oslo_config import cfg

GROUP = cfg.OptGroup('outfitter', title='Outfitter')

OPTIONS: list[cfg.Opt] = [
    cfg.BoolOpt(
        'unique_device_tags',
        default=True,
        help=(
            'Refuse a tag that another device of the same type already has '
            'on the server. Give this the same value in the API and on every '
            'compute host.'
        ),
    ),
    cfg.StrOpt(
        'default_validation',
        default='stock',
        choices=[
            ('stock', "Nova's own checks, from compute microversion 2.86."),
            (
                'permissive',
                'Refuse bad values, and unknown keys in the namespaces that '
                'Nova knows. Warn of other unknown keys.',
            ),
            ('strict', 'Refuse bad values and unknown keys.'),
        ],
        help=(
            'How the API checks the extra specs of a request that has neither '
            'a validation parameter nor an Outfitter API version.'
        ),
    ),
    cfg.ListOpt(
        'extra_spec_prefixes',
        default=[],
        help=(
            "How the site's own extra specs start, such as catalog: or "
            'quota:separate. These pass unchecked, unless Nova defines them.'
        ),
    ),
    cfg.StrOpt(
        'device_ledger_path',
        default='$state_path/outfitter',
        help=(
            'The folder in which a compute service keeps the ledger of its '
            "one-time-use devices, under the service's host name. It must be "
            'on a local disk, and outlast restarts and upgrades.'
        ),
    ),
    cfg.BoolOpt(
        'quarantine_new_devices',
        default=False,
        help=(
            'Quarantine every one-time-use device that the ledger sees for '
            'the first time, rather than take it to be clean.'
        ),
    ),
    cfg.FloatOpt(
        'device_poll_interval',
        default=2,
        min=0.1,
        help=(
            'The seconds between two looks at the ledger, by the compute '
            'service and by the cleaner.'
        ),
    ),
    cfg.ListOpt(
        'cleaning_profiles',
        default=[],
        help=(
            'The names of the ways to clean a device. Each has a section '
            '[outfitter_cleaning_<name>]. A device gets the first that names '
            'its address or, failing that, its resource class.'
        ),
    ),
    cfg.IntOpt(
        'cleaning_workers',
        default=4,
        min=1,
        help='How many devices are cleaned at once.',
    ),
    cfg.IntOpt(
        'cleaning_attempts',
        default=3,
        min=1,
        help='How many failed or interrupted cleans quarantine a device.',
    ),
    cfg.IntOpt(
        'cleaning_retry_delay',
        default=60,
        min=0,
        help='The seconds between a failed clean and the next attempt.',
    ),
]


def register(conf: cfg.ConfigOpts) -> None:
    conf.register_opts(OPTIONS, GROUP)


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTIONS)]

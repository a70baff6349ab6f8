"""The options in ``[outfitter]`` of nova.conf."""

from oslo_config import cfg

from outfitter import options

GROUP = options.GROUP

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
    cfg.BoolOpt(
        'udev_rules',
        default=False,
        help=(
            'Give a server udev rules for its device tags, unless its own '
            "property ``outfitter:udev_rules``, its image's or its flavor's "
            'says otherwise. Set this on every compute host.'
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
                'Nova defines. Warn of other unknown keys.',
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
            "The prefixes of the site's own extra specs, such as catalog: or "
            'quota:separate. A key that starts with one is not validated, '
            'unless Nova defines it.'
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
        default=True,
        help=(
            'Quarantine a one-time-use device that the host has never seen, '
            'or that was removed and has come back. With false, such a '
            'device is treated as clean, so a server can get data that '
            'another server left on it.'
        ),
    ),
    cfg.FloatOpt(
        'device_poll_interval',
        default=2,
        min=0.1,
        help=(
            'How often, in seconds, the compute service and the cleaner '
            'check the ledger for changes.'
        ),
    ),
    cfg.IntOpt(
        'history_retention_days',
        default=0,
        min=0,
        max=36500,
        help=(
            'For how many days the history of one-time-use devices is kept. '
            'With 0, it is kept for ever. In the API this limits the audit '
            'trail, and on a compute host its ledger. A use that is not '
            'finished is never dropped.'
        ),
    ),
    cfg.ListOpt(
        'cleaning_profiles',
        default=[],
        help=(
            'The names of the cleaning profiles. Each has a section '
            '[outfitter_cleaning_<name>]. A profile matches a device by its '
            'address or its resource class, and only one may match it.'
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
    cfg.IntOpt(
        'drive_check_interval',
        default=3600,
        min=10,
        help=(
            'How often, in seconds, the cleaner reads the firmware, wear and '
            'write counters of each idle NVMe drive. A clean drive that has '
            'been written to is dirty again.'
        ),
    ),
    cfg.HostAddressOpt(
        'metrics_listen',
        default='127.0.0.1',
        help=(
            'The IPv4 or IPv6 address on which the cleaner serves Prometheus '
            'metrics. It asks for no credentials.'
        ),
    ),
    cfg.PortOpt(
        'metrics_listen_port',
        min=1,
        help=(
            'The port on which the cleaner serves Prometheus metrics. By '
            'default it serves none.'
        ),
    ),
]


def register(conf: cfg.ConfigOpts) -> None:
    conf.register_opts(OPTIONS, GROUP)


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTIONS)]

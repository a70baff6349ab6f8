"""The options in ``[outfitter]`` of the agent's configuration."""

from neutron.conf.agent import common as agent_config
from neutron.conf.agent.metadata import config as metadata_config
from oslo_config import cfg

from outfitter import options

GROUP = options.GROUP

OPTIONS: list[cfg.Opt] = [
    options.ALLOW_UNKNOWN_RELEASE,
    cfg.IntOpt(
        'metadata_connections_per_guest',
        default=32,
        min=1,
        help=(
            'How many connections to the metadata proxy one instance may '
            'have open. Any more are closed at once.'
        ),
    ),
    cfg.PortOpt(
        'metadata_prometheus_port',
        min=1,
        help=(
            "Serve the proxy's metrics at /metrics on this port. By default "
            'they are not served.'
        ),
    ),
    cfg.IPOpt(
        'metadata_prometheus_address',
        default='127.0.0.1',
        help='The address at which the metrics are served.',
    ),
]


def register(conf: cfg.ConfigOpts) -> None:
    conf.register_opts(OPTIONS, GROUP)
    agent_config.register_external_process_opts(conf)
    conf.register_opts(
        metadata_config.METADATA_RATE_LIMITING_OPTS,
        metadata_config.RATE_LIMITING_GROUP,
    )


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTIONS)]

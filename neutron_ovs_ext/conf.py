"""The options in ``[outfitter]`` of the agent's configuration."""

from neutron.common import config as neutron_config
from neutron.conf.agent import agent_extensions_manager
from neutron.conf.agent import common as agent_config
from neutron.conf.agent.metadata import config as metadata_config
from neutron.conf.plugins.ml2.drivers import ovs_conf
from oslo_config import cfg

from outfitter import options

GROUP = options.GROUP

OPTIONS: list[cfg.Opt] = [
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


def register_with_agent_options() -> None:
    """Register the agent's own options too, for use outside the agent."""
    neutron_config.register_common_config_options()
    agent_extensions_manager.register_agent_ext_manager_opts(cfg.CONF)
    ovs_conf.register_ovs_agent_opts(cfg.CONF)
    agent_config.register_root_helper(cfg.CONF)
    register(cfg.CONF)


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTIONS)]

"""The options in ``[outfitter]`` of the agent's configuration."""

from neutron.common import config as neutron_config
from neutron.conf.agent import agent_extensions_manager
from neutron.conf.agent import common as agent_config
from neutron.conf.agent import securitygroups_rpc
from neutron.conf.agent.metadata import config as metadata_config
from neutron.conf.plugins.ml2.drivers import ovs_conf
from oslo_config import cfg

from neutron_ovs_ext import compat
from outfitter import options

GROUP = options.GROUP

# Neutron's default is 80, which a web server on the host also wants.
DEFAULT_LISTEN_PORT = 16925

OPTIONS: list[cfg.Opt] = [
    cfg.IntOpt(
        'metadata_hop_limit',
        min=1,
        max=255,
        help=(
            "The hop limit (TTL) of the replies to a port's fixed IPs. With "
            "1, containers behind the guest's NAT get no metadata. With 2, "
            'they do. By default the hop limit is not changed, which '
            'Kubernetes nodes rely on.'
        ),
    ),
    cfg.BoolOpt(
        'metadata_proxy_service',
        default=False,
        help=(
            'Leave the running of HAProxy to outfitter-metadata-proxy, in a '
            'unit or container of its own. By default the agent starts '
            'HAProxy itself.'
        ),
    ),
    cfg.IntOpt(
        'metadata_connections_per_guest',
        default=32,
        min=1,
        help=(
            'How many connections to the metadata proxy a guest may have '
            'open through one port. Any more are closed at once.'
        ),
    ),
    cfg.IntOpt(
        'metadata_connections_per_project',
        default=512,
        min=1,
        help=(
            "How many connections to the metadata proxy one project's guests "
            'on this host may have open. Past this number, each of its ports '
            'may still have two.'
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
    conf.register_opts(
        metadata_config.METADATA_RATE_LIMITING_OPTS,
        metadata_config.RATE_LIMITING_GROUP,
    )
    conf.register_opts(compat.haproxy_timeout_options(), 'metadata_haproxy')
    securitygroups_rpc.register_securitygroups_opts(conf)
    conf.set_default('host_proxy_listen_port', DEFAULT_LISTEN_PORT, 'METADATA')


def register_with_agent_options() -> None:
    """Register the agent's own options too, for use outside the agent."""
    neutron_config.register_common_config_options()
    agent_extensions_manager.register_agent_ext_manager_opts(cfg.CONF)
    ovs_conf.register_ovs_agent_opts(cfg.CONF)
    agent_config.register_root_helper(cfg.CONF)
    register(cfg.CONF)


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTIONS)]

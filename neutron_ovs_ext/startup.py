"""Checking the agent's configuration, and putting the parts together."""

import pathlib
import threading
from typing import Any

from oslo_log import log as logging

from neutron_ovs_ext import conf as our_conf
from neutron_ovs_ext import conflicts
from neutron_ovs_ext import datapath
from neutron_ovs_ext import errors
from neutron_ovs_ext import kernel
from neutron_ovs_ext import ownership
from neutron_ovs_ext import ports
from neutron_ovs_ext import reconciler
from neutron_ovs_ext import service
from neutron_ovs_ext import settings
from neutron_ovs_ext import store
from neutron_ovs_ext.proxy import manager
from neutron_ovs_ext.proxy import process

LOG = logging.getLogger(__name__)

_STOCK_PROXY = 'host_metadata_proxy'


def start(conf: Any, agent_api: Any) -> reconciler.Reconciler:
    """Start serving. The options are checked before the host is changed."""
    our_conf.register(conf)
    _check_agent(conf, agent_api)
    options = settings.load(conf)
    if 6 not in options.ip_versions:
        LOG.warning('This kernel has no IPv6, so only IPv4 is served.')
    kernel.check_routes(options.addresses.network)
    proxy = manager.Proxy(options)
    ownership.acquire(options.folder)
    _stop_stock_proxy(conf)
    int_br = agent_api.request_int_br()
    result = reconciler.Reconciler(
        service.Service(
            options.addresses,
            store.Store(int_br),
            datapath.Datapath(int_br, conf, options),
            proxy,
        ),
        ports.Ports(agent_api.plugin_rpc.remote_resource_cache, conf.host),
    )
    result.restore()
    for task in (result.work, result.watch, proxy.watch):
        threading.Thread(target=task, daemon=True).start()
    return result


def _check_agent(conf: Any, agent_api: Any) -> None:
    bridges = agent_api.bridge_mappings.values()
    if found := list(conflicts.find(conf.agent.extensions, bridges)):
        raise errors.MetadataError(' '.join(found))


def _stop_stock_proxy(conf: Any) -> None:
    """End what metadata_path left, which takes Meta IPs for other guests."""
    process.stop(
        pathlib.Path(conf.external_pids) / f'{_STOCK_PROXY}.pid.haproxy',
        pathlib.Path(conf.state_path) / f'{_STOCK_PROXY}.haproxy.conf',
    )

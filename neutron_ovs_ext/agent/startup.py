"""Checking the agent's configuration, and putting the parts together."""

import atexit
from collections.abc import Callable
import pathlib
import threading
from typing import Any

from oslo_config import cfg
from oslo_log import log as logging
from oslo_service import loopingcall

from neutron_ovs_ext import conf
from neutron_ovs_ext import conflicts
from neutron_ovs_ext import errors
from neutron_ovs_ext import settings
from neutron_ovs_ext.agent import applier
from neutron_ovs_ext.agent import ownership
from neutron_ovs_ext.agent import ports
from neutron_ovs_ext.agent import reconciler
from neutron_ovs_ext.agent import service
from neutron_ovs_ext.proxy import manager
from neutron_ovs_ext.proxy import process
from neutron_ovs_ext.switch import datapath
from neutron_ovs_ext.switch import kernel
from neutron_ovs_ext.switch import store

LOG = logging.getLogger(__name__)

_METADATA_PATH_PROXY = 'host_metadata_proxy'
_CHECK_SECONDS = 1
_PROXY_CHECK_SECONDS = 0.5
_SECONDS_AFTER_FAILURE = 5


def start(config: cfg.ConfigOpts, agent_api: Any) -> reconciler.Reconciler:
    """Start serving. The options are checked before the host is changed."""
    conf.register(config)
    _check_agent(config, agent_api)
    options = settings.load(config)
    if 6 not in options.ip_versions:
        LOG.warning('This kernel has no IPv6, so only IPv4 is served.')
    kernel.check_routes(options.addresses.network)
    proxy = manager.Proxy(options)
    atexit.register(ownership.acquire(options.folder).release)
    _stop_metadata_path_proxy(config)
    int_br = agent_api.request_int_br()
    state_applier = applier.Applier(
        datapath.Datapath(int_br, config, options),
        proxy,
        options.addresses,
        options.nova.secret,
    )
    port_reconciler = reconciler.Reconciler(
        service.Service(options.addresses, store.Store(int_br), state_applier),
        ports.Ports(agent_api.plugin_rpc.remote_resource_cache, config.host),
    )
    port_reconciler.restore()
    threading.Thread(target=port_reconciler.run_worker, daemon=True).start()
    _repeat(port_reconciler.check, _CHECK_SECONDS, 'datapath')
    _repeat(state_applier.restart_dead_proxy, _PROXY_CHECK_SECONDS, 'proxy')
    return port_reconciler


def _repeat(check: Callable[[], None], seconds: float, subject: str) -> None:
    def check_once() -> float:
        try:
            check()
        except Exception as exc:
            LOG.error(
                'Could not check the metadata %s: %s',
                subject,
                exc,
                exc_info=not isinstance(exc, errors.MetadataError),
            )
            return _SECONDS_AFTER_FAILURE
        return seconds

    loop = loopingcall.DynamicLoopingCall(check_once)
    loop.start(initial_delay=seconds)
    # At exit, the process waits for the thread of every looping call.
    atexit.register(loop.stop)


def _check_agent(config: cfg.ConfigOpts, agent_api: Any) -> None:
    bridges = agent_api.bridge_mappings.values()
    if found := list(conflicts.find(config.agent.extensions, bridges)):
        raise errors.MetadataError(' '.join(found))


def _stop_metadata_path_proxy(config: cfg.ConfigOpts) -> None:
    """Stop metadata_path's proxy, which maps Meta IPs to other instances."""
    name = _METADATA_PATH_PROXY
    process.stop(
        pathlib.Path(config.external_pids) / f'{name}.pid.haproxy',
        pathlib.Path(config.state_path) / f'{name}.haproxy.conf',
    )

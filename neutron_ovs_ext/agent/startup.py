"""Checking the agent's configuration, and putting the parts together."""

import atexit
from collections.abc import Callable
import functools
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
from neutron_ovs_ext.agent import report
from neutron_ovs_ext.agent import service
from neutron_ovs_ext.agent import supervisor
from neutron_ovs_ext.proxy import daemon
from neutron_ovs_ext.proxy import manager
from neutron_ovs_ext.proxy import resolver
from neutron_ovs_ext.switch import datapath
from neutron_ovs_ext.switch import kernel
from neutron_ovs_ext.switch import store

LOG = logging.getLogger(__name__)

_METADATA_PATH_CONFIG = 'host_metadata_proxy.haproxy.conf'
_PROXY_CHECK_SECONDS = 0.5
_RESOLVE_SECONDS = 10
_FIRST_RESOLVE_SECONDS = 2
_SECONDS_AFTER_FAILURE = 5


def start(config: cfg.ConfigOpts, agent_api: Any) -> reconciler.Reconciler:
    """Start serving. The options are checked before the host is changed."""
    conf.register(config)
    _check_agent(config, agent_api)
    options = settings.load(config)
    if 6 not in options.ip_versions:
        LOG.warning('This kernel has no IPv6, so only IPv4 is served.')
    kernel.check_routes(options.addresses.network)
    nova = resolver.Resolver(options.nova.host, options.folder)
    proxy = manager.Proxy(options, nova)
    atexit.register(ownership.acquire(options.folder).release)
    proxy.check_settings()
    _follow_name(nova)
    # metadata_path's proxy maps Meta IPs to other instances.
    daemon.stop(pathlib.Path(config.state_path) / _METADATA_PATH_CONFIG)
    int_br = agent_api.request_int_br()
    bridges = datapath.Datapath(int_br, config, options)
    proxy_supervisor = supervisor.Supervisor(proxy, bridges)
    state_applier = applier.Applier(
        bridges, proxy_supervisor, options.nova.secret
    )
    port_reconciler = reconciler.Reconciler(
        service.Service(options.addresses, store.Store(int_br), state_applier),
        ports.Ports(agent_api.plugin_rpc.remote_resource_cache, config.host),
    )
    port_reconciler.restore()
    for work in (port_reconciler.run_worker, port_reconciler.run_fetcher):
        threading.Thread(target=work, daemon=True).start()
    check_proxy = functools.partial(
        report.Report().watch_proxy, proxy_supervisor.check
    )
    _repeat(check_proxy, _PROXY_CHECK_SECONDS)
    return port_reconciler


def _follow_name(nova: resolver.Resolver) -> None:
    """Resolve Nova's name from now on. Slow DNS does not delay the agent."""
    first = threading.Thread(target=_try, args=[nova.refresh], daemon=True)
    first.start()
    first.join(_FIRST_RESOLVE_SECONDS)
    _repeat(nova.refresh, _RESOLVE_SECONDS)


def _try(check: Callable[[], None]) -> bool:
    try:
        check()
    except errors.MetadataError as exc:
        LOG.error('%s The agent will try again.', exc)
    except Exception:
        LOG.exception('A check of distributed metadata has failed')
    else:
        return True
    return False


def _repeat(check: Callable[[], None], seconds: float) -> None:
    loop = loopingcall.DynamicLoopingCall(
        lambda: seconds if _try(check) else _SECONDS_AFTER_FAILURE
    )
    loop.start(initial_delay=seconds)
    # At exit, the process waits for the thread of every looping call.
    atexit.register(loop.stop)


def _check_agent(config: cfg.ConfigOpts, agent_api: Any) -> None:
    bridges = agent_api.bridge_mappings.values()
    if found := list(conflicts.find(config.agent.extensions, bridges)):
        raise errors.MetadataError(' '.join(found))

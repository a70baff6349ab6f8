"""The agent extension ``distributed_metadata``."""

import logging
import os
from typing import Any

from neutron.api.rpc.callbacks import resources
from neutron_lib import constants
from neutron_lib.agent import l2_extension
from neutron_lib.callbacks import events
from neutron_lib.callbacks import registry
from neutron_lib.plugins.ml2 import ovs_constants
from oslo_config import cfg
from oslo_log import log

from neutron_ovs_ext import compat
from neutron_ovs_ext import errors
from neutron_ovs_ext import upstream
from neutron_ovs_ext.model import guests
import outfitter.upstream

LOG = log.getLogger(__name__)


class DistributedMetadataExtension(l2_extension.L2AgentExtension):
    def consume_api(self, agent_api: Any) -> None:
        self._agent_api = agent_api

    def initialize(self, connection: Any, driver_type: str) -> None:
        try:
            self._start(driver_type)
        except (
            cfg.Error,
            outfitter.upstream.UnsupportedService,
            errors.MetadataError,
        ) as exc:
            LOG.critical('distributed_metadata cannot start. %s', exc)
        except Exception:
            LOG.critical('distributed_metadata cannot start.', exc_info=True)
        else:
            return
        # An exception would end this thread only. The process would remain,
        # doing nothing and ignoring SIGTERM.
        logging.shutdown()
        os._exit(1)

    def _start(self, driver_type: str) -> None:
        upstream.AGENT.check()
        if driver_type != ovs_constants.EXTENSION_DRIVER_TYPE:
            raise errors.MetadataError('It needs the Open vSwitch agent.')
        # The agent keeps running without an extension that it cannot import,
        # so code that depends on Neutron's release is imported only now.
        from neutron_ovs_ext.agent import startup

        self._reconciler = startup.start(cfg.CONF, self._agent_api)
        for event in (events.AFTER_UPDATE, events.AFTER_DELETE):
            registry.subscribe(self._cache_changed, resources.PORT, event)
        compat.on_switch_restart(self._switch_restarted)

    def handle_port(self, context: Any, data: dict[str, Any]) -> None:
        port = data['vif_port']
        self._reconciler.plugged(
            data['port_id'], guests.Plug(port.port_name, port.ofport)
        )

    def delete_port(self, context: Any, data: dict[str, Any]) -> None:
        self._reconciler.unplugged(data['port_id'])

    def _switch_restarted(
        self, resource: str, event: str, trigger: Any, payload: Any
    ) -> None:
        self._reconciler.restore()

    def _cache_changed(
        self, resource: str, event: str, trigger: Any, payload: Any
    ) -> None:
        changed = payload.metadata.get('changed_fields')
        if changed and guests.is_only_status(changed, *payload.states):
            return
        for port in payload.states:
            if port and port.device_owner == constants.DEVICE_OWNER_DHCP:
                self._reconciler.dhcp_port_changed(port.network_id)
        self._reconciler.port_changed(payload.resource_id)

"""``br-meta``, its link to the integration bridge, and ``tap-meta``."""

from typing import Any

from neutron.plugins.ml2.drivers.openvswitch.agent.openflow.native import (
    ovs_bridge,
)
from neutron_lib.plugins.ml2 import ovs_constants

from neutron_ovs_ext import errors
from neutron_ovs_ext import names
from neutron_ovs_ext import settings


def meta_bridge(int_br: Any) -> Any:
    return ovs_bridge.OVSAgentBridge(
        names.META_BRIDGE,
        os_ken_app=int_br._app,
        datapath_type=int_br.datapath_type,
    )


def ensure(
    int_br: Any, meta_br: Any, conf: Any, options: settings.Settings
) -> None:
    """Create whatever is missing, without disturbing what exists."""
    meta_br.create(secure_mode=True)
    meta_br.setup_controllers(conf)
    ovsdb = meta_br.ovsdb
    with ovsdb.transaction(check_error=True) as txn:
        txn.add(ovsdb.del_port(names.METADATA_PATH_TO_META))
        txn.add(ovsdb.del_port(names.METADATA_PATH_TO_INT))
        for bridge, name, peer in (
            (int_br, names.TO_META, names.TO_INT),
            (meta_br, names.TO_INT, names.TO_META),
        ):
            txn.add(ovsdb.add_port(bridge.br_name, name))
            txn.add(
                ovsdb.db_set(
                    'Interface', name, type='patch', options={'peer': peer}
                )
            )
        # br-meta identifies an untagged frame by its destination MAC, so
        # br-int must never flood a guest's frame there untagged. With this
        # trunk, br-int floods only the dead VLAN there, and with its tag.
        txn.add(
            ovsdb.db_set(
                'Port',
                names.TO_META,
                vlan_mode='trunk',
                trunks=[ovs_constants.DEAD_VLAN_TAG],
            )
        )
        txn.add(ovsdb.add_port(names.META_BRIDGE, names.TAP))
        txn.add(
            ovsdb.db_set(
                'Interface',
                names.TAP,
                type='internal',
                mac=options.addresses.gateway.mac,
            )
        )
        txn.add(ovsdb.db_set('Port', names.TAP, tag=options.vlan))


def ofport(bridge: Any, name: str) -> int:
    number = bridge.get_port_ofport(name)
    if not isinstance(number, int) or number < 1:
        raise errors.MetadataError(
            f'Open vSwitch could not add {name} to {bridge.br_name}; see the '
            f'log of ovs-vswitchd.'
        )
    return number

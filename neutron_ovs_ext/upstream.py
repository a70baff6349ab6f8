"""Everything private to Neutron that the extension relies on."""

from outfitter import upstream

_NATIVE = 'neutron.plugins.ml2.drivers.openvswitch.agent.openflow.native'
_SWITCH = f'{_NATIVE}.ovs_bridge:OVSAgentBridge'
_CACHE = 'neutron.agent.resource_cache:RemoteResourceCache'

AGENT = upstream.Contract(
    'neutron',
    modules=['neutron_ovs_ext.extension'],
    names={
        # Its constructor keeps the os-ken application as ``_app``.
        _SWITCH: None,
        f'{_SWITCH}._get_dp': 'self',
        f'{_SWITCH}._send_msg': 'self msg reply_cls reply_multi active_bundle',
        f'{_CACHE}.get_resource_by_id': 'self rtype obj_id agent_restarted',
        f'{_CACHE}.get_resources': 'self rtype filters',
        'neutron.privileged.agent.linux.ip_lib:list_ip_routes': None,
    },
)

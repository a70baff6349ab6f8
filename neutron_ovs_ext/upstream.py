"""Everything in Neutron that the extension relies on, beyond its imports."""

from outfitter import upstream

_OVS = 'neutron.plugins.ml2.drivers.openvswitch.agent'
_AGENT = f'{_OVS}.ovs_neutron_agent:OVSNeutronAgent'
_SWITCH = f'{_OVS}.openflow.native.ovs_bridge:OVSAgentBridge'
_CACHE = 'neutron.agent.resource_cache:RemoteResourceCache'

AGENT = upstream.Contract(
    'neutron',
    modules=['neutron_ovs_ext.extension'],
    names={
        f'{_AGENT}().agent_state': None,
        # Its constructor keeps the os-ken application as ``_app``.
        _SWITCH: None,
        f'{_SWITCH}._get_dp': 'self',
        f'{_SWITCH}._send_msg': 'self msg reply_cls reply_multi active_bundle',
        f'{_CACHE}()._deleted_ids_by_type': None,
        f'{_CACHE}._type_cache': 'self rtype',
        f'{_CACHE}.get_resource_by_id': 'self rtype obj_id agent_restarted',
        f'{_CACHE}.get_resources': 'self rtype filters',
        'neutron.privileged.agent.linux.ip_lib:list_ip_routes': None,
        f'{_OVS}.ovs_agent_extension_api:OVSAgentExtensionAPI().plugin_rpc': (
            None
        ),
    },
    prepare=['neutron_ovs_ext.conf:register_with_agent_options'],
    options=[
        'agent.extensions',
        'METADATA.auth_ca_cert',
        'METADATA.host_proxy_listen_port',
        'METADATA.metadata_proxy_shared_secret',
        'METADATA.nova_client_cert',
        'METADATA.nova_client_priv_key',
        'METADATA.nova_metadata_host',
        'METADATA.nova_metadata_insecure',
        'METADATA.nova_metadata_port',
        'METADATA.nova_metadata_protocol',
        'METADATA.provider_base_mac',
        'METADATA.provider_cidr',
        'METADATA.provider_vlan_id',
        'OVS.integration_bridge',
        'OVS.ovsdb_connection',
        'SECURITYGROUP.firewall_driver',
        'host',
        'metadata_haproxy.timeout_client',
        'metadata_haproxy.timeout_connect',
        'metadata_haproxy.timeout_http_keep_alive',
        'metadata_haproxy.timeout_http_request',
        'metadata_haproxy.timeout_server',
        'metadata_rate_limiting.base_query_rate_limit',
        'metadata_rate_limiting.base_window_duration',
        'metadata_rate_limiting.burst_query_rate_limit',
        'metadata_rate_limiting.burst_window_duration',
        'metadata_rate_limiting.ip_versions',
        'metadata_rate_limiting.rate_limit_enabled',
        'state_path',
    ],
    hooks={
        'neutron.agent.agent_extensions_manager': 'consume_api initialize',
        'neutron.agent.l2.l2_agent_extensions_manager': (
            'delete_port handle_port'
        ),
        f'{_OVS}.ovs_neutron_agent': 'notify_init_event',
        _AGENT: 'delete_port handle_port',
        f'{_AGENT}._handle_ovs_restart': 'OVS_RESTARTED',
        _CACHE: 'AFTER_DELETE AFTER_UPDATE',
    },
    repeats={
        'neutron.common.utils:sign_instance_id': '271715f1',
    },
)

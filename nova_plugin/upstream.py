"""Everything in Nova that the plugins rely on, beyond what they import."""

from nova_plugin import compat
from outfitter import upstream

_API = 'nova.api.openstack.compute'
_MANAGER = 'nova.compute.manager:ComputeManager'
_DRIVER = 'nova.virt.libvirt.driver:LibvirtDriver'
_TRACKER = 'nova.compute.resource_tracker:ResourceTracker'
_HOST_MANAGER = 'nova.scheduler.host_manager:HostManager'
_SCHEDULER = 'nova.scheduler.manager:SchedulerManager'
_REPORT = 'nova.scheduler.client.report:SchedulerReportClient'
_DEVICE_LIST = {
    'nova.api.metadata.base:InstanceMetadata._get_device_metadata': (
        'self version'
    ),
}
_DEFINITIONS = {'stevedore.extension:ExtensionManager._load_one_plugin': None}
_NOTIFICATIONS = {
    'oslo_messaging.transport:Transport._send_notification': (
        'self target ctxt message version retry'
    ),
}
_SENDING = {'oslo_messaging.notify.messaging': '_send_notification'}

API = upstream.Contract(
    'nova',
    modules=['nova_plugin.api.router'],
    late_options=['rpc_response_timeout'],
    prepare=['nova.objects:register_all'],
    names={
        f'{_API}.routes:ROUTE_LIST': None,
        f'{_API}.routes:_create_controller': (
            'main_controller action_controller_list'
        ),
        f'{_API}.flavors_extraspecs:FlavorExtraSpecsController'
        '._check_extra_specs_value': 'self req specs',
        'nova.api.openstack.common:ViewBuilder._get_next_link': (
            'self request identifier collection_name'
        ),
        'nova.api.openstack.wsgi:Resource.get_body': 'self request',
        'nova.api.validation.extra_specs.validators:NAMESPACES': None,
        'nova.api.validation.extra_specs.validators:VALIDATORS': None,
        'nova.compute.api:_get_image_meta_obj': 'image_meta_dict',
        'nova.compute.api:API._validate_flavor_image_nostatus': (
            'context image flavor root_bdm validate_numa validate_pci'
        ),
        'nova.compute.api:API._check_and_transform_bdm': (
            'self context base_options flavor image_meta min_count max_count '
            'block_device_mapping legacy_bdm'
        ),
        'nova.compute.api:API._get_volumes_for_bdms': 'self context bdms',
        'nova.compute.api:API.attach_interface': (
            'self context instance network_id port_id requested_ip tag'
        ),
        'nova.compute.api:API.attach_volume': (
            'self context instance volume_id device disk_bus device_type tag '
            'supports_multiattach delete_on_termination '
            '[needs_device_returned]'
        ),
        compat.VOLUME_ATTACHMENT_CONTROLLER: None,
        'nova.api.wsgi:Router.__init__': 'self mapper',
        'nova.db.main.models:ComputeNode.hypervisor_type': None,
        'nova.db.main.models:Service.disabled': None,
        'nova.api.wsgi:Router()._router': None,
        'nova.policy:_ENFORCER': None,
        **_DEFINITIONS,
    },
    hooks={
        f'{_API}.attach_interfaces': 'attach_interface',
        f'{_API}.flavors_extraspecs': '_check_extra_specs_value',
        f'{_API}.servers:ServersController.create': 'compute_api create',
        compat.VOLUME_ATTACHMENT_CONTROLLER: 'attach_volume',
        'nova.api.openstack.wsgi:Resource': 'get_body',
        'nova.compute.api:API._create_instance': '_check_and_transform_bdm',
        'nova.compute.api:API._provision_instances': '_get_volumes_for_bdms',
    },
    repeats={
        f'{_API}.routes:APIRouterV21.__init__': 'c346401c',
        f'{_API}.routes:_create_controller': 'a201ce4e',
        'nova.api.wsgi:Router.__call__': '1000dfe0',
        'nova.compute.api:API._validate_and_build_base_options': '25b49661',
        'nova.api.validation.extra_specs.validators:validate': '4997e2e9',
        'nova.api.validation.extra_specs.base:ExtraSpecValidator'
        '._validate_str': 'aaa55b7a',
        f'{_API}.flavors_extraspecs:FlavorExtraSpecsController'
        '._check_extra_specs_value': 'f45d5751 8943f9c3',
    },
)

# Before 2026.1, importing Nova's API would start eventlet in this command.
DBSYNC = upstream.Contract(
    'nova', modules=['nova_plugin.one_time_use.audit.cmd']
)

METADATA = upstream.Contract(
    'nova',
    modules=['nova_plugin.api.metadata'],
    prepare=['nova.objects:register_all'],
    names={
        'nova.api.metadata.base:MD_JSON_NAME': None,
        'nova.api.metadata.base:InstanceMetadata().launch_metadata': None,
        'nova.api.metadata.base:InstanceMetadata().userdata_raw': None,
        'nova.api.metadata.handler:MetadataRequestHandler()._cache': None,
        **_DEVICE_LIST,
    },
    hooks={
        'nova.api.metadata.handler': (
            'get_metadata_by_instance_id get_metadata_by_remote_address lookup'
        ),
    },
    repeats={
        'nova.api.metadata.base:InstanceMetadata._get_device_metadata': (
            '26d1d776'
        ),
    },
)

IMAGE_PROPERTIES = upstream.Contract(
    'nova',
    modules=['nova_plugin.extra_specs.metadefs'],
    prepare=['nova.objects:register_all'],
    names={
        'nova.objects.image_meta:ImageMetaProps._legacy_property_map': None
    },
)

SCHEDULER = upstream.Contract(
    'nova',
    modules=['nova_plugin.scheduler.manager'],
    late_options=['rpc_response_timeout'],
    prepare=['nova.objects:register_all'],
    names={
        f'{_HOST_MANAGER}().aggs_by_id': None,
        f'{_HOST_MANAGER}().enabled_filters': None,
        f'{_HOST_MANAGER}.get_host_states_by_uuids': (
            'self context compute_uuids spec_obj'
        ),
        'nova.scheduler.utils:ResourceRequest()._rg_by_id': None,
        'nova.service:SERVICE_MANAGERS': None,
        **upstream.LOG_NAME,
    },
    repeats={
        'nova.compute.claims:Claim._test_numa_topology': 'e98c1187 d088a69c',
        'nova.filters:BaseFilterHandler.get_filtered_objects': '2f7876cc',
        f'{_SCHEDULER}._schedule': 'c68da9a9',
        f'{_SCHEDULER}.select_destinations': 'a73f6483',
        'nova.scheduler.request_filter:process_reqspec': 'ead3792b',
    },
)

FLAVOR_LINT = upstream.Contract(
    'nova',
    modules=['nova_plugin.extra_specs.lint'],
    prepare=['nova.objects:register_all'],
    names=_DEFINITIONS,
)

CLEANER = upstream.Contract(
    'nova',
    modules=['nova_plugin.one_time_use.cleaning.cmd'],
    prepare=['nova.objects:register_all'],
    names={
        f'{_REPORT}.invalidate_resource_provider': (
            'self name_or_uuid [cacheonly]'
        ),
        **_NOTIFICATIONS,
    },
    hooks=_SENDING,
)

COMPUTE = upstream.Contract(
    'nova',
    modules=['nova_plugin.compute.manager', 'nova_plugin.compute.driver'],
    prepare=['nova.objects:register_all'],
    names={
        f'{_MANAGER}._attach_interface': (
            'self context instance network_id port_id requested_ip tag'
        ),
        f'{_MANAGER}._attach_volume': 'self context instance bdm',
        f'{_MANAGER}._delete_dangling_bdms': 'self context instance bdms',
        f'{_MANAGER}._detach_interface': 'self context instance port_id',
        f'{_MANAGER}._detach_volume': (
            'self context bdm instance destroy_bdm attachment_id'
        ),
        f'{_MANAGER}.post_live_migration_at_destination': (
            'self context instance block_migration'
        ),
        f'{_MANAGER}._do_swap_volume': (
            'self context old_volume_id new_volume_id instance '
            'new_attachment_id'
        ),
        f'{_MANAGER}._init_instance': 'self context instance',
        f'{_MANAGER}._process_instance_vif_deleted_event': (
            'self context instance deleted_vif_id'
        ),
        f'{_MANAGER}._reboot_instance': (
            'self context instance block_device_info reboot_type'
        ),
        f'{_DRIVER}()._host': None,
        f'{_DRIVER}._build_device_metadata': 'self context instance',
        f'{_DRIVER}._clean_shutdown': 'self instance timeout retry_interval',
        f'{_DRIVER}._create_configdrive': (
            'self context instance injection_info rescue'
        ),
        f'{_DRIVER}._create_guest': (
            'self context xml instance power_on pause post_xml_callback'
        ),
        f'{_DRIVER}._get_disk_config_image_type': '',
        f'{_DRIVER}._get_pci_passthrough_devices': 'self',
        f'{_DRIVER}._handle_conn_event': 'self enabled reason',
        f'{_DRIVER}._get_guest_storage_config': (
            'self context instance image_meta disk_info rescue '
            'block_device_info flavor os_type'
        ),
        **_DEVICE_LIST,
        f'{_MANAGER}._get_device_name_for_instance': (
            'self instance bdms block_device_obj'
        ),
        f'{_MANAGER}._complete_deletion': 'self context instance',
        f'{_TRACKER}._move_claim': (
            'self context instance new_flavor nodename migration allocations '
            'move_type image_meta limits'
        ),
        f'{_TRACKER}._setup_pci_tracker': (
            'self context compute_node resources'
        ),
        f'{_TRACKER}._unset_instance_host_and_node': 'self instance',
        f'{_TRACKER}._update': 'self context compute_node startup',
        f'{_TRACKER}._update_available_resource': (
            'self context resources startup'
        ),
        f'{_TRACKER}.claim_pci_devices': (
            'self context pci_requests instance_numa_topology'
        ),
        f'{_TRACKER}.instance_claim': (
            'self context instance nodename allocations limits'
        ),
        'nova.pci.stats:PciDeviceStats._filter_pools': (
            'self pools request numa_cells rp_uuids'
        ),
        # These two are reached through the driver's private _host.
        'nova.virt.libvirt.host:Host.list_guests': 'self only_running',
        'nova.virt.libvirt.guest:Guest.get_xml_desc': (
            'self dump_inactive dump_sensitive dump_migratable'
        ),
        'nova.pci.manager:PciDevTracker._free_device': 'self dev instance',
        'nova.pci.manager:PciDevTracker.claim_instance': (
            'self context pci_requests instance_numa_topology'
        ),
        'nova.pci.stats:PciDeviceStats._filter_pools_for_spec': (
            'self pools request'
        ),
        f'{_REPORT}.update_from_provider_tree': (
            'self context new_tree allocations'
        ),
        f'{_REPORT}.invalidate_resource_provider': (
            'self name_or_uuid [cacheonly]'
        ),
        'nova.service:SERVICE_MANAGERS': None,
        **upstream.LOG_NAME,
        **compat.COMPUTE_NAMES,
        **_NOTIFICATIONS,
    },
    hooks={
        'nova.service:Service': 'init_host post_start_hook',
        compat.CLEANUP_CALLER: 'cleanup_host',
        'nova.compute.rpcapi:ComputeAPI': (
            'check_can_live_migrate_destination '
            'post_live_migration_at_destination resume_instance'
        ),
        _MANAGER: (
            '_attach_interface _attach_volume _complete_deletion '
            '_delete_dangling_bdms _detach_interface _detach_volume '
            '_do_swap_volume _get_device_name_for_instance _init_instance '
            '_process_instance_vif_deleted_event _reboot_instance '
            'claim_pci_devices instance_claim reboot update_usage'
        ),
        _TRACKER: (
            '_move_claim _setup_pci_tracker _update _update_available_resource'
        ),
        f'{_TRACKER}.instance_claim': 'claim_instance',
        f'{_TRACKER}._move_claim': 'claim_instance',
        f'{_TRACKER}.claim_pci_devices': 'claim_instance save',
        f'{_TRACKER}._update_to_placement': 'update_from_provider_tree',
        'nova.pci.stats:PciDeviceStats.consume_requests': '_filter_pools',
        _DRIVER: (
            '_build_device_metadata _create_configdrive _create_guest '
            '_get_guest_storage_config _handle_conn_event emit_event'
        ),
        **_SENDING,
    },
    repeats={
        f'{_DRIVER}._create_configdrive': '88235962',
        f'{_TRACKER}._setup_pci_tracker': 'ef73df75',
        'nova.compute.pci_placement_translator:PlacementView'
        '._get_rp_name_for_address': '21213ea3',
        'nova.notifications.objects.base:NotificationBase._emit': 'd43d7e2e',
    },
)

"""Everything private to Nova that the plugins rely on."""

from outfitter import upstream

_API = 'nova.api.openstack.compute'
_MANAGER = 'nova.compute.manager:ComputeManager'
_REPORT = 'nova.scheduler.client.report:SchedulerReportClient'

API = upstream.Contract(
    'nova',
    34,
    {
        f'{_API}.routes:ROUTE_LIST': None,
        f'{_API}.routes:_create_controller': (
            'main_controller action_controller_list'
        ),
        f'{_API}.flavors_extraspecs:FlavorExtraSpecsController'
        '._check_extra_specs_value': 'self req specs',
        'nova.api.validation.extra_specs.validators:VALIDATORS': None,
        'nova.compute.api:API.attach_interface': (
            'self context instance network_id port_id requested_ip tag'
        ),
        'nova.compute.api:API.attach_volume': (
            'self context instance volume_id device disk_bus device_type tag '
            'supports_multiattach delete_on_termination needs_device_returned'
        ),
        'nova.api.wsgi:Router.__init__': 'self mapper',
        'nova.policy:_ENFORCER': None,
    },
)

METADATA = upstream.Contract(
    'nova',
    34,
    {'nova.api.metadata.base:MD_JSON_NAME': None},
)

COMPUTE = upstream.Contract(
    'nova',
    34,
    {
        f'{_MANAGER}._attach_interface': (
            'self context instance network_id port_id requested_ip tag'
        ),
        f'{_MANAGER}._get_device_name_for_instance': (
            'self instance bdms block_device_obj'
        ),
        'nova.compute.resource_tracker:ResourceTracker._setup_pci_tracker': (
            'self context compute_node resources'
        ),
        'nova.pci.manager:PciDevTracker._free_device': 'self dev instance',
        'nova.pci.manager:PciDevTracker.claim_instance': (
            'self context pci_requests instance_numa_topology'
        ),
        'nova.pci.stats:PciDeviceStats._filter_pools_for_spec': (
            'self pools request'
        ),
        f'{_REPORT}.get_allocs_for_consumer': 'self context consumer',
        f'{_REPORT}.invalidate_resource_provider': (
            'self name_or_uuid cacheonly'
        ),
        'nova.service:SERVICE_MANAGERS': None,
    },
)

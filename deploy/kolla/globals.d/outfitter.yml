---
# Any of: deploy_templates, device_tags, distributed_metadata,
# extra_spec_validation, one-time-use_devices
outfitter_features: []

# For extra_spec_validation: permissive or strict.
outfitter_default_validation: permissive

# For deploy_templates: the vendor interfaces of your hardware types.
outfitter_ironic_vendor_interfaces: [ipmitool, redfish, no-vendor]

# For deploy_templates: warn, or fail to take a node out of use if it has the
# trait of a template that it cannot run.
outfitter_unrequested_templates: warn

# The Open vSwitch agent's extra volumes. If you have set
# neutron_openvswitch_agent_extra_volumes, move its value here.
outfitter_other_agent_volumes: "{{ neutron_extra_volumes }}"

# False if you build the images on each host, and have no registry.
outfitter_pull_images: true

# The rest follows from the above.

outfitter_in_nova_api: >-
  {{ outfitter_features | reject('in', ['deploy_templates', 'distributed_metadata']) | list | length > 0 }}
outfitter_in_nova_compute: >-
  {{ 'device_tags' in outfitter_features or 'one-time-use_devices' in outfitter_features }}
outfitter_in_agent: >-
  {{ 'distributed_metadata' in outfitter_features and inventory_hostname in groups['compute'] }}

outfitter_image: >-
  {{ docker_registry ~ '/' if docker_registry else '' }}{{ docker_namespace }}/{{
  docker_image_name_prefix }}{{ outfitter_service }}:{{ openstack_tag }}
outfitter_metadata_volume: outfitter_metadata:/var/lib/neutron/kolla
neutron_openvswitch_agent_extra_volumes: >-
  {{ outfitter_other_agent_volumes + ([outfitter_metadata_volume] if outfitter_in_agent | bool else []) }}

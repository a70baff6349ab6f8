---
# Copy this to /etc/openstack_deploy/group_vars/all/00-outfitter.yml.

# Any of: deploy_templates, device_tags, distributed_metadata,
# extra_spec_validation, one-time-use_devices
outfitter_features: []

# Your own copy of Outfitter, and its version.
outfitter_package: git+file://localhost/path/to/outfitter@main#egg=outfitter

# For extra_spec_validation: permissive or strict.
outfitter_default_validation: permissive

# For deploy_templates: the vendor interfaces of your hardware types.
outfitter_ironic_vendor_interfaces: [ipmitool, redfish, no-vendor]

# For deploy_templates: warn, or fail to take a node out of use if it has the
# trait of a template that it cannot run.
outfitter_unrequested_templates: warn

# For distributed_metadata: the agent's other extensions. These are the role's.
outfitter_other_agent_extensions: >-
  {{ (['fdb'] if 'ml2.sriov' in neutron_plugin_types else [])
     + ['qos', 'sfc'] | select('in', neutron_plugin_base) | list }}

# A variable of this block that you set elsewhere replaces the one here. Combine
# the two: "{{ {...yours...} | combine(outfitter_nova_conf, recursive=true) }}"

ironic_user_pip_packages: ["{{ outfitter_package }}"]
nova_user_pip_packages: ["{{ outfitter_package }}"]
ironic_api_uwsgi_ini_overrides: "{{ outfitter_ironic_uwsgi }}"
ironic_conductor_init_config_overrides: "{{ outfitter_ironic_conductor_unit }}"
ironic_ironic_conf_overrides: "{{ outfitter_ironic_conf }}"
neutron_openvswitch_agent_ini_overrides: "{{ outfitter_agent_ini }}"
nova_api_paste_ini_overrides: "{{ outfitter_nova_paste }}"
nova_compute_init_overrides: "{{ outfitter_nova_compute_unit }}"
nova_nova_conf_overrides: "{{ outfitter_nova_conf }}"
nova_scheduler_init_overrides: "{{ outfitter_nova_scheduler_unit }}"

# The rest follows from the above.

outfitter_ironic_bin: /openstack/venvs/ironic-{{ ironic_venv_tag | default(venv_tag) }}/bin
outfitter_neutron_bin: /openstack/venvs/neutron-{{ neutron_venv_tag | default(venv_tag) }}/bin
outfitter_nova_bin: /openstack/venvs/nova-{{ nova_venv_tag | default(venv_tag) }}/bin

outfitter_runs_guests: >-
  {{ 'nova_compute' in group_names and nova_virt_type | default('kvm') != 'ironic' }}
outfitter_in_agent: >-
  {{ 'distributed_metadata' in outfitter_features and outfitter_runs_guests | bool }}
outfitter_in_ironic: "{{ 'deploy_templates' in outfitter_features }}"
outfitter_in_nova_api: >-
  {{ outfitter_features | reject('in', ['deploy_templates', 'distributed_metadata']) | list | length > 0 }}
outfitter_in_nova_compute: >-
  {{ ('device_tags' in outfitter_features or 'one-time-use_devices' in outfitter_features)
     and outfitter_runs_guests | bool }}
outfitter_in_nova_scheduler: "{{ 'extra_spec_validation' in outfitter_features }}"

# The role merges these into the file of its last run. So a key would stay after
# its feature is turned off, and the factory is named in both cases.
outfitter_nova_paste:
  app:osapi_compute_app_v21:
    paste.app_factory: >-
      {{ 'nova_plugin.api.router:Router' if outfitter_in_nova_api | bool
         else 'nova.api.openstack.compute:APIRouterV21' }}.factory
  app:metaapp:
    paste.app_factory: >-
      {{ 'nova_plugin.api.metadata' if 'device_tags' in outfitter_features
         else 'nova.api.metadata.handler' }}:MetadataRequestHandler.factory

outfitter_nova_conf: >-
  {{ ({'DEFAULT': {'compute_driver': 'outfitter.LibvirtDriver'}} if outfitter_in_nova_compute | bool else {})
     | combine({'outfitter': {'default_validation': outfitter_default_validation}}
               if 'extra_spec_validation' in outfitter_features else {})
     | combine({'outfitter': {'unique_device_tags': false}}
               if outfitter_in_nova_api | bool and 'device_tags' not in outfitter_features else {},
               recursive=true) }}
outfitter_nova_compute_unit: >-
  {{ {'Service': {'ExecStart': outfitter_nova_bin ~ '/outfitter-nova-compute'} }
     if outfitter_in_nova_compute | bool else {} }}
outfitter_nova_scheduler_unit: >-
  {{ {'Service': {'ExecStart': outfitter_nova_bin ~ '/outfitter-nova-scheduler'} }
     if outfitter_in_nova_scheduler | bool else {} }}

outfitter_agent_ini: "{{ outfitter_agent_options if outfitter_in_agent | bool else {} }}"
outfitter_agent_options:
  agent:
    extensions: "{{ (outfitter_other_agent_extensions + ['distributed_metadata']) | join(',') }}"
  METADATA:
    nova_metadata_host: "{{ internal_lb_vip_address }}"
    nova_metadata_port: "{{ neutron_nova_metadata_port }}"
    nova_metadata_protocol: "{{ neutron_nova_metadata_protocol }}"
    nova_metadata_insecure: "{{ neutron_nova_metadata_insecure }}"
    metadata_proxy_shared_secret: "{{ nova_metadata_proxy_secret }}"
  outfitter:
    metadata_proxy_service: true

outfitter_ironic_conf: "{{ outfitter_ironic_options if outfitter_in_ironic | bool else {} }}"
outfitter_ironic_options:
  DEFAULT:
    enabled_vendor_interfaces: "{{ (outfitter_ironic_vendor_interfaces + ['outfitter']) | join(',') }}"
  api:
    middleware: outfitter
  outfitter:
    unrequested_templates: "{{ outfitter_unrequested_templates }}"
# Before 2026.1, Ironic does not load the API's plugin itself.
outfitter_ironic_uwsgi: >-
  {{ {'uwsgi': {'wsgi': 'ironic_plugin.wsgi:application'} } if outfitter_in_ironic | bool else {} }}
# The first conductor adds and upgrades Outfitter's tables. Until it has, systemd
# restarts the others and the API.
outfitter_ironic_conductor_unit: >-
  {{ {'Service': {'ExecStartPre': outfitter_ironic_bin ~ '/outfitter-ironic-dbsync upgrade'} }
     if outfitter_in_ironic | bool and [inventory_hostname] == groups['ironic_conductor'][:1] else {} }}

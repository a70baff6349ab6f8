---
# Run this before "kolla-ansible reconfigure", so that the metadata proxy is
# there when an agent starts to use it.

- name: Check Outfitter's variables
  hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Refuse volumes that the recipe would hide
      ansible.builtin.assert:
        that: lookup('file', node_config ~ '/globals.yml') is not search(setting, multiline=true)
        fail_msg: >-
          Move the value of neutron_openvswitch_agent_extra_volumes from globals.yml
          to outfitter_other_agent_volumes in globals.d/outfitter.yml.
        quiet: true
      vars:
        setting: '^[^#\n]*neutron_openvswitch_agent_extra_volumes'
      run_once: true

    - name: Refuse a feature that does not exist
      ansible.builtin.assert:
        that: item in features
        fail_msg: "{{ item }} is not one of {{ features | join(', ') }}."
        quiet: true
      vars:
        features:
          - deploy_templates
          - device_tags
          - distributed_metadata
          - extra_spec_validation
          - one-time-use_devices
      loop: "{{ outfitter_features }}"
      run_once: true

    - name: Refuse distributed metadata without ML2/OVS
      ansible.builtin.assert:
        that: neutron_plugin_agent == 'openvswitch'
        fail_msg: distributed_metadata needs the Open vSwitch agent.
        quiet: true
      when: "'distributed_metadata' in outfitter_features"
      run_once: true

- name: Start the metadata proxy
  hosts: compute
  become: true
  tasks:
    - name: Run its container
      ansible.builtin.import_tasks: outfitter-container.yml
      vars:
        outfitter_service: outfitter-metadata-proxy
        outfitter_arguments: --state_path /var/lib/neutron/kolla
        outfitter_files_from: neutron-openvswitch-agent
        outfitter_files: []
        outfitter_volumes: ["{{ outfitter_metadata_volume }}"]
      when: outfitter_in_agent | bool

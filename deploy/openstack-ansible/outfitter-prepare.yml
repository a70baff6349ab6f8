---
# Run this before the services' own playbooks, so that the metadata proxy is
# there when an agent starts to use it.

- name: Check Outfitter's variables
  hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Refuse variables that Ansible does not read
      ansible.builtin.assert:
        that: (folder ~ '/' ~ item) is not file
        fail_msg: The folder {{ folder }}/all hides {{ item }}. Move that file into it.
        quiet: true
      vars:
        folder: "{{ lookup('env', 'OSA_CONFIG_DIR') | default('/etc/openstack_deploy', true) }}/group_vars"
      loop: [all.json, all.yaml, all.yml]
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
        that: neutron_plugin_type | default('ml2.ovn') is match('ml2.ovs')
        fail_msg: distributed_metadata needs the Open vSwitch agent.
        quiet: true
      when: "'distributed_metadata' in outfitter_features"
      run_once: true

- name: Start the metadata proxy
  hosts: nova_compute
  gather_facts: false
  tasks:
    - name: Run its unit
      when: outfitter_in_agent | bool
      block:
        - name: Find Outfitter's version in Neutron's virtual environment
          ansible.builtin.command: >-
            {{ outfitter_neutron_bin }}/python -c
            "from importlib import metadata; print(metadata.version('outfitter'))"
          register: outfitter_version
          changed_when: false

        # The role installs it only where a metadata agent or a router runs.
        - name: Install HAProxy
          ansible.builtin.package:
            name: haproxy

        - name: Install and start the unit
          ansible.builtin.import_tasks: tasks/start-unit.yml
          vars:
            outfitter_unit: outfitter-metadata-proxy.service
            outfitter_unit_folder: neutron_ovs_ext/proxy
            # An upgrade changes the first line, which restarts the unit.
            outfitter_drop_in: |
              # Outfitter {{ outfitter_version.stdout }}
              [Service]
              ExecStart=
              ExecStart={{ outfitter_neutron_bin }}/outfitter-metadata-proxy

        # It exits at once if its HAProxy is too old.
        - name: Check that it stays up
          ansible.builtin.shell: |
            first=$(systemctl show -P MainPID outfitter-metadata-proxy)
            sleep 5
            kill -0 "$first" && [ "$first" != 0 ]
          changed_when: false

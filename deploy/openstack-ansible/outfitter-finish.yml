---
# Run this after the services' own playbooks.

- name: Add the tables of the audit trail
  hosts: nova_api_os_compute[0]
  gather_facts: false
  tasks:
    - name: Run outfitter-nova-dbsync
      ansible.builtin.command: "{{ outfitter_nova_bin }}/outfitter-nova-dbsync upgrade"
      changed_when: false
      when: "'one-time-use_devices' in outfitter_features"

- name: Start or remove Outfitter's own services
  hosts: nova_compute
  gather_facts: false
  vars:
    wants_cleaner: "{{ 'one-time-use_devices' in outfitter_features and outfitter_runs_guests | bool }}"
  tasks:
    - name: Run the device cleaner
      when: wants_cleaner | bool
      block:
        - name: Install nvme-cli
          ansible.builtin.package:
            name: nvme-cli

        - name: Install and start the unit
          ansible.builtin.import_tasks: tasks/start-unit.yml
          vars:
            outfitter_unit: outfitter-device-cleaner.service
            outfitter_unit_folder: nova_plugin/one_time_use/cleaning
            # It restarts with the compute service, whose file it reads.
            outfitter_drop_in: |
              [Unit]
              PartOf=nova-compute.service

              [Service]
              ExecStart=
              ExecStart={{ outfitter_nova_bin }}/outfitter-device-cleaner

              [Install]
              WantedBy=nova-compute.service

    - name: Look for the units
      ansible.builtin.stat:
        path: /etc/systemd/system/outfitter-{{ item }}.service
      loop: [device-cleaner, metadata-proxy]
      register: outfitter_units

    - name: Remove the device cleaner
      ansible.builtin.import_tasks: tasks/remove-unit.yml
      vars:
        outfitter_unit: outfitter-device-cleaner.service
      when: outfitter_units.results[0].stat.exists and not wants_cleaner | bool

    - name: Remove distributed metadata
      when: outfitter_units.results[1].stat.exists and not outfitter_in_agent | bool
      block:
        # This fails, and leaves the proxy, while the agent has the extension.
        - name: Remove its bridge and its flows
          ansible.builtin.command: "{{ outfitter_neutron_bin }}/outfitter-metadata cleanup"
          changed_when: true

        - name: Remove the metadata proxy
          ansible.builtin.import_tasks: tasks/remove-unit.yml
          vars:
            outfitter_unit: outfitter-metadata-proxy.service

- name: Check that each feature is on
  hosts: nova_compute:nova_api_os_compute:nova_api_metadata:ironic_conductor
  gather_facts: false
  tags: [outfitter-check]
  tasks:
    - name: Run the status check for each service
      ansible.builtin.command: >-
        {{ item.bin }}/outfitter-status upgrade check
        {{ '--expect ' ~ item.check if item.wanted | bool else '' }}
      # With no feature on, it fails if devices are left unprotected.
      when: item.group in group_names and (item.wanted | bool or item.always is defined)
      loop:
        - group: nova_compute
          bin: "{{ outfitter_neutron_bin }}"
          check: distributed_metadata
          wanted: "{{ outfitter_in_agent }}"
        - group: nova_compute
          bin: "{{ outfitter_nova_bin }}"
          check: device_tags
          wanted: "{{ 'device_tags' in outfitter_features and outfitter_runs_guests | bool }}"
          always: true
        - group: nova_api_os_compute
          bin: "{{ outfitter_nova_bin }}"
          check: extra_spec_validation
          wanted: "{{ outfitter_in_nova_api }}"
        - group: nova_api_metadata
          bin: "{{ outfitter_nova_bin }}"
          check: device_tags
          wanted: "{{ 'device_tags' in outfitter_features }}"
        - group: ironic_conductor
          bin: "{{ outfitter_ironic_bin }}"
          check: deploy_templates
          wanted: "{{ outfitter_in_ironic }}"
      register: outfitter_status
      changed_when: false
      # The status 1 is a warning.
      failed_when: outfitter_status.rc not in [0, 1] or 'Result' not in outfitter_status.stdout

    - name: Show the warnings
      ansible.builtin.debug:
        var: item.stdout_lines
      loop: "{{ outfitter_status.results | selectattr('rc', 'defined') | selectattr('rc') | list }}"
      loop_control:
        label: "{{ item.item.check }}"

---
# Run this after "kolla-ansible reconfigure".

- name: Start or remove Outfitter's own services
  hosts: compute
  become: true
  tasks:
    - name: Run the device cleaner's container
      ansible.builtin.import_tasks: outfitter-container.yml
      vars:
        outfitter_service: outfitter-device-cleaner
        outfitter_arguments: --config-file /etc/nova/nova.conf
        outfitter_files_from: nova-compute
        outfitter_files:
          - source: /var/lib/kolla/shared_files/nova.conf
            dest: /etc/nova/nova.conf
            owner: nova
            perm: "0600"
        outfitter_privileged: true
        outfitter_volumes:
          - /dev:/dev
          - "{{ nova_instance_datadir_volume }}:/var/lib/nova/"
      when: "'one-time-use_devices' in outfitter_features"

    - name: Remove the device cleaner
      kolla_container:
        action: stop_and_remove_container
        common_options: "{{ docker_common_options }}"
        name: outfitter_device_cleaner
      when: "'one-time-use_devices' not in outfitter_features"

    - name: Look for the metadata proxy
      ansible.builtin.stat:
        path: "{{ node_config_directory }}/outfitter-metadata-proxy"
      register: outfitter_proxy

    - name: Remove distributed metadata
      when: outfitter_proxy.stat.exists and not outfitter_in_agent | bool
      block:
        # This fails, and leaves the proxy, while the agent has the extension.
        - name: Remove its bridge and its flows
          ansible.builtin.command: >-
            {{ kolla_container_engine }} exec -u root neutron_openvswitch_agent
            outfitter-metadata cleanup
          changed_when: true

        - name: Remove the metadata proxy
          kolla_container:
            action: stop_and_remove_container
            common_options: "{{ docker_common_options }}"
            name: outfitter_metadata_proxy

        - name: Remove the proxy's map, which the agent no longer mounts
          kolla_container:
            action: remove_volume
            common_options: "{{ docker_common_options }}"
            name: "{{ outfitter_metadata_volume.split(':')[0] }}"

        - name: Remove the proxy's folder
          ansible.builtin.file:
            path: "{{ outfitter_proxy.stat.path }}"
            state: absent

- name: Check that each feature is on
  hosts: compute:nova-api:ironic-conductor
  become: true
  tasks:
    - name: Run the status check in each container
      ansible.builtin.command: >-
        {{ kolla_container_engine }} exec {{ item.container }}
        outfitter-status upgrade check
        {{ '--expect ' ~ item.check if item.wanted | bool else '' }}
      # With no feature on, it fails if devices are left unprotected.
      when: inventory_hostname in groups[item.group] and (item.wanted | bool or item.always is defined)
      loop:
        - group: compute
          container: neutron_openvswitch_agent
          check: distributed_metadata
          wanted: "{{ outfitter_in_agent }}"
        - group: compute
          container: nova_compute
          check: device_tags
          wanted: "{{ outfitter_in_nova_compute }}"
          always: true
        - group: nova-api
          container: nova_api
          check: extra_spec_validation
          wanted: "{{ outfitter_in_nova_api }}"
        - group: nova-api
          container: nova_metadata
          check: device_tags
          wanted: "{{ 'device_tags' in outfitter_features }}"
        - group: ironic-conductor
          container: ironic_conductor
          check: deploy_templates
          wanted: "{{ 'deploy_templates' in outfitter_features }}"
      register: outfitter_status
      changed_when: false
      # The status 1 is a warning.
      failed_when: outfitter_status.rc not in [0, 1] or 'Result' not in outfitter_status.stdout

    - name: Show the warnings
      ansible.builtin.debug:
        var: item.stdout_lines
      loop: "{{ outfitter_status.results | selectattr('rc', 'defined') | selectattr('rc') | list }}"
      loop_control:
        label: "{{ item.item.container }}"

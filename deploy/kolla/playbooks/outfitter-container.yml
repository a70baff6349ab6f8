---
# Runs the container of outfitter_service. It takes outfitter_files, and the
# site's certificate authorities, from the service outfitter_files_from.

- name: Make the folder of {{ outfitter_service }}
  ansible.builtin.file:
    path: "{{ node_config_directory }}/{{ outfitter_service }}"
    state: directory
    mode: "0770"

- name: Write the config.json of {{ outfitter_service }}
  ansible.builtin.copy:
    dest: "{{ node_config_directory }}/{{ outfitter_service }}/config.json"
    content: "{{ settings | to_nice_json }}"
    mode: "0660"
  vars:
    settings:
      command: "{{ outfitter_service }} {{ outfitter_arguments }}"
      config_files: "{{ outfitter_files + (authorities if kolla_copy_ca_into_containers | bool else []) }}"
    authorities:
      - source: /var/lib/kolla/shared_files/ca-certificates
        dest: /var/lib/kolla/share/ca-certificates
        owner: root
        perm: "0644"

# "kolla-ansible pull" does not know this image.
- name: Pull the image of {{ outfitter_service }}
  kolla_container:
    action: pull_image
    common_options: "{{ docker_common_options }}"
    image: "{{ outfitter_image }}"
  when: outfitter_pull_images | bool

- name: Compare the container of {{ outfitter_service }} with its settings
  kolla_container: &container
    action: compare_container
    common_options: "{{ docker_common_options }}"
    name: "{{ outfitter_service | replace('-', '_') }}"
    image: "{{ outfitter_image }}"
    privileged: "{{ outfitter_privileged | default(false) }}"
    dimensions:
      ulimits:
        nofile: {soft: 32768, hard: 32768}
    volumes: "{{ volumes + outfitter_volumes }}"
  vars: &variables
    volumes:
      - "{{ node_config_directory }}/{{ outfitter_service }}/:{{ container_config_directory }}/:ro"
      - "{{ node_config_directory }}/{{ outfitter_files_from }}/:/var/lib/kolla/shared_files/:ro"
      - /etc/localtime:/etc/localtime:ro
      - kolla_logs:/var/log/kolla/
  register: outfitter_comparison

- name: Start or replace the container of {{ outfitter_service }}
  kolla_container:
    <<: *container
    action: recreate_or_restart_container
  vars: *variables
  when: outfitter_comparison is changed

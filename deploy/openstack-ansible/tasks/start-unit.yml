---
# Installs one of Outfitter's own units with a drop-in, and starts it.

- name: Install {{ outfitter_unit }}
  ansible.builtin.copy:
    src: "{{ playbook_dir }}/../../{{ outfitter_unit_folder }}/{{ outfitter_unit }}"
    dest: /etc/systemd/system/
    mode: "0644"
  register: outfitter_unit_file

- name: Make the folder for the drop-in of {{ outfitter_unit }}
  ansible.builtin.file:
    path: /etc/systemd/system/{{ outfitter_unit }}.d
    state: directory
    mode: "0755"

- name: Install the drop-in of {{ outfitter_unit }}
  ansible.builtin.copy:
    content: "{{ outfitter_drop_in }}"
    dest: /etc/systemd/system/{{ outfitter_unit }}.d/openstack-ansible.conf
    mode: "0644"
  register: outfitter_drop_in_file

- name: Start {{ outfitter_unit }}
  ansible.builtin.systemd:
    name: "{{ outfitter_unit }}"
    daemon_reload: "{{ is_new }}"
    enabled: true
    state: "{{ 'restarted' if is_new | bool else 'started' }}"
  vars:
    is_new: "{{ outfitter_unit_file is changed or outfitter_drop_in_file is changed }}"

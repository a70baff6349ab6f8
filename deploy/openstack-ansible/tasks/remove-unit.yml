---
- name: Stop {{ outfitter_unit }}
  ansible.builtin.systemd:
    name: "{{ outfitter_unit }}"
    enabled: false
    state: stopped

- name: Remove {{ outfitter_unit }}
  ansible.builtin.file:
    path: /etc/systemd/system/{{ item }}
    state: absent
  loop: ["{{ outfitter_unit }}.d", "{{ outfitter_unit }}"]

- name: Have systemd forget {{ outfitter_unit }}
  ansible.builtin.systemd:
    daemon_reload: true

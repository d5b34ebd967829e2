---
# Removes cloudmanager_avail_services, with cloudmanager_avail_units.
- name: Refuse to remove what an operator has written
  ansible.builtin.import_tasks: refuse_handmade.yml

- name: Look for the units
  ansible.builtin.systemd_service:
    name: "{{ item }}"
  loop: "{{ cloudmanager_avail_units }}"
  register: cloudmanager_avail_found

- name: Stop them
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    state: stopped
    enabled: false
  loop: "{{ cloudmanager_avail_found.results | selectattr('status.LoadState', 'eq', 'loaded') | map(attribute='item') | list }}"

- name: Remove the packages
  ansible.builtin.package:
    name: "{{ cloudmanager_avail_names }}"
    state: absent
  when: not cloudmanager_avail_in_containers

- name: Remove the configuration
  ansible.builtin.file:
    path: "{{ cloudmanager_avail_dir }}"
    state: absent
  loop: "{{ cloudmanager_avail_services }}"
  loop_control:
    loop_var: cloudmanager_avail_service

- name: Remove the other files
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: >-
    {{ cloudmanager_avail_units | map('regex_replace', '^', '/etc/systemd/system/') | list
       + (['/usr/local/bin/cloudmanager-avail'] if cloudmanager_avail_in_containers
          else ['/var/cache/cloudmanager-avail', '/var/lib/cloudmanager-avail-agent/.nova']) }}

- name: Have systemd forget the units
  ansible.builtin.systemd_service:
    daemon_reload: true

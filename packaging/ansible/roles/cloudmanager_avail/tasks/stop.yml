---
# A stamp tells with what the service was last started. Unlike a handler, it
# outlives a run that fails half-way.
- name: Write the unit of the {{ cloudmanager_avail_service }}
  ansible.builtin.template:
    src: container.service.j2
    dest: "/etc/systemd/system/{{ cloudmanager_avail_unit }}"
    mode: "0644"
  register: cloudmanager_avail_new_unit
  when: cloudmanager_avail_in_containers

- name: Look at the stamp of the {{ cloudmanager_avail_service }}
  ansible.builtin.stat:
    path: "{{ cloudmanager_avail_stamp }}"
  register: cloudmanager_avail_started

- name: Stop the outdated {{ cloudmanager_avail_service }}
  ansible.builtin.systemd_service:
    name: "{{ cloudmanager_avail_unit }}"
    state: stopped
    daemon_reload: true
  when: >-
    cloudmanager_avail_new_unit is changed
    or cloudmanager_avail_started.stat.checksum | default('') != cloudmanager_avail_digests[cloudmanager_avail_service] | checksum

---
- name: Start the {{ cloudmanager_avail_service }}
  ansible.builtin.systemd_service:
    name: "{{ cloudmanager_avail_unit }}"
    state: started
    enabled: true

- name: Stamp the {{ cloudmanager_avail_service }}
  ansible.builtin.copy:
    content: "{{ cloudmanager_avail_digests[cloudmanager_avail_service] }}"
    dest: "{{ cloudmanager_avail_stamp }}"
    mode: "0600"

---
- name: Remove the controller and the API
  ansible.builtin.import_tasks: remove.yml
  vars:
    cloudmanager_avail_services: [controller, api]
    cloudmanager_avail_units: [cloudmanager-avail-controller.service, cloudmanager-avail-api.service]

- name: Leave Keystone
  ansible.builtin.import_tasks: keystone.yml

- name: Remove the database's user
  ansible.builtin.import_tasks: database.yml

- name: Remove our keys from Ceph
  run_once: true  # noqa: run-once[task]
  delegate_to: "{{ cloudmanager_avail_ceph_host or inventory_hostname }}"
  when: cloudmanager_avail_ceph_host | length > 0
  block:
    - name: Look for the keys
      ansible.builtin.command:
        argv: "{{ cloudmanager_avail_ceph + ['auth', 'get-key', 'client.' ~ item] }}"
      loop: [avail-agent, avail-controller, avail-witness]
      register: cloudmanager_avail_keys
      changed_when: false
      # Ceph exits with ENOENT for a key that it does not have.
      failed_when: cloudmanager_avail_keys.rc not in [0, 2]
      no_log: true

    - name: Remove them
      ansible.builtin.command:
        argv: "{{ cloudmanager_avail_ceph + ['auth', 'rm', 'client.' ~ item] }}"
      loop: "{{ cloudmanager_avail_keys.results | selectattr('rc', 'eq', 0) | map(attribute='item') | list }}"
      changed_when: true

---
# A host that is left out now would lose its power device.
- name: Require Nova's name for every compute host
  run_once: true  # noqa: run-once[task]
  ansible.builtin.assert:
    that:
      - cloudmanager_avail_unread | length == 0
      - cloudmanager_avail_hosts | selectattr('cloudmanager_avail_nova_lines', 'defined') | list | length > 0
    fail_msg: >-
      nova.conf has not been read on {{ cloudmanager_avail_unread | join(', ') or 'any compute host' }}. Run without
      --limit, or give a host that is away Nova's name for it, as cloudmanager_avail_host in the inventory.
    quiet: true
  vars:
    cloudmanager_avail_unread: >-
      {{ cloudmanager_avail_computes | map('extract', hostvars) | selectattr('cloudmanager_avail_host', 'undefined')
         | map(attribute='inventory_hostname') | list }}
    cloudmanager_avail_hosts: "{{ cloudmanager_avail_computes | map('extract', hostvars) }}"

- name: Refuse to replace what an operator has written
  ansible.builtin.import_tasks: refuse_handmade.yml

- name: Register with Keystone
  ansible.builtin.import_tasks: keystone.yml

- name: Prepare the database
  ansible.builtin.import_tasks: database.yml

- name: Install the controller and the API
  ansible.builtin.include_tasks: "install_{{ cloudmanager_avail_runtime }}.yml"
  vars:
    cloudmanager_avail_services: "{{ cloudmanager_avail_control_services }}"

- name: Ask Ceph where its monitors are
  run_once: true  # noqa: run-once[task]
  delegate_to: "{{ cloudmanager_avail_ceph_host or inventory_hostname }}"
  ansible.builtin.command:
    argv: "{{ cloudmanager_avail_ceph + ['config', 'generate-minimal-conf'] }}"
  register: cloudmanager_avail_monitors
  changed_when: false
  when: cloudmanager_avail_ceph_host | length > 0

- name: Configure the controller
  vars:
    cloudmanager_avail_service: controller
    cloudmanager_avail_ca_files: "{{ {'ca.pem': lookup('file', cloudmanager_avail_ca_file, rstrip=false)} if cloudmanager_avail_ca_file else {} }}"
  block:
    - name: Write what setup needs
      ansible.builtin.include_tasks: write.yml
      vars:
        cloudmanager_avail_files: "{{ cloudmanager_avail_ca_files | combine(cloudmanager_avail_ceph_files) }}"

    - name: Draft the configuration
      ansible.builtin.import_tasks: setup.yml

    - name: Create the pool and the keys
      ansible.builtin.include_tasks: ceph.yml
      when: cloudmanager_avail_draft.ceph_keys | length > 0

    - name: Keep the agents' files for their play
      ansible.builtin.set_fact:
        cloudmanager_avail_for_agents: >-
          {{ cloudmanager_avail_drafts | dict2items | selectattr('key', 'search', 'avail-agent') | items2dict | combine(cloudmanager_avail_ceph_files) }}
      no_log: true

    - name: Write the controller's files
      ansible.builtin.include_tasks: write.yml
      vars:
        cloudmanager_avail_files: >-
          {{ cloudmanager_avail_drafts | dict2items | rejectattr('key', 'search', 'avail-agent') | items2dict | combine(
               cloudmanager_avail_ca_files,
               cloudmanager_avail_ceph_files,
               {'bmc-ca.pem': lookup('file', cloudmanager_avail_bmc_ca_file, rstrip=false)} if cloudmanager_avail_bmc_ca_file else {},
               {'cloudmanager-avail.conf': cloudmanager_avail_mark ~ cloudmanager_avail_newline ~ cloudmanager_avail_drafts['cloudmanager-avail.conf'],
                'cloudmanager-avail.conf.d/ansible.conf': lookup('template', 'controller.conf.j2')}) }}

    - name: Write the API's files
      ansible.builtin.include_tasks: write.yml
      vars:
        cloudmanager_avail_service: api
        cloudmanager_avail_files: >-
          {{ {'cloudmanager-avail-api.conf': lookup('template', 'api.conf.j2')} | combine(
               cloudmanager_avail_ca_files,
               {'api.pem': lookup('file', cloudmanager_avail_api_tls_file, rstrip=false)} if cloudmanager_avail_api_tls_file else {}) }}
      when: cloudmanager_avail_api | bool

    - name: Install the command line
      ansible.builtin.template:
        src: command.j2
        dest: /usr/local/bin/cloudmanager-avail
        mode: "0755"
      when: cloudmanager_avail_in_containers

    - name: Prepare the storage
      ansible.builtin.include_tasks: storage.yml
      when: cloudmanager_avail_agents | bool

# All of them stop before the journal changes, as an upgrade requires.
- name: Stop what is outdated
  ansible.builtin.include_tasks: stop.yml
  loop: "{{ cloudmanager_avail_control_services }}"
  loop_control:
    loop_var: cloudmanager_avail_service

- name: Bring the journal up to date
  run_once: true  # noqa: run-once[task]
  ansible.builtin.command: "{{ cloudmanager_avail_command }} db sync"
  register: cloudmanager_avail_sync
  changed_when: "'is now at' in cloudmanager_avail_sync.stdout"

- name: Start the controller and the API
  ansible.builtin.include_tasks: start.yml
  loop: "{{ cloudmanager_avail_control_services }}"
  loop_control:
    loop_var: cloudmanager_avail_service

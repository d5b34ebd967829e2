---
# `setup` drafts the configuration, just as it does for an operator.
- name: Draft the configuration
  run_once: true  # noqa: run-once[task]
  vars:
    cloudmanager_avail_work: "{{ cloudmanager_avail_scratch.path }}"
  block:
    - name: Make a private directory
      ansible.builtin.tempfile:
        state: directory
      register: cloudmanager_avail_scratch
      changed_when: false

    # Of the hosts' files, one that names a pool of Ceph tells the most.
    - name: Put there what setup reads
      ansible.builtin.copy:
        dest: "{{ cloudmanager_avail_work }}/{{ item }}"
        content: >-
          {{ lookup('template', 'devices.csv.j2') if item in cloudmanager_avail_devices
             else lookup('template', 'own-login.conf.j2') if item == 'own.conf'
             else (cloudmanager_avail_read_hosts | selectattr('cloudmanager_avail_nova_lines', 'search', 'images_type.*rbd') | list
                   + cloudmanager_avail_read_hosts)[0].cloudmanager_avail_nova_conf.stdout }}
        mode: "0600"
      vars:
        cloudmanager_avail_read_hosts: >-
          {{ cloudmanager_avail_computes | map('extract', hostvars) | selectattr('cloudmanager_avail_nova_lines', 'defined') | list }}
      loop: "{{ ['nova.conf', 'own.conf'] + cloudmanager_avail_drivers }}"
      changed_when: false
      no_log: true

    - name: Run setup
      ansible.builtin.command:
        argv: >-
          {{ (cloudmanager_avail_as_root + ['--volume=%s:%s' % (cloudmanager_avail_work, cloudmanager_avail_work),
                                            cloudmanager_avail_versions.controller]
              if cloudmanager_avail_in_containers else [])
             + ['cloudmanager-avail', 'setup', '--format=json', '--output=%s/out' % cloudmanager_avail_work,
                '--nova-conf=%s/nova.conf' % cloudmanager_avail_work, '--nova-conf=%s/own.conf' % cloudmanager_avail_work,
                '--ceph-conf=%s/ceph.conf' % cloudmanager_avail_etc]
             + cloudmanager_avail_drivers | map('regex_replace', '^.+$', '--\g<0>=%s/\g<0>' % cloudmanager_avail_work) | list
             + ['--ironic=' ~ cloudmanager_avail_ironic | regex_replace('^catalog$')] * (cloudmanager_avail_ironic | length > 0)
             + ['--folder=' ~ cloudmanager_avail_folder] * (cloudmanager_avail_folder | length > 0)
             + ['--no-agent'] * (not cloudmanager_avail_agents | bool) }}
      register: cloudmanager_avail_drafted
      changed_when: false
      failed_when: cloudmanager_avail_drafted.rc not in [0, 3]

    - name: Note what setup has found
      ansible.builtin.set_fact:
        cloudmanager_avail_draft: "{{ cloudmanager_avail_drafted.stdout | from_json }}"

    - name: Require that nothing is missing
      ansible.builtin.assert:
        that:
          - cloudmanager_avail_draft.missing | length == 0 or cloudmanager_avail_ignore_missing | bool
          - cloudmanager_avail_draft.ceph_keys | length == 0 or cloudmanager_avail_ceph_host | length > 0
        fail_msg: >-
          {{ cloudmanager_avail_draft.missing or 'Some disks are in Ceph, so cloudmanager_avail_ceph_host must be set.' }}
        quiet: true

    - name: Read what setup has written
      ansible.builtin.slurp:
        src: "{{ item }}"
      loop: "{{ cloudmanager_avail_draft.written }}"
      register: cloudmanager_avail_read
      no_log: true

    - name: Keep those files
      ansible.builtin.set_fact:
        cloudmanager_avail_drafts: >-
          {{ dict(cloudmanager_avail_draft.written | map('basename')
                  | zip(cloudmanager_avail_read.results | map(attribute='content') | map('b64decode')
                        | map('replace', cloudmanager_avail_work ~ '/out', cloudmanager_avail_etc))) }}
      no_log: true
  always:
    - name: Remove the private directory
      ansible.builtin.file:
        path: "{{ cloudmanager_avail_work }}"
        state: absent
      when: cloudmanager_avail_scratch.path is defined
      changed_when: false

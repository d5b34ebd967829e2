---
- name: Prepare Ceph
  run_once: true  # noqa: run-once[task]
  delegate_to: "{{ cloudmanager_avail_ceph_host }}"
  vars:
    cloudmanager_avail_pool: "{{ cloudmanager_avail_draft.ceph_pool }}"
  block:
    - name: List the pools
      ansible.builtin.command:
        argv: "{{ cloudmanager_avail_ceph + ['osd', 'pool', 'application', 'get', '--format=json'] }}"
      register: cloudmanager_avail_pools
      changed_when: false

    - name: Create the pool of the records
      ansible.builtin.command:
        argv: "{{ cloudmanager_avail_ceph + item.split()[1:] }}"
      loop: "{{ cloudmanager_avail_draft.ceph_commands | select('match', 'ceph osd pool ') }}"
      when: (cloudmanager_avail_pools.stdout | from_json).get(cloudmanager_avail_pool, {}) | length == 0
      changed_when: true

    - name: Create each key, or read it
      ansible.builtin.command:
        argv: "{{ cloudmanager_avail_ceph + ['auth', 'get-or-create', 'client.' ~ item.user] }}"
      loop: "{{ cloudmanager_avail_draft.ceph_keys }}"
      register: cloudmanager_avail_keyrings
      # A new key shows as a change of its capabilities.
      changed_when: false
      no_log: true

    - name: Read the keys' capabilities
      ansible.builtin.command:
        argv: "{{ cloudmanager_avail_ceph + ['auth', 'get', 'client.' ~ item.user, '--format=json'] }}"
      loop: "{{ cloudmanager_avail_draft.ceph_keys }}"
      register: cloudmanager_avail_rights
      changed_when: false
      no_log: true

    - name: Give the keys their capabilities
      ansible.builtin.command:
        argv: "{{ cloudmanager_avail_ceph + ['auth', 'caps', 'client.' ~ item.user, 'mon', item.mon, 'osd', item.osd] }}"
      loop: "{{ cloudmanager_avail_draft.ceph_keys }}"
      loop_control:
        index_var: cloudmanager_avail_index
        label: "{{ item.user }}"
      when: >-
        (cloudmanager_avail_rights.results[cloudmanager_avail_index].stdout | from_json)[0].caps != {'mon': item.mon, 'osd': item.osd}
      changed_when: true

- name: Keep the keyrings
  ansible.builtin.set_fact:
    cloudmanager_avail_drafts: >-
      {{ cloudmanager_avail_drafts | combine(dict(
           cloudmanager_avail_draft.ceph_keys | map(attribute='user') | map('regex_replace', '^.+$', 'ceph.client.\g<0>.keyring')
           | zip(cloudmanager_avail_keyrings.results | map(attribute='stdout') | map('regex_replace', '\Z', cloudmanager_avail_newline)))) }}
  no_log: true

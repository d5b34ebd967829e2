---
- name: Prepare MariaDB
  run_once: true  # noqa: run-once[task]
  delegate_to: "{{ cloudmanager_avail_setup_host }}"
  become: false
  vars:
    ansible_python_interpreter: "{{ cloudmanager_avail_setup_python }}"
  module_defaults:
    group/community.mysql.all: "{{ cloudmanager_avail_mariadb }}"
  block:
    - name: Create the journal's database
      community.mysql.mysql_db:
        name: "{{ cloudmanager_avail_database_name }}"
      when: cloudmanager_avail_state == 'present'

    - name: Create or remove its user
      community.mysql.mysql_user:
        name: "{{ cloudmanager_avail_database_user }}"
        password: "{{ cloudmanager_avail_database_password }}"
        host: "%"
        priv: "{{ cloudmanager_avail_database_name }}.*:ALL"
        column_case_sensitive: true
        state: "{{ cloudmanager_avail_state }}"

- name: Tell ProxySQL of that user
  run_once: true  # noqa: run-once[task]
  delegate_to: "{{ item }}"
  ansible.builtin.copy:
    content: "{{ {'mysql_users': [cloudmanager_avail_proxysql_user]} | to_nice_yaml }}"
    dest: "{{ cloudmanager_avail_proxysql_dir }}/users/cloudmanager-avail.yaml"
    mode: "0660"
  vars:
    cloudmanager_avail_proxysql_user:
      username: "{{ cloudmanager_avail_database_user }}"
      password: "{{ cloudmanager_avail_database_password | string }}"
      default_hostgroup: "{{ cloudmanager_avail_proxysql_shard | int * 10 }}"
      transaction_persistent: 1
      active: 1
  loop: "{{ cloudmanager_avail_proxysql_hosts }}"
  when: cloudmanager_avail_state == 'present'
  no_log: true

- name: Have ProxySQL forget that user
  run_once: true  # noqa: run-once[task]
  delegate_to: "{{ item }}"
  ansible.builtin.file:
    path: "{{ cloudmanager_avail_proxysql_dir }}/users/cloudmanager-avail.yaml"
    state: absent
  loop: "{{ cloudmanager_avail_proxysql_hosts }}"
  when: cloudmanager_avail_state == 'absent'

# The whole cloud depends on ProxySQL, so only Kolla itself may restart it.
- name: See that ProxySQL knows that user
  run_once: true  # noqa: run-once[task]
  when: cloudmanager_avail_state == 'present' and cloudmanager_avail_proxysql_hosts | length > 0
  block:
    - name: Log in through ProxySQL
      delegate_to: "{{ cloudmanager_avail_setup_host }}"
      become: false
      vars:
        ansible_python_interpreter: "{{ cloudmanager_avail_setup_python }}"
      module_defaults:
        group/community.mysql.all: "{{ cloudmanager_avail_mariadb }}"
      community.mysql.mysql_query:
        login_user: "{{ cloudmanager_avail_database_user }}"
        login_password: "{{ cloudmanager_avail_database_password }}"
        query: SELECT 1
  rescue:
    - name: Ask for a restart of ProxySQL
      ansible.builtin.fail:
        msg: >-
          ProxySQL reads its users when it starts. Run `kolla-ansible
          reconfigure --tags loadbalancer`, and then this playbook again.

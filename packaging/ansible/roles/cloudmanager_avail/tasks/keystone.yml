---
- name: Register with Keystone
  run_once: true  # noqa: run-once[task]
  delegate_to: "{{ cloudmanager_avail_setup_host }}"
  become: false
  vars:
    ansible_python_interpreter: "{{ cloudmanager_avail_setup_python }}"
  module_defaults:
    group/openstack.cloud.openstack: "{{ cloudmanager_avail_keystone }}"
  block:
    # Keystone cannot tell whether a password is new, except by a login.
    - name: Try our password
      openstack.cloud.auth:
        auth: "{{ cloudmanager_avail_login }}"
      register: cloudmanager_avail_token
      failed_when: false
      no_log: true

    - name: Create or remove our user
      openstack.cloud.identity_user:
        name: "{{ cloudmanager_avail_keystone_user }}"
        domain: default
        password: "{{ cloudmanager_avail_keystone_password }}"
        update_password: "{{ 'on_create' if cloudmanager_avail_token.auth_token is defined else 'always' }}"
        state: "{{ cloudmanager_avail_state }}"

    # Nova wants the first role, and Ironic the second.
    - name: Give our user its roles
      openstack.cloud.role_assignment:
        user: "{{ cloudmanager_avail_keystone_user }}"
        project: service
        role: "{{ item }}"
      loop: [admin, service]
      when: cloudmanager_avail_state == 'present'

    - name: Create or remove the service, and so its endpoints
      openstack.cloud.catalog_service:
        name: availability
        service_type: availability
        state: "{{ cloudmanager_avail_state }}"
      when: cloudmanager_avail_api | bool

    - name: Create the endpoints
      openstack.cloud.endpoint:
        service: availability
        endpoint_interface: "{{ item.key }}"
        url: "{{ item.value }}"
        region: "{{ cloudmanager_avail_region }}"
      loop: "{{ cloudmanager_avail_api_endpoints | dict2items if cloudmanager_avail_api | bool and cloudmanager_avail_state == 'present' else [] }}"

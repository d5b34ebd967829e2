---
cloudmanager_avail_in_containers: "{{ cloudmanager_avail_runtime == 'containers' }}"
cloudmanager_avail_computes: "{{ groups[cloudmanager_avail_compute_group] }}"
cloudmanager_avail_control_services: "{{ ['controller', 'api'] if cloudmanager_avail_api | bool else ['controller'] }}"
# As the services see it, and as the host does for cloudmanager_avail_service.
cloudmanager_avail_etc: /etc/cloudmanager-avail
cloudmanager_avail_dir: >-
  {{ cloudmanager_avail_containers_dir ~ '/cloudmanager-avail-' ~ cloudmanager_avail_service
     if cloudmanager_avail_in_containers else cloudmanager_avail_etc }}
cloudmanager_avail_unit: "cloudmanager-avail-{{ cloudmanager_avail_service }}.service"
cloudmanager_avail_stamp: "{{ cloudmanager_avail_dir }}/.{{ cloudmanager_avail_service }}.started"
# In a loop over the services.
cloudmanager_avail_image: "{{ cloudmanager_avail_registry }}/cloudmanager-avail-{{ item }}:{{ cloudmanager_avail_tag }}"
cloudmanager_avail_mark: "# Written by Ansible. Change its variables, not this file."
cloudmanager_avail_newline: "\n"
cloudmanager_avail_relay: /run/cloudmanager-avail-libvirt

# The words before a command, for it to run as cloudmanager_avail_service does.
cloudmanager_avail_run:
  - "{{ cloudmanager_avail_engine }}"
  - run
  - --rm
  # The unit's journal has the output already.
  - --log-driver=none
  - --network=host
  # The agent must have the name that Nova has.
  - --uts=host
  - --read-only
  - --tmpfs=/tmp
  - --cap-drop=all
  - --security-opt=no-new-privileges
  - "--volume={{ cloudmanager_avail_dir }}:{{ cloudmanager_avail_etc }}:ro"
cloudmanager_avail_folder_volume: "{{ ['--volume=%s:%s' % (cloudmanager_avail_folder, cloudmanager_avail_folder)] if cloudmanager_avail_folder else [] }}"
cloudmanager_avail_agent_volumes:
  - "--volume={{ cloudmanager_avail_relay }}:{{ cloudmanager_avail_relay }}:ro"
  - "--volume={{ cloudmanager_avail_dir }}/nova:/etc/nova:ro"
  - "--volume={{ cloudmanager_avail_nova_state }}:/var/lib/nova:ro{{ ',rslave' if cloudmanager_avail_nova_state is abs else '' }}"

cloudmanager_avail_ca: "{{ cloudmanager_avail_etc ~ '/ca.pem' if cloudmanager_avail_ca_file else '' }}"
cloudmanager_avail_login:
  auth_url: "{{ cloudmanager_avail_auth_url }}"
  username: "{{ cloudmanager_avail_keystone_user }}"
  password: "{{ cloudmanager_avail_keystone_password }}"
  project_name: service
  user_domain_id: default
  project_domain_id: default
cloudmanager_avail_keystone:
  auth:
    auth_url: "{{ cloudmanager_avail_auth_url }}"
    username: "{{ cloudmanager_avail_admin_user }}"
    password: "{{ cloudmanager_avail_admin_password }}"
    project_name: "{{ cloudmanager_avail_admin_project }}"
    user_domain_id: default
    project_domain_id: default
  interface: internal
  ca_cert: "{{ cloudmanager_avail_ca_file or omit }}"
cloudmanager_avail_mariadb:
  login_host: "{{ cloudmanager_avail_database_host }}"
  login_port: "{{ cloudmanager_avail_database_port | int }}"
  login_user: "{{ cloudmanager_avail_database_admin_user }}"
  login_password: "{{ cloudmanager_avail_database_admin_password }}"
  ca_cert: "{{ cloudmanager_avail_ca_file if cloudmanager_avail_database_tls | bool and cloudmanager_avail_ca_file else omit }}"
cloudmanager_avail_connection: >-
  mysql+pymysql://{{ cloudmanager_avail_database_user }}:{{
  cloudmanager_avail_database_password | string | urlencode | replace('/', '%2F') }}@{{
  ('[%s]' if ':' in cloudmanager_avail_database_host else '%s') % cloudmanager_avail_database_host }}:{{
  cloudmanager_avail_database_port }}/{{ cloudmanager_avail_database_name }}{{
  '?ssl_ca=' ~ (cloudmanager_avail_ca or '/etc/ssl/certs/ca-certificates.crt') if cloudmanager_avail_database_tls | bool else '' }}
cloudmanager_avail_ceph: "{{ cloudmanager_avail_ceph_command.split() }}"

# For the cloudmanager_avail_services of one play.
cloudmanager_avail_names: >-
  {{ ['python3-cloudmanager-avail'] + (['common'] + cloudmanager_avail_services) | map('regex_replace', '^', 'cloudmanager-avail-') | list }}
cloudmanager_avail_needs: >-
  {{ ['python3-rados'] * (cloudmanager_avail_ceph_host | length > 0) + ['ipmitool'] * ('controller' in cloudmanager_avail_services) }}
cloudmanager_avail_as_root: "{{ cloudmanager_avail_run + ['--user=0'] }}"
# By driver, the compute hosts that have such a device.
cloudmanager_avail_devices:
  redfish: >-
    {{ cloudmanager_avail_computes | map('extract', hostvars) | selectattr('redfish_address', 'defined')
       | selectattr('redfish_address') | map(attribute='inventory_hostname') | list }}
  ipmi: >-
    {{ cloudmanager_avail_computes | map('extract', hostvars) | selectattr('ipmi_address', 'defined')
       | selectattr('ipmi_address') | map(attribute='inventory_hostname') | list }}
cloudmanager_avail_drivers: "{{ cloudmanager_avail_devices | dict2items | selectattr('value') | map(attribute='key') | list }}"
cloudmanager_avail_ceph_files: >-
  {{ {'ceph.conf': cloudmanager_avail_monitors.stdout ~ cloudmanager_avail_newline} if cloudmanager_avail_ceph_host else {} }}
cloudmanager_avail_command: "{{ '/usr/local/bin' if cloudmanager_avail_in_containers else '/usr/bin' }}/cloudmanager-avail"

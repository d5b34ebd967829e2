---
# kolla-ansible passes globals.yml and passwords.yml, which outrank these
# variables. It does not pass its own defaults, so those are repeated here.
- name: Deploy containers on Kolla's hosts
  ansible.builtin.import_playbook: packages.yml
  vars:
    cloudmanager_avail_controller_group: control
    cloudmanager_avail_compute_group: compute
    cloudmanager_avail_runtime: containers
    cloudmanager_avail_engine: "{{ kolla_container_engine | default('docker') }}"
    cloudmanager_avail_kolla_dir: "{{ node_config_directory | default('/etc/kolla') }}"
    cloudmanager_avail_containers_dir: "{{ cloudmanager_avail_kolla_dir }}"
    cloudmanager_avail_nova_dir: "{{ cloudmanager_avail_kolla_dir }}/nova-compute"
    cloudmanager_avail_nova_ceph_dir: "{{ cloudmanager_avail_nova_dir }}"
    cloudmanager_avail_nova_state: >-
      {{ nova_instance_datadir_volume
         | default('nova_compute' if enable_nova_libvirt_container | default(true) | bool else '/var/lib/nova') }}

    cloudmanager_avail_kolla_vip: "{{ kolla_internal_fqdn | default(kolla_internal_vip_address) }}"
    cloudmanager_avail_kolla_tls: "{{ kolla_enable_tls_internal | default(false) | bool }}"
    cloudmanager_avail_auth_url: >-
      {{ keystone_internal_url | default(
           ('https://' if cloudmanager_avail_kolla_tls else 'http://')
           ~ ('[%s]' if ':' in cloudmanager_avail_kolla_vip else '%s') % cloudmanager_avail_kolla_vip
           ~ ':' ~ keystone_internal_port | default(5000)) }}
    cloudmanager_avail_region: "{{ openstack_region_name | default('RegionOne') }}"
    cloudmanager_avail_admin_user: "{{ keystone_admin_user | default('admin') }}"
    cloudmanager_avail_admin_project: "{{ keystone_admin_project | default('admin') }}"
    cloudmanager_avail_admin_password: "{{ keystone_admin_password }}"
    cloudmanager_avail_ca_file: "{{ kolla_admin_openrc_cacert | default('') }}"

    cloudmanager_avail_kolla_proxysql: "{{ enable_proxysql | default(enable_mariadb | default(true)) | bool }}"
    cloudmanager_avail_proxysql_shard: "{{ mariadb_default_database_shard_id | default(0) | int }}"
    cloudmanager_avail_proxysql_hosts: "{{ groups['loadbalancer'] if cloudmanager_avail_kolla_proxysql else [] }}"
    cloudmanager_avail_proxysql_dir: "{{ cloudmanager_avail_kolla_dir }}/proxysql"
    cloudmanager_avail_database_host: "{{ database_address | default(cloudmanager_avail_kolla_vip) }}"
    cloudmanager_avail_database_port: "{{ database_port | default(3306) }}"
    cloudmanager_avail_database_tls: >-
      {{ database_enable_tls_internal | default(cloudmanager_avail_kolla_tls and cloudmanager_avail_kolla_proxysql) | bool }}
    cloudmanager_avail_database_admin_user: >-
      {{ 'root_shard_' ~ cloudmanager_avail_proxysql_shard if cloudmanager_avail_kolla_proxysql
         else database_user | default('root') }}
    cloudmanager_avail_database_admin_password: "{{ database_password }}"

    cloudmanager_avail_api_interface: "{{ api_interface | default(network_interface | default('eth0')) }}"

---
# These have no default:
#   cloudmanager_avail_keystone_password   of our user in Keystone
#   cloudmanager_avail_database_password   of our user in MariaDB
# The playbook kolla takes these four from Kolla's own files:
#   cloudmanager_avail_auth_url            Keystone's internal address
#   cloudmanager_avail_admin_password      of Keystone's administrator
#   cloudmanager_avail_database_host
#   cloudmanager_avail_database_admin_password

# Give these three with -e, or in a file that is passed so. The state is
# present or absent; absent keeps the journal's database and the Ceph pool.
cloudmanager_avail_state: present
cloudmanager_avail_controller_group: cloudmanager_avail_controllers
cloudmanager_avail_compute_group: cloudmanager_avail_computes

# At 0 the controllers only report. At 1 they recover one host at a time.
cloudmanager_avail_max_down_hosts: 0
# Further options, by section, for the controllers, the agents and the API.
cloudmanager_avail_config: {}
cloudmanager_avail_agent_config: {}
cloudmanager_avail_api_config: {}
# Go on although `setup` names something that you settle in those options.
cloudmanager_avail_ignore_missing: false

# Either packages or containers.
cloudmanager_avail_runtime: packages
# A directory on this machine with one version of the Debian packages. If it is
# empty, the newest packages of the hosts' own repositories are installed.
cloudmanager_avail_package_dir: ""
# The images are REGISTRY/cloudmanager-avail-agent:TAG and so on.
cloudmanager_avail_registry: localhost
cloudmanager_avail_tag: latest
cloudmanager_avail_pull: "{{ cloudmanager_avail_registry != 'localhost' }}"
cloudmanager_avail_engine: podman
# Each container's configuration is in a directory of its own, below this one.
cloudmanager_avail_containers_dir: /etc

# Where a compute host has nova.conf, and Nova's ceph.conf if that is not at
# the path that nova.conf names.
cloudmanager_avail_nova_dir: /etc/nova
cloudmanager_avail_nova_ceph_dir: ""
# What Nova has at /var/lib/nova: a path, or the name of a volume.
cloudmanager_avail_nova_state: /var/lib/nova

# The host on which this command administers Ceph, for the pool and the keys.
cloudmanager_avail_ceph_host: ""
cloudmanager_avail_ceph_command: ceph
# Or a folder for the records, on a file system that all hosts have mounted.
cloudmanager_avail_folder: ""
# Without agents, the VMs are only asked through their disks in Ceph.
cloudmanager_avail_agents: true

# BMCs are taken from each compute host's redfish_address or ipmi_address, with
# redfish_username, redfish_password and redfish_system_id, or ipmi_username,
# ipmi_password and ipmi_port. This file vouches for their certificates.
cloudmanager_avail_bmc_ca_file: ""
# The URL of the standalone Ironic that has provisioned the hosts, or catalog.
cloudmanager_avail_ironic: ""
cloudmanager_avail_ironic_username: ""
cloudmanager_avail_ironic_password: ""

# This host reaches Keystone and MariaDB, and has openstacksdk and PyMySQL.
cloudmanager_avail_setup_host: localhost
cloudmanager_avail_setup_python: "{{ ansible_playbook_python }}"
# The file that vouches for the cloud's own certificates, if they are private.
# It must be on this machine, and at the same path on that host.
cloudmanager_avail_ca_file: ""

cloudmanager_avail_region: RegionOne
cloudmanager_avail_admin_user: admin
cloudmanager_avail_admin_project: admin
cloudmanager_avail_keystone_user: cloudmanager-avail

cloudmanager_avail_database_port: 3306
cloudmanager_avail_database_tls: false
cloudmanager_avail_database_admin_user: root
cloudmanager_avail_database_name: cloudmanager_avail
cloudmanager_avail_database_user: cloudmanager_avail
# The hosts of Kolla's ProxySQL, which must know every user.
cloudmanager_avail_proxysql_hosts: []

cloudmanager_avail_api: true
# The API listens on this interface's address. Off loopback, requests carry
# tokens over it, so give a PEM file that has a certificate and its key.
cloudmanager_avail_api_interface: lo
cloudmanager_avail_api_address: "{{ ansible_facts[cloudmanager_avail_api_interface | replace('-', '_')].ipv4.address }}"
cloudmanager_avail_api_port: 9470
cloudmanager_avail_api_tls_file: ""
# By interface, the URL for the catalog. The default is the first controller's.
cloudmanager_avail_api_endpoints:
  internal: >-
    {{ 'https' if cloudmanager_avail_api_tls_file else 'http' }}://{{ cloudmanager_avail_api_address }}:{{ cloudmanager_avail_api_port }}

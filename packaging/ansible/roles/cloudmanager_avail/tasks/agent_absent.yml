---
- name: Remove the agent
  ansible.builtin.import_tasks: remove.yml
  vars:
    cloudmanager_avail_services: [agent]
    cloudmanager_avail_units:
      - cloudmanager-avail-agent.service
      - cloudmanager-avail-gate.service
      - cloudmanager-avail-nova.service
      - cloudmanager-avail-libvirt.socket
      - cloudmanager-avail-libvirt.service

---
- name: Deploy the agent
  when: cloudmanager_avail_agents | bool
  vars:
    cloudmanager_avail_service: agent
    cloudmanager_avail_services: [agent]
    cloudmanager_avail_deployed: >-
      {{ groups[cloudmanager_avail_controller_group] | map('extract', hostvars) | selectattr('cloudmanager_avail_for_agents', 'defined')
         | map(attribute='cloudmanager_avail_for_agents') | list }}
    cloudmanager_avail_shared: "{{ cloudmanager_avail_deployed[0] }}"
  block:
    - name: Require a controller
      ansible.builtin.assert:
        that: cloudmanager_avail_deployed | length > 0
        fail_msg: No controller was deployed in this run, so the agents' files are not known.
        quiet: true

    - name: Refuse to replace what an operator has written
      ansible.builtin.import_tasks: refuse_handmade.yml

    - name: Install the agent
      ansible.builtin.include_tasks: "install_{{ cloudmanager_avail_runtime }}.yml"

    - name: Install the relay to libvirt
      ansible.builtin.copy:
        src: "cloudmanager-avail-libvirt.{{ item }}"
        dest: /etc/systemd/system/
        mode: "0644"
      loop: [service, socket]
      when: cloudmanager_avail_in_containers

    - name: Write the agent's files
      ansible.builtin.include_tasks: write.yml
      vars:
        cloudmanager_avail_files: >-
          {{ cloudmanager_avail_shared | combine({
               'cloudmanager-avail-agent.conf': lookup('template', 'agent.conf.j2'),
               'copy-nova-conf': lookup('template', 'copy-nova-conf.j2')}) }}

    - name: Install the unit that follows nova.conf
      ansible.builtin.template:
        src: nova.service.j2
        dest: /etc/systemd/system/cloudmanager-avail-nova.service
        mode: "0644"

    - name: Start that unit, and the relay
      ansible.builtin.systemd_service:
        name: "cloudmanager-avail-{{ item }}"
        state: started
        enabled: true
        daemon_reload: true
      loop: [nova.service, libvirt.socket]

    # oslo.config looks in the user's home before it looks in /etc/nova.
    - name: Show the packaged agent where Nova keeps its disks
      ansible.builtin.file:
        src: "{{ cloudmanager_avail_etc }}/nova"
        dest: /var/lib/cloudmanager-avail-agent/.nova
        state: link
        follow: false
      when: not cloudmanager_avail_in_containers

    - name: Stop the agent if it is outdated
      ansible.builtin.import_tasks: stop.yml

    - name: Start the agent
      ansible.builtin.import_tasks: start.yml

    - name: Have the agent check itself
      ansible.builtin.command: >-
        {{ cloudmanager_avail_engine ~ ' exec cloudmanager_avail_agent' if cloudmanager_avail_in_containers
           else 'runuser -u cloudmanager-avail-agent --' }} cloudmanager-avail-agent doctor
      register: cloudmanager_avail_agent_doctor
      until: cloudmanager_avail_agent_doctor.rc == 0
      retries: 5
      delay: 3
      changed_when: false

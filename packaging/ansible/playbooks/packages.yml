---
# The controllers come before the agents: they read every older agent's record,
# and after a removal none is left to miss one.
- name: Read Nova's configuration
  hosts: "{{ cloudmanager_avail_compute_group | default('cloudmanager_avail_computes') }}"
  become: true
  gather_subset: [min]
  tasks:
    - name: Read nova.conf
      ansible.builtin.include_role:
        name: cloudmanager.avail.cloudmanager_avail
        tasks_from: read_nova
      when: cloudmanager_avail_state | default('present') == 'present'

- name: Deploy the controllers and the API
  hosts: "{{ cloudmanager_avail_controller_group | default('cloudmanager_avail_controllers') }}"
  become: true
  gather_subset: [min, network]
  tasks:
    - name: Deploy a controller
      ansible.builtin.include_role:
        name: cloudmanager.avail.cloudmanager_avail
        tasks_from: "controller_{{ cloudmanager_avail_state | default('present') }}"

- name: Deploy the agents
  hosts: "{{ cloudmanager_avail_compute_group | default('cloudmanager_avail_computes') }}"
  become: true
  gather_facts: false
  tasks:
    - name: Deploy an agent
      ansible.builtin.include_role:
        name: cloudmanager.avail.cloudmanager_avail
        tasks_from: "agent_{{ cloudmanager_avail_state | default('present') }}"

- name: Try all that a recovery needs
  hosts: "{{ cloudmanager_avail_controller_group | default('cloudmanager_avail_controllers') }}"
  become: true
  gather_facts: false
  tasks:
    - name: Run doctor
      ansible.builtin.include_role:
        name: cloudmanager.avail.cloudmanager_avail
        tasks_from: doctor
      when: cloudmanager_avail_state | default('present') == 'present'

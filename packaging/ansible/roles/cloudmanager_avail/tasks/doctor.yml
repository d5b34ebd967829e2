---
- name: Try all that a recovery needs
  run_once: true  # noqa: run-once[task]
  vars:
    cloudmanager_avail_findings: "{{ cloudmanager_avail_doctor.stdout | default('[]', true) | from_json }}"
    # Observe mode is what was asked for.
    cloudmanager_avail_errors: >-
      {{ cloudmanager_avail_findings | selectattr('level', 'eq', 'error')
         | rejectattr('check', 'eq', 'standstill' if cloudmanager_avail_max_down_hosts | int == 0 else '') | list }}
  block:
    - name: Run doctor, until the services have settled
      ansible.builtin.command: "{{ cloudmanager_avail_command }} doctor --format=json"
      register: cloudmanager_avail_doctor
      until: cloudmanager_avail_doctor.rc in [0, 3] and cloudmanager_avail_errors | length == 0
      retries: 3
      delay: 10
      changed_when: false
      failed_when: cloudmanager_avail_doctor.rc not in [0, 3]
      ignore_errors: true

    - name: Show what doctor says
      ansible.builtin.assert:
        that: cloudmanager_avail_doctor is succeeded
        fail_msg: "{{ cloudmanager_avail_errors or cloudmanager_avail_doctor.stderr }}"
        success_msg: "{{ cloudmanager_avail_findings | rejectattr('level', 'eq', 'ok') | map(attribute='text') | list or 'The cloud is protected.' }}"

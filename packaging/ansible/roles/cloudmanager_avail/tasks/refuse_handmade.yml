---
- name: Look for a configuration that was written by hand
  ansible.builtin.shell: >-
    for file in {{ cloudmanager_avail_etc }}/cloudmanager-avail*.conf; do
    ! grep -qs '^ *\[' "$file" || grep -qF {{ cloudmanager_avail_mark | quote }} "$file" || echo "$file"; done
  register: cloudmanager_avail_handmade
  changed_when: false

- name: Leave it alone
  ansible.builtin.assert:
    that: cloudmanager_avail_handmade.stdout_lines | length == 0
    fail_msg: >-
      {{ cloudmanager_avail_handmade.stdout_lines | join(', ') }} was not written
      by this playbook. Put its options in the variables, and move it away.
    quiet: true

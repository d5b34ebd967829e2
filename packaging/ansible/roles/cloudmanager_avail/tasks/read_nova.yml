---
- name: Read the files that nova-compute reads
  ansible.builtin.shell:
    cmd: for file in nova.conf nova-compute.conf nova.conf.d/*.conf; do [ ! -f "$file" ] || awk 1 "$file"; done
    chdir: "{{ cloudmanager_avail_nova_dir }}"
  register: cloudmanager_avail_nova_conf
  changed_when: false
  failed_when: false
  no_log: true

- name: Require nova.conf
  ansible.builtin.assert:
    that: cloudmanager_avail_nova_conf.stdout | default('') | length > 0
    fail_msg: "There is no nova.conf in {{ cloudmanager_avail_nova_dir }}: set cloudmanager_avail_nova_dir."
    quiet: true

- name: Keep the lines that tell its name, and whether its disks are in Ceph
  ansible.builtin.set_fact:
    cloudmanager_avail_nova_lines: >-
      {{ cloudmanager_avail_nova_conf.stdout_lines
         | select('match', '\[|(host|images_type)\s*[=:]')
         | join(cloudmanager_avail_newline) }}

- name: Find Nova's name for this host
  ansible.builtin.set_fact:
    cloudmanager_avail_host: "{{ ([ansible_facts.nodename] + cloudmanager_avail_written) | last | trim(cloudmanager_avail_quotes) }}"
  vars:
    cloudmanager_avail_quotes: "\"'"
    cloudmanager_avail_written: >-
      {{ cloudmanager_avail_nova_lines | regex_findall('(?m)^\[DEFAULT\][^\[]*^host *[=:] *(\S+)') }}
  when: cloudmanager_avail_host is undefined

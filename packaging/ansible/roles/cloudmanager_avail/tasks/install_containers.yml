---
- name: Create the group that the containers run in
  ansible.builtin.group:
    name: cloudmanager-avail
    gid: 42600

- name: Pull the images
  ansible.builtin.command: "{{ cloudmanager_avail_engine }} pull --quiet {{ cloudmanager_avail_image }}"
  loop: "{{ cloudmanager_avail_services }}"
  when: cloudmanager_avail_pull | bool
  # A new image shows as a change of its unit.
  changed_when: false

- name: Ask for the images' ids
  ansible.builtin.command: "{{ cloudmanager_avail_engine }} image inspect {{ cloudmanager_avail_image }}"
  loop: "{{ cloudmanager_avail_services }}"
  register: cloudmanager_avail_images
  changed_when: false

- name: Note the images' ids
  ansible.builtin.set_fact:
    cloudmanager_avail_versions: >-
      {{ dict(cloudmanager_avail_services
              | zip(cloudmanager_avail_images.results | map(attribute='stdout') | map('from_json') | map(attribute='0.Id'))) }}

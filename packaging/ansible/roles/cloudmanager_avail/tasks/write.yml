---
# Writes cloudmanager_avail_files, by their names, for one service.
- name: Create the directories of the {{ cloudmanager_avail_service }}
  ansible.builtin.file:
    path: "{{ [cloudmanager_avail_dir, item] | path_join }}"
    state: directory
    owner: root
    group: cloudmanager-avail
    mode: "0750"
  loop: "{{ ([''] + cloudmanager_avail_files | map('dirname') | list) | unique }}"

- name: Write the files of the {{ cloudmanager_avail_service }}
  ansible.builtin.copy:
    content: "{{ cloudmanager_avail_files[item] }}"
    dest: "{{ [cloudmanager_avail_dir, item] | path_join }}"
    owner: root
    group: cloudmanager-avail
    mode: "0640"
  loop: "{{ cloudmanager_avail_files | list }}"
  no_log: true

- name: Note what was written for the {{ cloudmanager_avail_service }}
  ansible.builtin.set_fact:
    cloudmanager_avail_digests: >-
      {{ cloudmanager_avail_digests | default({}) | combine({cloudmanager_avail_service:
         [cloudmanager_avail_files, cloudmanager_avail_versions[cloudmanager_avail_service]] | to_json(sort_keys=true) | hash('sha256')}) }}

---
- name: Prepare the storage
  run_once: true  # noqa: run-once[task]
  block:
    # Not the module, which would create a missing mount point as well.
    - name: Create the folder  # noqa: command-instead-of-module
      ansible.builtin.command:
        argv: [mkdir, "{{ cloudmanager_avail_folder }}"]
        creates: "{{ cloudmanager_avail_folder }}"
      when: cloudmanager_avail_folder | length > 0

    - name: Mark the storage as ours
      ansible.builtin.command:
        argv: >-
          {{ (cloudmanager_avail_as_root + cloudmanager_avail_folder_volume + [cloudmanager_avail_versions.controller]
              if cloudmanager_avail_in_containers else [])
             + ['cloudmanager-avail', 'storage', 'init', 'shared' if cloudmanager_avail_folder else 'ceph'] }}
      register: cloudmanager_avail_init
      changed_when: cloudmanager_avail_init.stdout.startswith('Created')

    - name: Let the agents write to the folder
      ansible.builtin.file:
        path: "{{ cloudmanager_avail_folder }}/hosts"
        group: cloudmanager-avail
        mode: "2775"
      when: cloudmanager_avail_folder | length > 0

---
- name: Install from the Debian packages at hand
  when: cloudmanager_avail_package_dir | length > 0
  vars:
    cloudmanager_avail_debs: >-
      {{ query('fileglob', *(cloudmanager_avail_names | map('regex_replace', '^.+$', cloudmanager_avail_package_dir ~ '/\g<0>_*.deb'))) }}
  block:
    - name: Require one version of each package
      ansible.builtin.assert:
        that: cloudmanager_avail_debs | length == cloudmanager_avail_names | length
        fail_msg: "{{ cloudmanager_avail_package_dir }} must have one file for each of {{ cloudmanager_avail_names | join(', ') }}."
        quiet: true

    - name: Copy the packages
      ansible.builtin.copy:
        src: "{{ item }}"
        dest: /var/cache/cloudmanager-avail/
        mode: "0644"
        directory_mode: "0755"
      loop: "{{ cloudmanager_avail_debs }}"

    - name: Install what the drivers need
      ansible.builtin.apt:
        name: "{{ cloudmanager_avail_needs }}"
        install_recommends: false
        cache_valid_time: 86400

    # The module cannot install several files that depend on each other.
    - name: Install the packages  # noqa: command-instead-of-module
      ansible.builtin.command:
        argv: >-
          {{ ['apt-get', 'install', '--yes', '--no-install-recommends', '--option=Dpkg::Options::=--force-confold']
             + cloudmanager_avail_debs | map('basename') | map('regex_replace', '^', './') | list }}
        chdir: /var/cache/cloudmanager-avail
      environment:
        DEBIAN_FRONTEND: noninteractive
        LC_ALL: C
      register: cloudmanager_avail_apt
      changed_when: "'Setting up' in cloudmanager_avail_apt.stdout"

- name: Install from the hosts' repositories  # noqa: package-latest
  ansible.builtin.package:
    name: "{{ cloudmanager_avail_names + cloudmanager_avail_needs }}"
    state: latest
  when: cloudmanager_avail_package_dir | length == 0

- name: Ask for the installed version
  ansible.builtin.command: "cloudmanager-avail-{{ cloudmanager_avail_services[0] }} --version"
  register: cloudmanager_avail_version
  changed_when: false

- name: Note the installed version
  ansible.builtin.set_fact:
    cloudmanager_avail_versions: "{{ dict(cloudmanager_avail_services | product([cloudmanager_avail_version.stdout])) }}"

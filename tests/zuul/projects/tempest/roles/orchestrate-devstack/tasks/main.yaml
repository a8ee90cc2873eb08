# The lab is the cloud, and the tests' own environment is Tempest's.

- name: Run the stand-in for devstack
  ansible.builtin.command: "{{ 'false' if devstack_breaks | default(false) else 'true' }}"

- name: Demand each plugin's repository, which devstack would give to pip
  ansible.builtin.assert:
    that: (zuul.executor.src_root ~ '/opendev.org/openstack/' ~ item.partition('[')[0]) is directory
  loop: "{{ tempest_plugins }}"

- name: Make Tempest's folder
  ansible.builtin.shell: |
    mkdir -p {{ devstack_base_dir }}/tempest/.tox
    ln -s "$TEMPEST_VENV" {{ devstack_base_dir }}/tempest/.tox/tempest

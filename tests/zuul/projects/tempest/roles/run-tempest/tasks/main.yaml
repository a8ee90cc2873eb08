- name: Run Tempest
  ansible.builtin.command:
    argv:
      - .tox/tempest/bin/tempest
      - run
      - --config-file=/run/lab/etc/tempest.conf
      - --serial
      - --regex={{ tempest_test_regex }}
    chdir: "{{ devstack_base_dir }}/tempest"
  environment: "{{ from_the_job | combine(tempest_environment | default({})) }}"
  vars:
    # The job's other settings describe devstack's cloud, and not the lab.
    from_the_job:
      OS_MAC_UPDATE__VERSIONS: "{{ devstack_local_conf['test-config']['$TEMPEST_CONFIG'].mac_update.versions }}"

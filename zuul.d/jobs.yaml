# Checked by tools/check_zuul.py, but never run on a Zuul: see docs/gate.md.

- job:
    name: mac-update-tempest-ovn
    parent: devstack-tempest
    description: The API and VM tests of port MAC updates, on ML2/OVN.
    nodeset: openstack-single-node-noble
    required-projects: &projects
      - opendev.org/openstack/neutron
      - opendev.org/openstack/nova
    vars:
      tox_envlist: all
      tempest_test_regex: ^mac_update_tempest\.
      tempest_plugins:
        - mac-update-tempest
      devstack_plugins:
        neutron: https://opendev.org/openstack/neutron
      devstack_services:
        neutron-dns: true
        neutron-qos: true
        neutron-segments: true
        neutron-trunk: true
        c-api: false
        c-bak: false
        c-sch: false
        c-vol: false
        cinder: false
        s-account: false
        s-container: false
        s-object: false
        s-proxy: false
      devstack_local_conf:
        test-config:
          $TEMPEST_CONFIG:
            mac_update:
              backend: ovn

- job:
    name: mac-update-tempest-ovs-dvr
    # Neutron's own child of devstack-tempest, which sets up the agents on three nodes.
    parent: neutron-ovs-tempest-dvr-ha-multinode-full
    description: The API and VM tests of port MAC updates, on ML2/OVS with DVR and l2population.
    required-projects: *projects
    vars:
      tox_envlist: all
      tempest_test_regex: ^mac_update_tempest\.
      tempest_plugins:
        - mac-update-tempest
      devstack_local_conf:
        test-config:
          $TEMPEST_CONFIG:
            mac_update:
              backend: ovs-dvr

- job:
    name: mac-update-tempest-ironic
    # Ironic's own child of devstack-tempest, with Neutron and without Nova.
    parent: ironic-tempest-functional-python3
    description: The API tests of port MAC updates, with those that go through Ironic.
    vars:
      tempest_test_regex: ^mac_update_tempest\.tests\.api\.
      # A child's list replaces its parent's.
      tempest_plugins:
        - ironic-tempest-plugin
        - mac-update-tempest
      devstack_local_conf:
        test-config:
          $TEMPEST_CONFIG:
            mac_update:
              backend: ovs
            mac_update_feature_enabled:
              ironic: true

# Checked by tools/check_zuul.py, but never run on a Zuul: see docs/gate.md.

- job:
    name: mac-update-tempest-ovn
    parent: devstack-tempest
    description: The API and VM tests of port MAC updates, on ML2/OVN.
    nodeset: openstack-single-node-noble
    post-run: &certify playbooks/certify.yaml
    required-projects: &projects
      - opendev.org/openstack/neutron
      - opendev.org/openstack/nova
    vars:
      mac_update_profile: vm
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
    post-run: *certify
    required-projects: *projects
    vars:
      mac_update_profile: vm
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
    post-run: *certify
    required-projects:
      - opendev.org/openstack/networking-generic-switch
    vars:
      # Without a port that is really bound, no test can meet the deviation ironic-bound-port.
      mac_update_profile: ironic+needs-baremetal-link
      devstack_plugins:
        networking-generic-switch: https://opendev.org/openstack/networking-generic-switch
      # The switch driver binds VLANs only. These are the settings of Ironic's jobs that use it.
      devstack_localrc:
        ENABLE_TENANT_VLANS: true
        OVS_BRIDGE_MAPPINGS: public:br-ex,mynetwork:brbm
        OVS_PHYSICAL_BRIDGE: brbm
        PHYSICAL_NETWORK: mynetwork
        PUBLIC_PHYSICAL_NETWORK: public
        Q_ML2_TENANT_NETWORK_TYPE: vlan
        TENANT_VLAN_RANGE: "100:199"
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
              # The empty port of the test bridge that the switch driver's devstack plugin makes.
              baremetal_link: switch_info:genericswitch,switch_id:02:00:00:00:00:01,port_id:gs_port_01
              # devstack expands this when it writes tempest.conf.
              baremetal_network_id: $(openstack --os-cloud devstack-admin network show private -f value -c id)
            mac_update_feature_enabled:
              ironic: true

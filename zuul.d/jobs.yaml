# `tox -e zuul` builds these on a real Zuul, but never with devstack: see docs/gate.md.
#
# A test skips when the cloud lacks its feature. So each profile names every feature that its job's
# cloud has, and a change that loses one fails the job.

- job:
    name: mac-update-tempest-ovn
    parent: devstack-tempest
    description: The API and VM tests of port MAC updates, on ML2/OVN.
    nodeset: openstack-single-node-noble
    pre-run: playbooks/check-branch.yaml
    run: playbooks/run.yaml
    required-projects: &projects
      # Zuul brings it by itself only for its own changes.
      - openstack/mac-update-tempest
      - opendev.org/openstack/neutron
      - opendev.org/openstack/nova
    # In place of the parents' lists, some of which hold setup.cfg.
    irrelevant-files: &irrelevant-files
      - ^.*\.(md|rst)$
      - ^(api-ref|doc|docs|releasenotes|tools)/.*$
      - ^(ironic/|neutron/)?tests/.*$
      - ^.*/locale/.*$
      - ^\.(gitignore|gitreview|pre-commit-config\.yaml)$
      - ^tox\.ini$
    vars:
      mac_update_profile: >-
        vm + needs-advsvc-role + needs-allowed-address-pairs + needs-baremetal-binding
        + needs-binding + needs-binding-extended + needs-binding-host + needs-dns-assignment
        + needs-floating-ips + needs-ipv6 + needs-manager-role + needs-port-mac-address-regenerate
        + needs-port-security + needs-rbac-policies + needs-reader-role + needs-revision-if-match
        + needs-security-group + needs-segment + needs-service-role + needs-shelve
        + needs-standard-attr-timestamp + needs-trunk
      tox_envlist: all
      tempest_test_regex: ^mac_update_tempest\.
      # devstack gives each to pip, so what the report needs is installed under Tempest's constraints.
      tempest_plugins:
        - mac-update-tempest[report]
      devstack_plugins:
        neutron: https://opendev.org/openstack/neutron
      devstack_localrc:
        # Neutron loads it, but OVN's list of extensions, which devstack copies, leaves it out.
        ADDITIONAL_NETWORK_API_EXTENSIONS: revision-if-match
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
              versions: &versions >-
                neutron:{{ zuul.projects['opendev.org/openstack/neutron'].commit }},
                nova:{{ zuul.projects['opendev.org/openstack/nova'].commit }}

- job:
    name: mac-update-tempest-ovs-dvr
    # Neutron's own child of devstack-tempest, which sets up the agents on three nodes.
    parent: neutron-ovs-tempest-dvr-ha-multinode-full
    description: The API and VM tests of port MAC updates, on ML2/OVS with DVR and l2population.
    pre-run: playbooks/check-branch.yaml
    run: playbooks/run.yaml
    required-projects: *projects
    irrelevant-files: *irrelevant-files
    vars:
      mac_update_profile: >-
        vm + needs-advsvc-role + needs-allowed-address-pairs + needs-binding
        + needs-binding-extended + needs-binding-host + needs-floating-ips + needs-ipv6
        + needs-manager-role + needs-port-mac-address-regenerate + needs-port-security
        + needs-rbac-policies + needs-reader-role + needs-revision-if-match + needs-security-group
        + needs-service-role + needs-shelve + needs-standard-attr-timestamp + needs-trunk
      tox_envlist: all
      tempest_test_regex: ^mac_update_tempest\.
      tempest_plugins:
        - mac-update-tempest[report]
      devstack_local_conf:
        post-config:
          $NEUTRON_CONF:
            DEFAULT:
              # The lab has no HA routers, so nothing has shown that the tests pass with them.
              l3_ha: false
        test-config:
          $TEMPEST_CONFIG:
            mac_update:
              backend: ovs-dvr
              versions: *versions

- job:
    name: mac-update-tempest-ironic
    # Ironic's own child of devstack-tempest, with Neutron and without Nova. It has no security
    # groups, and so no address pairs.
    parent: ironic-tempest-functional-python3
    description: The API tests of port MAC updates, with those that go through Ironic.
    pre-run: playbooks/check-branch.yaml
    run: playbooks/run.yaml
    required-projects:
      - openstack/mac-update-tempest
      - opendev.org/openstack/networking-generic-switch
    irrelevant-files: *irrelevant-files
    vars:
      # Without baremetal-link no port is really bound, and no test can meet ironic-bound-port.
      mac_update_profile: >-
        ironic + needs-advsvc-role + needs-baremetal-binding + needs-baremetal-link
        + needs-binding + needs-binding-extended + needs-binding-host
        + needs-floating-ips + needs-ipv6 + needs-manager-role + needs-port-mac-address-regenerate
        + needs-port-security + needs-rbac-policies + needs-reader-role + needs-revision-if-match
        + needs-service-role + needs-standard-attr-timestamp
        + needs-neutron-dhcp + needs-noop-interface + needs-system-personas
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
        - mac-update-tempest[report]
      devstack_local_conf:
        test-config:
          $TEMPEST_CONFIG:
            mac_update:
              backend: ovs
              versions: >-
                neutron:{{ zuul.projects['opendev.org/openstack/neutron'].commit }},
                ironic:{{ zuul.projects['opendev.org/openstack/ironic'].commit }},
                networking-generic-switch:{{
                zuul.projects['opendev.org/openstack/networking-generic-switch'].commit }}
              # The empty port of the test bridge that the switch driver's devstack plugin makes.
              baremetal_link: switch_info:genericswitch,switch_id:02:00:00:00:00:01,port_id:gs_port_01
              # devstack expands this when it writes tempest.conf.
              baremetal_network_id: $(openstack --os-cloud devstack-admin network show private -f value -c id)
            mac_update_feature_enabled:
              ironic: true

- job:
    name: mac-update-tempest-tox
    parent: openstack-tox
    description: The linters and the quick tests of mac-update-tempest itself.
    # bindep.txt names Debian's packages.
    nodeset: debian-bookworm
    vars:
      tox_envlist: linters,unit

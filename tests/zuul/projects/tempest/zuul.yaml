# Stand-ins for our jobs' parents. They have those traits of the real ones that bear on our jobs.

- nodeset:
    name: openstack-single-node-noble
    nodes: [{name: controller, label: lab}]
    groups: [{name: tempest, nodes: [controller]}]

- nodeset:
    name: debian-bookworm
    nodes: [{name: debian, label: lab}]

- job:
    name: devstack-tempest
    nodeset: openstack-single-node-noble
    run: playbooks/run.yaml
    required-projects: [openstack/neutron, openstack/nova, openstack/tempest]
    # With this, Zuul fails a build when Tempest prints a failed test.
    failure-output: '\{\d+\} .* \.\.\. FAILED'
    vars:
      devstack_base_dir: /run/lab/zuul/stack/{{ zuul.build }}

- job:
    name: neutron-ovs-tempest-dvr-ha-multinode-full
    parent: devstack-tempest
    irrelevant-files: ^setup.cfg$

- job:
    name: ironic-tempest-functional-python3
    parent: devstack-tempest
    required-projects: [openstack/ironic, openstack/ironic-tempest-plugin]
    irrelevant-files: ^setup.cfg$

- job:
    name: openstack-tox
    abstract: true
    run: playbooks/run.yaml

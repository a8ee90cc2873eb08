# The cloud's hosts, for the backend tests: set [mac_update] hosts to the path of your copy.
# docs/data-plane.md explains each key.
version: 1
hosts:
  # Without `ssh`, the machine that runs Tempest.
  - name: controller
    prefix: [sudo, -n]
    provider_bridge: br-ex
    physical_network: public
    notification_log: /var/log/neutron/neutron-server.log
    # With OVN:
    ovn_northbound: unix:/var/run/ovn/ovnnb_db.sock
    ovn_southbound: unix:/var/run/ovn/ovnsb_db.sock
    # With the DHCP agent:
    dhcp_dir: /var/lib/neutron/dhcp

  - name: compute-1
    prefix: [sudo, -n]
    ssh:
      address: 192.0.2.21
      username: stack
      key_file: ~/.ssh/id_ecdsa
      host_key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIReplaceThisWithTheOutputOfSshKeyscan

# A rack for mac-update. Check your copy with: mac-update inventory check FILE
# Relative paths start at this file's folder. Passwords are referred to, never written here.
version: 1

# Needed only when several machines run swaps on this rack.
# lock_url: redis://192.0.2.9:6379
# lock_password: {env: LOCK_PASSWORD}

# Not read: a place for what nodes share, as YAML anchors.
defaults:
  ssh: &ssh
    username: cloud-user
    key_file: ~/.ssh/id_ecdsa
  wire: &wire
    # A host on the servers' network. Leave out `ssh` if that is this machine.
    interface: eno2
    python: [sudo, python3]
    ssh:
      username: lab
      address: 198.51.100.5
      key_file: ~/.ssh/id_ecdsa
      host_key: ssh-ed25519 AAAAReplaceWithThatHostsPublicKey

nodes:
  # A technician changes this card by hand.
  - name: r1-u12
    allow_swap: false  # true lets mac-update power this server off
    rack: R1
    unit: 12
    bmc:
      protocol: ipmi
      address: 192.0.2.12
      username: operator
      password: {env: BMC_PASSWORD}
      serial: 7XK2Q13  # the BMC must report this, or nothing is touched
    nics:
      - name: data
        mac: "02:00:5e:10:00:01"
        slot: PCIe 2
    ssh: *ssh
    wire: *wire
    swapper: {driver: technician}

  # This one's firmware changes its MAC, through Redfish.
  - name: r1-u14
    allow_swap: false
    ironic_node: compute-14  # if Ironic has another name for it
    bmc:
      protocol: redfish
      address: https://192.0.2.14
      system: /redfish/v1/Systems/1
      ca_file: bmc-ca.pem
      username: operator
      password: {command: [pass, show, lab/r1-u14]}
      uuid: 4c4c4544-0042-4d10-8051-b4c04f4e3032
    nics:
      - name: data
        mac: "02:00:5e:10:00:03"
        spare_mac: "02:00:5e:10:00:04"
        link: {switch_id: "02:00:5e:20:00:01", port_id: Ethernet1/14, switch_info: leaf-1}
    ssh: *ssh
    wire: *wire
    swapper: {driver: redfish}

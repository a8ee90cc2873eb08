# Every key of a version 2 inventory.
version: 2
lock_url: redis://192.0.2.9:6379
lock_password: {env: LOCK_PASSWORD}

defaults:
  gateway: &gateway
    username: lab
    address: 198.51.100.5
    port: 2222
    key_file: ~/.ssh/id_ecdsa
    host_key: ssh-ed25519 AAAAReplaceWithThatHostsPublicKey

common:
  rack: R1
  bmc:
    username: operator
    password: {env: BMC_PASSWORD}
  ssh:
    username: cloud-user
    key_file: keys/rack
    passphrase: {file: keys/rack.passphrase}
    jump: *gateway
  wire:
    interface: eno2
    python: [sudo, python3]
    ssh: *gateway
  swapper: {driver: technician}

nodes:
  - name: r1-u12
    allow_swap: true
    instance: 0b6f3c1e-7d52-4a89-9c14-5e2f8a7b6d30
    unit: 12
    bmc:
      protocol: ipmi
      address: 192.0.2.12
      port: 6230
      cipher_suite: 17
      serial: 7XK2Q13
      shares_nic: onboard
    nics:
      - {name: data, mac: "02:00:5e:10:00:01", slot: PCIe 2}
      - {name: storage, mac: 02-00-5E-10-00-02, slot: PCIe 2}
      - {name: onboard, mac: 0200.5e10.0009}

  - name: r1-u14
    allow_swap: false
    ironic_node: compute-14
    rack: R2
    bmc:
      protocol: redfish
      address: https://192.0.2.14
      system: /redfish/v1/Systems/1
      ca_file: bmc-ca.pem
      password: {command: [pass, show, lab/r1-u14]}
      uuid: 4c4c4544-0042-4d10-8051-b4c04f4e3032
    nics:
      - name: data
        mac: "02:00:5e:10:00:03"
        spare_mac: "02:00:5e:10:00:04"
        link: {switch_id: "02:00:5e:20:00:01", port_id: Ethernet1/14, switch_info: leaf-1}
    ssh:
      address: 203.0.113.14
      host_key: ssh-ed25519 AAAAReplaceWithThisServersPublicKey
    swapper: {driver: redfish, options: {read_back_timeout: 90}}

  - name: r1-u16
    bmc:
      protocol: redfish
      address: 192.0.2.16
      fingerprint: "00:11:22:33:44:55:66:77:88:99:aa:bb:cc:dd:ee:ff:00:11:22:33:44:55:66:77:88:99:aa:bb:cc:dd:ee:ff"
      serial: CZ20470XYZ
    nics:
      - {name: data, mac: "02:00:5e:10:00:05", spare_mac: "02:00:5e:10:00:06"}
    ssh:
      password: {env: GUEST_PASSWORD}
    swapper: {driver: command, options: {apply: [./fit-card], revert: [./fit-card, --back]}}

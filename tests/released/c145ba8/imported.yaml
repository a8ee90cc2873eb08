# Made by `mac-update inventory import`. Before a node can be swapped, give it `allow_swap: true`
# and `bmc.uuid` or `bmc.serial` (see --learn), fill in `common`, and set its password's variable.
version: 2
# common:  # holds for every node that does not say otherwise
#   ssh: {username: cloud-user, key_file: ~/.ssh/id_ecdsa}
#   wire: {interface: eno2}
#   swapper: {driver: technician}
nodes:
- name: r1-u12
  allow_swap: false
  rack: R1
  unit: "12"
  nics:
  - name: nic0
    mac: "02:00:5e:10:00:01"
    spare_mac: "02:00:5e:10:00:02"
  bmc:
    protocol: ipmi
    address: "192.0.2.12"
    port: 623
    username: operator
    serial: "7XK2Q13"
    password:
      env: BMC_PASSWORD_R1_U12
- name: r1-u14
  allow_swap: false
  rack: R1
  unit: "14"
  nics:
  - name: nic0
    mac: "52:54:00:12:30:45"
  bmc:
    protocol: redfish
    address: "192.0.2.14"
    username: operator
    serial: "0041377"
    password:
      env: BMC_PASSWORD_R1_U14
- name: r2-u03
  allow_swap: false
  rack: R2
  unit: "3"
  nics:
  - name: nic0
    mac: "02:00:5e:10:00:05"
    spare_mac: "02:00:5e:10:00:06"
  bmc:
    protocol: ipmi
    address: "192.0.2.23"
    port: 6230
    username: ADMIN
    serial: CZ20470XYZ
    password:
      env: BMC_PASSWORD_R2_U03

---
n1:
  uuid: 5b0e7a52-0c1f-4d0a-9d55-000000000001
  driver: ipmi
  driver_info:
    ipmi_address: 192.0.2.1
    ipmi_port: 6231
    ipmi_username: admin
    ipmi_password: planted-secret
  nics:
    - mac: 52:54:00:12:30:45
    - mac: 02:00:5e:10:00:02
  ipv4_address: 198.51.100.1
n2:
  driver: redfish
  driver_info:
    redfish_address: https://192.0.2.2
    redfish_system_id: /redfish/v1/Systems/1
    redfish_username: root
    redfish_password: planted-secret
    redfish_verify_ca: false
  nics:
    - mac: 02:00:5e:10:00:03

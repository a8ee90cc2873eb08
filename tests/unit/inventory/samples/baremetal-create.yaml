chassis:
  - description: two sleds
    nodes:
      - name: n1
        driver: redfish
        driver_info:
          redfish_address: https://192.0.2.1
          redfish_system_id: /redfish/v1/Systems/Sled1
          redfish_username: operator
          redfish_password: planted-secret
        portgroups:
          - name: bond0
            address: 02:00:5e:10:00:02
            ports:
              - address: 02:00:5e:10:00:01
              - address: 02:00:5e:10:00:02
                local_link_connection: {switch_id: "02:00:5e:20:00:01", port_id: 7}
        ports:
          - address: 02:00:5e:10:00:03
nodes:
  - name: n2
    uuid: 5b0e7a52-0c1f-4d0a-9d55-000000000002
    driver: ipmi
    driver_info:
      ipmi_address: 192.0.2.2
      ipmi_port: 6231
      ipmi_username: admin
      ipmi_password: planted-secret
      deploy_kernel: file:///images/kernel
    ports:
      - address: 52:54:00:12:30:45
    traits: [CUSTOM_GOLD]

apiVersion: v1
baseDomain: example.com
metadata:
  name: edge
platform:
  baremetal:
    apiVIPs: [198.51.100.10]
    hosts:
      - name: cp-0
        role: master
        bootMACAddress: 02:00:5E:10:00:01
        bmc:
          address: idrac-virtualmedia://192.0.2.1/redfish/v1/Systems/System.Embedded.1
          username: root
          password: planted-secret
          disableCertificateVerification: true
        networkConfig:
          interfaces:
            - name: eno2
              mac-address: 02:00:5e:10:00:02
      - name: worker-0
        bootMACAddress: 02:00:5e:10:00:03
        bmc:
          address: ipmi://192.0.2.2:6230
          username: admin
          password: planted-secret
pullSecret: '{"auths": {"example.com": {"auth": "planted-secret"}}}'
